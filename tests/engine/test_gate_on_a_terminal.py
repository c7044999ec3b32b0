"""The gate as a person meets it: one screen, its keys, a question, and the advice after the commit."""

import subprocess

import pytest

from rolemux.workspace.workspace import Workspace
from tests.sharing.conftest import author, remote  # noqa: F401
from tests.support.scripted import approve, done, say, unit, write
from tests.worktrees.conftest import approved

FILES = {"a.py": "a = 2\n", "notes.txt": "stray\n", "package-lock.json": "{}\n"}
WHY = "Why does the lock file change? Just explain"


@pytest.fixture(autouse=True)
def _small_screen(home, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.setenv("LINES", "24")


def at_gate(project, *options, **story):
    project.implementer.will(*(write(*file) for file in FILES.items()), done(**story))
    project.reviewer.will(approve(minor="A clearer name would help."))
    return project.rolemux("run", "Change a", "--quick", "--id", "job", "--check", "test -f a.py", *options)


def test_a_small_changes_gate_fits_a_screen_with_all_that_bears_on_trust(project):
    project.configure("[sandbox]\nchecks = false")
    story = {"title": "Double a", "description": "It was too small. " * 12, "caveats": ["No mypy."]}

    at_gate(project, **story)

    screen = project.typing("d\n", "resume")[1]

    gate = screen[screen.index("Approve the code") : screen.index("the diff:")].splitlines()
    assert len(gate) < 24 and max(map(len, gate)) <= 80
    assert gate[:2] == ["Approve the code of job?", "> Double a"]
    for expected in (
        "A  package-lock.json  +1 -0",
        "outside the sandbox, with your rights: test -f a.py",
        "codex/reviewer approved in round 1",
        "minor a.py:1: A clearer name would help.",
        "No mypy.",
        "2 turns, 5 model requests, 200 tokens",
    ):
        assert expected in "\n".join(gate)


def test_off_a_terminal_a_plans_last_gate_names_the_plan_and_the_everyday_commands(project):
    job = project.approved_plan(unit("one"), complexity="small")
    project.approved_unit(job, "one")
    gate = project.rolemux("resume", job)

    printed = "".join(project.printed("approval", "show")[1:])

    assert not any(words in printed for words in ("--integration", "git diff", "approval respond"))
    assert "rolemux diff job\n" in printed and "rolemux tell job TEXT" in printed
    assert "implementer (claude/implementer): 1 turn, 2 model requests" in printed
    approving = f"approve job --gate {gate.approval_id} --human-confirmed"
    assert approving in printed and project.rolemux(*approving.split()).phase == "completed"


def test_a_question_gets_an_answer_and_costs_no_round(project):
    gate = at_gate(project)
    before = Workspace(project.root).tasks.load("job")
    project.implementer.will(say("It pins the new package."))

    code, answer, _ = project.printed("ask", "--about", "job", WHY)

    assert (code, answer) == (0, "It pins the new package.\n")
    assert WHY in project.implementer.last_request.prompt and len(project.reviewer.requests) == 1
    after = Workspace(project.root).tasks.load("job")
    assert (after.review, after.checks, after.work) == (before.review, before.checks, before.work)
    assert project.rolemux("status").approval_id == gate.approval_id
    assert project.rolemux("usage", "job").totals["total_tokens"] > 200


def test_the_keys_ask_edit_drop_and_commit_in_one_sitting(project, monkeypatch):
    at_gate(project, "--worktree")
    project.implementer.will(say("It pins the new package."))
    monkeypatch.setenv("GIT_EDITOR", "sed -i s/2/3/")
    keys = ["q", WHY, "e", "1", "x", "a.py nothing", "x", "2", "y", "y"]

    code, screen = project.typing("\n".join([*keys, ""]), "resume")

    assert code == 0 and "It pins the new package." in screen and "'nothing' names no file" in screen
    assert "This approves job without notes.txt, and with your edits to a.py" in screen
    assert project.git("show", "--name-only", "--format=").split() == ["a.py", "package-lock.json"]
    assert project.read("a.py") == "a = 3\n" and project.provider.request_count == 3
    assert "Run `npm install`." in screen


def test_the_advice_after_a_commit_inside_the_worktree_works(author, remote):  # noqa: F811
    author.git("switch", "-qc", "topic")
    tree = approved(author, "job", {"a.py": "a = 2\n"})

    advice = tree.printed("commit")[1].splitlines()[-1].removeprefix("Next: ")

    subprocess.run(advice.removesuffix(" && rolemux push"), shell=True, cwd="/", check=True)
    assert "rolemux commit" not in author.printed("approve", "job")[1]
    assert author.git("rev-parse", "origin/topic") == author.git("rev-parse", "HEAD")
