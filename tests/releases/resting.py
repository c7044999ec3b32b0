"""The states in which the next freeze leaves a task. Each stores something that no other does.

A state is a function that leaves a task named "job" there. It returns the checkout, if that is another one.
"""

import multiprocessing
import os
import signal
from pathlib import Path

import pytest

from tests.evidence.test_at_the_gate import CALC, FIXED, ODD, TESTS
from tests.github.hub import Hub, signed_in_github
from tests.github.test_follow import ci_wants
from tests.releases.storing import YES, worktrees_folder
from tests.releases.story import UNITTEST, pretended_clock
from tests.signing.conftest import SIGNERS, Keys
from tests.support.project import Project
from tests.support.scripted import approve, ask, done, fail, meanwhile, plan, reject, reply, unit, write

PANEL = '[[panel]]\nprovider = "claude"\nmodel = "member"'
QUICK = ("run", "Double a", "--scope", "a.py", "--id", "job")
MENDED = {"calc.py": FIXED, "test_calc.py": TESTS + ODD}
WORDS = "Two, not three"

# One unit sets every field and the other only those it must, since digests are made from both kinds.
API = unit(
    "api",
    context_group="core",
    context_files=["notes.txt"],
    acceptance=["It is naïve, and says “1”"],
    checks=["test -s api.py"],
    generate=["true"],
    estimated_minutes=20,
)
CLI = unit("cli", after=["api"])


def plan_gate(project):
    project.planner.will(plan(API, CLI))
    project.reviewer.will(approve())
    project.rolemux("run", "The whole job", "--id", "job")


def half_done_plan(project):
    project.approved_plan(API, {**CLI, "context_group": "core"})
    project.approved_unit("job", "api")


def question(project):
    project.implementer.will(write("a.py", "a = 0\n"), ask("Two or three?"))
    project.rolemux(*QUICK)


def killed(project):
    die = meanwhile(lambda: os.kill(os.getpid(), signal.SIGKILL))
    project.implementer.will(write("a.py", "a = 3\n"), done(), write("a.py", "a = \n"), die)
    project.reviewer.will(reject("not three"))
    command = multiprocessing.get_context("fork").Process(target=project.rolemux, args=QUICK)
    command.start()
    command.join()
    assert command.exitcode == -signal.SIGKILL


def halted(project):
    project.implementer.will(write("a.py", "a = 3\n"), done(), fail("RATE_LIMITED", retry_at=1_700_000_000))
    project.reviewer.will(reject("not three"))
    project.rolemux(*QUICK)


def half_voted(project):
    project.configure(PANEL)
    project.implementer.will(write("a.py", "a = 2\n"), done())
    project.reviewer.will(approve())
    project.provider.actor("member").will(fail("AUTH_REQUIRED"))
    project.rolemux(*QUICK)


def completed(project):
    project.decide(project.at_gate("Double a", "--id", "job"))


def rejected_review(project):
    project.write("a.py", "a = 3\n")
    project.reviewer.will(reject("not three"))
    project.rolemux("review", "--id", "job")


def pulled(project):
    halted(project)
    return _trusting_clone(project)


def queued_race(project):
    project.rolemux(*QUICK, "--later", "--implementer=claude/implementer", "--implementer=claude/member")


def raced_in_worktree(project):
    for model, text in (("implementer", "a = 2\n"), ("member", "a = 3\n")):
        project.provider.actor(model).will(write("a.py", text), done())
    queued_race(project)
    labels = {each["implementer"]: each["label"] for each in project.rolemux("compare", "job").candidates}
    project.reviewer.will(reply({"winner": labels["claude/implementer"]}), approve())
    project.rolemux("resume", "job")


def signed(project):
    project.commit({SIGNERS: Keys(Path.home()).ssh(project, "teammate")})
    gate = project.at_gate("Double a", "--id", "job")
    assert project.rolemux("approve", "--gate", gate.approval_id, "--sign", YES).signature


def follow_up(project):
    """The first task is approved and in no commit, and the one that follows it is at its gate."""
    files = {"a.py": "a = 2\n"}
    project.decide(project.at_gate("Double a", "--id", "job", scope="a.py,more.py", files=files))
    project.implementer.will(write("more.py", "more = 1\n"), done())
    project.reviewer.will(approve())
    assert project.rolemux("tell", "job", "Add more").status == "approval_required"


def undone(project):
    completed(project)
    assert project.rolemux("undo", "job").exit_code == 0


