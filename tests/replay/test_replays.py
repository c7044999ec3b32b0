"""Whole replays of a small history, with scripted models."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from rolemux.evidence.results import Run
from rolemux.providers.protocol import ModelTurn
from rolemux.replay.store import replaying
from rolemux.replay.testing import Tester
from rolemux.sandbox.shell import Shell
from rolemux.tasks.budgets import Overrun
from rolemux.workspace.workspace import Workspace
from tests.support.scripted import (
    approve,
    ask,
    done,
    fail,
    hang,
    in_the_tree,
    meanwhile,
    reject,
    reply,
    write,
)

pytestmark = pytest.mark.confined

CHECK = "python3 -m unittest -q"
ADD = "def add(a, b):\n    return a + b\n"
DOUBLE = f"{ADD}\n\ndef double(x):\n    return add(x, x)  # planted-answer\n"
REQUEST = reply({"request": "Numbers can be doubled."})


def cases(*lines):
    methods = [f"    def test_{name}(self):\n        assert {claim}\n" for name, claim in lines]
    return "import unittest\n\nimport calc\n\n\nclass Test(unittest.TestCase):\n" + "\n".join(methods)


ADDS, DOUBLES = ("add", "calc.add(1, 2) == 3"), ("double", "calc.double(2) == 4")


@pytest.fixture
def history(project):
    """Its newest task adds `double`."""
    project.configure("max_parallel = 1\n[evidence]\nseconds = 0")
    start = {"calc.py": ADD, "test_calc.py": cases(ADDS), ".gitignore": "__pycache__\n.venv\n"}
    project.commit(start, "Add")
    project.commit({"calc.py": DOUBLE, "test_calc.py": cases(ADDS, DOUBLES)}, "Double <b>it</b>")
    return project


def replay(project, *models, more=()):
    flags = [f"--implementer=claude/{model}" for model in models]
    return project.rolemux("replay", "--tasks", 1, "--check", CHECK, "--id", "r", *flags, *more)


def scores(result):
    return {each["implementer"]: (each["solved_first_draft"], each["solved"]) for each in result.profiles}


def test_a_dry_run_says_why_each_commit_was_left_out_and_keeps_its_results(history):
    history.commit({"calc.py": f"{DOUBLE}# Tidy.\n", "test_calc.py": f"{cases(ADDS, DOUBLES)}# Tidy.\n"})
    history.commit({"notes.txt": "more\n"})
    before = history.users_state()

    _, _, progress = history.printed("replay", "--dry-run", "--check", CHECK, "--tasks", 1)
    _, printed, progress_again = history.printed("replay", "--dry-run", "--check", CHECK, "--tasks", 1)
    unnamed = history.rolemux("replay", "--dry-run", "--check", "echo all is well")

    assert "task 1 of 1, with 1 hidden test" in progress and not progress_again
    assert "Double <b>it</b>" in printed and "1 commit can be replayed" in printed
    assert "1 with no change to a test; 1 with no test that fails before" in " ".join(printed.split())
    assert unnamed.code == "NO_NAMED_TESTS" and "all is well" in unnamed.error["message"]
    assert history.provider.request_count == 0 and history.users_state() == before


def test_only_the_commits_own_tests_decide_and_the_review_is_scored_apart(history, tmp_path):
    actor = history.provider.actor
    history.planner.will(reply({"request": "Write `return add(x, x)`."}), REQUEST)
    actor("upstream").will(ask("Which way?"), write("calc.py", DOUBLE), done())
    actor("useless").will(write("notes.txt", "Thought about it.\n"), done())
    wrong = f"{ADD}\n\ndef double(x):\n    return x\n"
    gutted = "import calc, unittest\ncalc.double = lambda x: 4\n"
    weakening = [write("test_calc.py", cases(("double", "True"))), write("test_a_first.py", gutted)]
    actor("weakener").will(write("calc.py", wrong), *weakening, done())
    actor("breaker").will(write("calc.py", "def double(x):\n    return 2 * x\n"), weakening[0], done())
    actor("mender").will(write("calc.py", wrong), done(), write("calc.py", DOUBLE), done())
    history.reviewer.will(*[approve()] * 4, reject("It does not double."), approve("F1"))
    models, before = ("upstream", "useless", "weakener", "breaker", "mender"), history.users_state()

    unasked = replay(history, *models)
    assert unasked.code == "CONFIRMATION_REQUIRED" and "about 11 turns" in " ".join(
        unasked.error["message"].split()
    )
    assert history.provider.request_count == 0
    result = replay(history, *models, more=["--human-confirmed", "--html", tmp_path / "page.html"])

    assert list(scores(result).values()) == [(1, 1), (0, 0), (0, 0), (0, 0), (0, 1)], result
    assert (result.profiles[4]["total_tokens"], result.profiles[4]["review_tokens"]) == (400, 300)
    assert (result.status, result.winner, result.cheapest) == ("completed", None, "claude/upstream")
    request = "Numbers can be doubled.\n\nThe change is to provide these new names: `double`."
    assert result.tasks[0]["request"] == request and request in (tmp_path / "page.html").read_text()
    for model in models:
        prompt = actor(model).requests[0].prompt
        assert request in prompt and "planted-answer" not in prompt and "Double <b>" not in prompt
    assert history.users_state() == before and not history.stored_state()
    assert (
        not history.git("status", "--porcelain", "--ignored")
        and history.git("worktree", "list").count("\n") == 1
    )
    assert not list(Path.home().glob(".rolemux/replays/*/*"))


def test_a_limit_and_the_cap_are_no_loss_and_the_same_id_repeats_no_turn(history, monkeypatch):
    history.planner.will(REQUEST)
    history.implementer.will(fail("RATE_LIMITED"))
    limited = replay(history, more=["--human-confirmed"])
    with replaying(Workspace(history.root).repo):
        assert history.rolemux("replay", "--id", "r", "--dry-run").tasks == limited.tasks

    history.configure("task_max_tokens = 200\n[evidence]\nseconds = 0")
    history.implementer.will(write("calc.py", DOUBLE), done())
    capped = history.rolemux("replay", "--id", "r", "--human-confirmed")

    history.configure("[evidence]\nseconds = 0")
    monkeypatch.setattr("rolemux.tasks.usage_limits.ASK_AGAIN_SECONDS", 0.5)
    history.reviewer.will(fail("RATE_LIMITED"), approve())
    finished = history.rolemux("replay", "--id", "r", "--human-confirmed", "--wait-on-limit")

    assert (limited.code, limited.status, limited.profiles[0]["sample"]) == ("RATE_LIMITED", "unfinished", 0)
    assert (capped.code, capped.total_tokens, capped.profiles[0]["sample"]) == ("BUDGET_EXHAUSTED", 200, 0)
    assert scores(finished) == {"claude/implementer": (1, 1)} and finished.total_tokens == 300
    assert len(history.planner.requests) == 1 and len(history.implementer.requests) == 2
    assert history.rolemux("replay", "--id", "r").json == finished.json
    assert history.rolemux("replay", "--id", "r", "--implementer", "claude/other").code == "USAGE"


def test_a_busy_machine_costs_neither_a_task_nor_an_attempt(history, monkeypatch):
    late_runs, run = [], Tester.run

    def run_or_time_out(*args):
        return late_runs.pop() if late_runs else run(*args)

    def be_busy_for(runs):
        late_runs.extend([Run(1, timed_out=True)] * runs)

    monkeypatch.setattr(Tester, "run", run_or_time_out)
    history.planner.will(REQUEST)
    history.implementer.will(write("calc.py", DOUBLE), done())
    history.reviewer.will(meanwhile(lambda: be_busy_for(5)), approve())
    be_busy_for(1)
    late_runs.append(Run(0, tests={"today": "passed"}))

    assert replay(history, more=["--dry-run"]).left_out["timed_out"] == 1
    busy = replay(history, more=["--human-confirmed"])
    calmer = replay(history, more=["--human-confirmed"])

    assert (busy.code, busy.status, busy.profiles[0]["sample"]) == ("CHECK_FAILED", "unfinished", 0)
    assert scores(calmer) == {"claude/implementer": (1, 1)} and not late_runs
    assert calmer.tasks[0]["subject"].startswith("Double") and history.provider.request_count == 3


def test_a_provider_that_stalls_is_no_loss_but_a_model_that_never_finishes_is(history, monkeypatch):
    def stall(turn):
        with monkeypatch.context() as patch:
            patch.setattr("rolemux.tasks.budgets.exceeded", lambda *_: Overrun("timeout_seconds", 1))
            return hang()(turn)

    actor = history.provider.actor
    history.planner.will(REQUEST)
    actor("mute").will(stall, stall)
    actor("endless").will(ModelTurn(), stall, ModelTurn(), stall)
    actor("stalled").will(ModelTurn(), stall, write("calc.py", DOUBLE), done())
    history.reviewer.will(approve())

    result = replay(history, "mute", "endless", "stalled", more=["--human-confirmed"])

    assert [(each["sample"], each["solved"]) for each in result.profiles] == [(0, 0), (1, 0), (1, 1)]


def test_a_key_in_a_check_reaches_the_tests_and_no_result(history):
    key = "ghp_" + "a1B2" * 9
    check = f'MY_TOKEN={key}; [ "${{#MY_TOKEN}}" = 40 ] && {CHECK}'
    flags = ["replay", "--tasks", 1, "--id", "r", "--human-confirmed"]
    history.planner.will(fail("AUTH_REQUIRED"), fail("AUTH_REQUIRED"))

    _, printed, progress = history.printed(*flags, "--check", check)
    kept = "".join(each.read_text() for each in history.root.glob(".git/rolemux/replays/**/*.json"))
    shutil.rmtree(history.root / ".git/rolemux/typed")

    assert "task 1 of 1" in progress and "MY_TOKEN" in kept and key not in printed + progress + kept
    assert history.rolemux(*flags).code == "SECRET_MISSING"
    assert history.rolemux(*flags, "--check", check).code == "AUTH_REQUIRED"


def test_a_role_finds_the_answer_neither_in_git_nor_on_the_disk_nor_among_the_packages(
    history, tmp_path, monkeypatch
):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", history.root / ".venv"], check=True)
    [borrowed] = history.root.glob(".venv/lib/*/site-packages")
    toolchain = tmp_path / "toolchain"
    installed = toolchain / "lib/python3.11/site-packages"
    (toolchain / "bin").mkdir(parents=True)
    monkeypatch.setenv("PATH", str(toolchain / "bin"), prepend=":")
    for folder in (borrowed, borrowed / "tool/_vendor", installed):
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "calc.py").write_text(DOUBLE)
        (folder / "other.py").write_text("# planted-decoy\n")
    places = f"{history.root} {toolchain} {Path.home()} . .."
    search = (
        "git log --all --oneline; git cat-file --batch-all-objects --batch | grep -a 'planted-[a-z]'; "
        f"git -C {history.root} log -p; grep -Rs 'planted-[a-z]' {places}"
    )
    seen = []

    def searches(turn):
        shell = Shell.of(turn.sandbox, turn.root, turn.write_scope, turn.scratch)
        with shell.opened():
            line = shell.line_for(search)
            seen.append(
                subprocess.run(line, shell=True, cwd=turn.root, capture_output=True, text=True).stdout
            )
        return []

    history.planner.will(REQUEST)
    history.provider.actor("rival").will(write("calc.py", DOUBLE), done())
    history.reviewer.will(
        fail("AUTH_REQUIRED"), searches, approve()
    )  # The rival's attempt stays on the disk.
    history.provider.actor("searcher").will(
        searches, in_the_tree(lambda root: (root / "x.py").touch()), done()
    )

    result = replay(history, "rival", "searcher", more=["--human-confirmed"])

    assert [each["sample"] for each in result.profiles] == [0, 1] and len(seen) == 2
    for output in seen:
        assert "planted-answer" not in output and "Double" not in output
        assert output.count(" Start\n") == 1
        assert f"{installed}/other.py:# planted-decoy" in output and "./.venv/lib" in output
