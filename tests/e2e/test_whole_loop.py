"""From a sentence to an approved diff, through the installed command and each provider's real client."""

import threading
from pathlib import Path

import pytest

from rolemux.providers.registry import MODEL_APIS
from tests.e2e.team import TOKENS_PER_REQUEST
from tests.support.model_server import After, Shell
from tests.support.scripted import approve, done, plan, reject, unit
from tests.support.vendors import on_request
from tests.support.waiting import PATIENCE_SECONDS

MIRRORED = "--no-worktree"
# The two tests read these in opposite roles, so each agent writes once in each place.
BOTH_WAYS = [("claude", "codex", MIRRORED), ("codex", "claude", "--worktree")]
BOTH_WAYS += on_request(("claude", "codex", "--worktree"), ("codex", "claude", MIRRORED))
# One API for each client library. tests/providers has the differences between those that share one.
OTHERS = ("copilot", "anthropic", "google", "openai")
OTHERS += on_request(*(name for name in MODEL_APIS if name not in OTHERS))
USERS_EDITS = {
    "notes.txt": "PRIVATE, staged and then edited again\n",
    "src/b.py": "b = 'PRIVATE, unstaged and inside the scope'\n",
    "src/staged.py": "staged = 'PRIVATE, staged and inside the scope'\n",
    "src/untracked.py": "untracked = 'PRIVATE, and inside the scope'\n",
}


@pytest.fixture(autouse=True)
def a_user_in_the_middle_of_other_work(installed):
    installed.git("branch", "other")
    installed.write("notes.txt", "PRIVATE, staged\n")
    installed.write("src/staged.py", USERS_EDITS["src/staged.py"])
    installed.git("add", "notes.txt", "src/staged.py")
    for path, text in USERS_EDITS.items():
        installed.write(path, text)
    before = installed.users_state()
    yield
    assert installed.users_state() == before
    assert {path: installed.read(path) for path in USERS_EDITS} == USERS_EDITS
    assert installed.processes() == []


def assert_usage_is_what_the_model_served(installed, task_id, server, requests):
    totals = installed.look("usage", task_id).totals
    assert (totals["requests"], totals["unreported_requests"]) == (requests, 0)
    assert totals["agent_turns"] == len(server.requests)
    assert totals["total_tokens"] == TOKENS_PER_REQUEST * len(server.requests)


@pytest.mark.parametrize(
    ("implementer", "reviewer", "where"),
    [*BOTH_WAYS, *((name, name, MIRRORED) for name in OTHERS)],
)
def test_a_quick_task_is_rejected_fixed_and_reviewed_again(installed, team, implementer, reviewer, where):
    team = team(implementer=implementer, reviewer=reviewer)
    author, write = team.implementer, team.implementer.write
    # A plain `git status` or `git diff` would rewrite the user's index.
    looks = [] if implementer in MODEL_APIS else [Shell("git status --short"), Shell("git diff --stat")]
    author.will(write("src/first.py", "FIRST = 1\n"), write("src/second.py", "SECOND = 1\n"), *looks, done())
    team.reviewer.will(reject("It is off by one."), approve("F1"))
    author.will(write("src/second.py", "SECOND = 2\n"), done(), when="It is off by one.")

    check = "grep FIRST src/first.py"
    gate = installed.rolemux("run", "Count apples", "--scope", "src", "--check", check, where)

    assert (gate.exit_code, gate.approval_kind, gate.review_round) == (3, "code", 2), gate
    assert (gate.changed_files, gate.out_of_scope) == (["src/first.py", "src/second.py"], None)
    assert Path(gate.worktree or installed.root, "src/second.py").read_text() == "SECOND = 2\n"
    assert (installed.root / "src/second.py").exists() == (where == MIRRORED)
    assert installed.subjects(gate.id).count("Pass 1 check") == 2
    # The fix continues the first session, and the second review adds only the delta to the first.
    assert author.requests[-1].count("Count apples") == 1 and "FIRST = 1" in author.requests[-1]
    first, second = team.reviewer.requests
    assert "+FIRST = 1" in first and "+SECOND = 1" in first
    assert second.count("+FIRST = 1") == 1 and "-SECOND = 1" in second and "+SECOND = 2" in second
    assert "PRIVATE" not in first + second
    assert_usage_is_what_the_model_served(installed, gate.id, team.server, requests=4)
    assert installed.decide(gate).phase == "completed"


@pytest.mark.parametrize(("planner", "implementer", "where"), BOTH_WAYS)
def test_a_plan_of_three_units_passes_both_gates(installed, team, planner, implementer, where):
    team = team(planner=planner, implementer=implementer, reviewer=planner)
    author = team.implementer
    team.planner.will(
        plan(
            unit("left", "src/*.py", context_group="lane", checks=["grep left src/left.py"]),
            unit("right", "a.py"),
            unit("last", "lib/last.py", after=["left", "right"], context_group="lane"),
        )
    )
    team.reviewer.will(*[approve()] * 5)
    # Neither is answered until both have asked. The lane's session has heard of both its units, so the
    # later one is scripted first.
    both = threading.Barrier(2, timeout=PATIENCE_SECONDS)
    author.will(author.write("lib/last.py", "last = 1\n"), done(), when="Instructions for last")
    for name, path in (("left", "src/left.py"), ("right", "a.py")):
        step = After(both.wait, author.write(path, f"{name} = 1\n"))
        author.will(step, done(), when=f"Instructions for {name}")

    plan_gate = installed.rolemux("run", "Do all three", "--id", "job", where)
    assert (plan_gate.approval_kind, author.requests) == ("plan", []), plan_gate
    assert installed.decide(plan_gate).next_action == "advance"
    code_gate = installed.rolemux("resume", "job")

    assert (code_gate.approval_kind, code_gate.approval_task_id) == ("code", "job--integration"), code_gate
    assert (code_gate.changed_files, code_gate.out_of_scope) == (["a.py", "lib/last.py", "src/left.py"], None)
    assert not both.broken
    assert "Instructions for left" in author.requests[-1] and "Instructions for last" in author.requests[-1]
    assert "Instructions for right" not in author.requests[-1]
    assert all(f"+{name} = 1" in team.reviewer.requests[-1] for name in ("left", "right", "last"))
    assert "PRIVATE" not in "".join(team.reviewer.requests)
    assert_usage_is_what_the_model_served(installed, "job", team.server, requests=9)
    assert installed.decide(code_gate).phase == "completed"