def gate_on_edits(project):
    """The person had edited the task's file, far from its change, and two files that it leaves alone."""
    project.commit({"a.py": long_file(first=1, last=1)})
    project.write("a.py", long_file(first=1, last="'mine'"))
    project.write("notes.txt", "The user's own edit\n")
    project.write("draft.py", "draft = 1\n")
    files = {"a.py": long_file(first=2, last="'mine'")}
    gate = project.at_gate("Double a", "--id", "job", scope="a.py,draft.py", files=files)
    assert gate.changed_files == ["a.py"]


def hand_edit_in_worktree(project):
    """No step has seen either edit. One is in the scope, and the other is not."""
    project.at_gate("Double a", "--id", "job", "--worktree")
    worktree = Project(worktrees_folder(project) / "job")
    worktree.write("a.py", "a = 2  # By hand\n")
    worktree.write("todo.txt", "The user's own file\n")


def gate_with_evidence(project):
    project.commit({"calc.py": CALC, "test_calc.py": TESTS})
    gate = project.at_gate(
        "Mend half", "--id", "job", "--check", UNITTEST, scope=",".join(MENDED), files=MENDED
    )
    assert gate.evidence["new_tests"] == "fail_before"


def dropped_file(project):
    files = {"a.py": "a = 2\n", "stray.py": "stray = 1\n"}
    gate = project.at_gate("Double a", "--id", "job", scope="a.py,stray.py", files=files)
    assert (
        project.rolemux("approve", "--drop", "stray.py", "--gate", gate.approval_id, YES).phase == "completed"
    )


def branchs_fix(project):
    """The checkout is on main, and the fix of the branch `mine` is at its gate."""
    project.git("switch", "-qc", "mine")
    project.commit({"a.py": "a = 3\n"})
    project.git("switch", "-q", "main")
    project.implementer.will(write("a.py", "a = 2\n"), done())
    project.reviewer.will(reject("not three"), approve("F1"))
    assert project.rolemux("review", "mine", "--fix", "--id", "job").status == "approval_required"


def unheard_words(project):
    """The turn in which they were said failed before the implementer had them."""
    telling = meanwhile(lambda: project.rolemux("tell", "job", WORDS))
    project.implementer.will(write("a.py", "a = 3\n"), telling, fail("PROVIDER_UNAVAILABLE"))
    assert project.rolemux(*QUICK).code == "PROVIDER_UNAVAILABLE"


def stacked(project):
    """It is at its gate, on top of an approved task that is in no commit."""
    beneath = {"more.py": "more = 1\n"}
    project.decide(
        project.at_gate("Add more", "--id", "beneath", "--worktree", scope="more.py", files=beneath)
    )
    project.at_gate("Double a", "--id", "job", "--from", "beneath")


def followed(project):
    """Its pull request failed a check, and the fix is at its gate."""
    project.decide(project.at_gate("Double a", "--id", "job", files={"a.py": "a = 3\n"}))
    project.implementer.will(write("a.py", "a = 2\n"), done())
    project.reviewer.will(approve())
    with pytest.MonkeyPatch.context() as monkeypatch, signed_in_github(monkeypatch) as github:
        ci_wants(Hub(project, github, Path.home()), pretended_clock(monkeypatch), "a = 2")
        assert project.rolemux("pr", "job", "--follow").status == "approval_required"
    project.configure()


def granted(project):
    project.implementer.will(ask("May I?", ports=[5432]), write("a.py", "a = 2\n"), done())
    project.reviewer.will(approve())
    project.rolemux(*QUICK)
    assert project.rolemux("tell", "job", "Yes", "--grant", YES).status == "approval_required"


def long_file(first, last):
    return f"a = {first}\n" + "".join(f"line_{number} = 0\n" for number in range(9)) + f"z = {last}\n"


_STATES = (
    plan_gate,
    half_done_plan,
    question,
    killed,
    half_voted,
    rejected_review,
    pulled,
    raced_in_worktree,
    signed,
    follow_up,
    undone,
    gate_on_edits,
    hand_edit_in_worktree,
    gate_with_evidence,
    dropped_file,
    branchs_fix,
    unheard_words,
    stacked,
    followed,
    granted,
)
STATES = {state.__name__: state for state in _STATES}


def with_origin(project, folder):
    """Gives `project` an origin that has its main branch, and returns a clone of that."""
    project.git("init", "-q", "--bare", folder / "origin.git")
    project.git("remote", "add", "origin", folder / "origin.git")
    project.git("push", "-qu", "origin", "main")
    project.git("clone", "-q", folder / "origin.git", folder / "clone")
    return Project(folder / "clone", project.provider)


def _trusting_clone(project):
    clone = with_origin(project, Path.home())
    assert project.rolemux("push", YES).exit_code == 0
    for command in (["pull"], ["trust", YES], ["trust", "job", YES]):
        assert clone.rolemux(*command).exit_code == 0
    return clone
