"""Tasks left in each state where one can rest.

A state is a function that leaves a task named "job" there. It returns the checkout, if that is another one.
"""

import multiprocessing
import os
import signal
from pathlib import Path

from tests.releases.storing import YES, replace_in_local_records, worktrees_folder
from tests.signing.conftest import SIGNERS, Keys
from tests.support.project import Project
from tests.support.scripted import approve, ask, done, fail, meanwhile, plan, reject, reply, unit, write

PANEL = '[[panel]]\nprovider = "claude"\nmodel = "member"'
QUICK = ("run", "Double a", "--scope", "a.py", "--id", "job")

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


def planners_question(project):
    project.planner.will(ask("CSV or JSON?"))
    project.rolemux("run", "The whole job", "--id", "job")


def plan_gate(project):
    project.planner.will(plan(API, CLI))
    project.reviewer.will(approve())
    project.rolemux("run", "The whole job", "--id", "job")


def half_done_plan(project):
    project.approved_plan(API, {**CLI, "context_group": "core"})
    project.approved_unit("job", "api")


def integration_gate(project):
    half_done_plan(project)
    project.approved_unit("job", "cli")
    project.reviewer.will(approve())
    project.rolemux("work", "integrate", "job")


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


def code_gate(project):
    project.write("notes.txt", "The user's own edit\n")
    project.at_gate("Double a", "--id", "job")


def completed(project):
    project.decide(project.at_gate("Double a", "--id", "job"))


def rejected_review(project):
    project.write("a.py", "a = 3\n")
    project.reviewer.will(reject("not three"))
    project.rolemux("review", "--id", "job")


def pulled(project):
    halted(project)
    return _trusting_clone(project)


def pulled_plan(project):
    half_done_plan(project)
    return _trusting_clone(project)


def queued_in_worktree(project):
    project.rolemux(*QUICK, "--later")


def queued(project):
    queued_in_worktree(project)
    _as_if_moved(project)


def worktree_gate(project):
    project.at_gate("Double a", "--id", "job", "--worktree")
    _as_if_moved(project)


def queued_race(project):
    project.rolemux(*QUICK, "--later", "--implementer=claude/implementer", "--implementer=claude/member")


def raced_in_worktree(project):
    for model, text in (("implementer", "a = 2\n"), ("member", "a = 3\n")):
        project.provider.actor(model).will(write("a.py", text), done())
    queued_race(project)
    labels = {each["implementer"]: each["label"] for each in project.rolemux("compare", "job").candidates}
    project.reviewer.will(reply({"winner": labels["claude/implementer"]}), approve())
    project.rolemux("resume", "job")


def raced(project):
    raced_in_worktree(project)
    _as_if_moved(project)


def signed(project):
    project.commit({SIGNERS: Keys(Path.home()).ssh(project, "teammate")})
    gate = project.at_gate("Double a", "--id", "job")
    assert project.rolemux("approve", "--gate", gate.approval_id, "--sign", YES).signature


def recorded(project):
    project.started("Double a", "--id", "job")


def implemented(project):
    project.implementer.will(write("a.py", "a = 2\n"), done())
    project.implemented("Double a", "--id", "job")


def fixed(project):
    """The reviewer has not seen the fix of its finding."""
    project.implementer.will(write("a.py", "a = 3\n"), done(), write("a.py", "a = 2\n"), done())
    project.reviewer.will(reject("not three"))
    project.rolemux("code", "review", project.implemented("Double a", "--id", "job"))


def out_of_rounds(project):
    project.configure("review_max_rounds = 1")
    project.implementer.will(write("a.py", "a = 3\n"), done())
    project.reviewer.will(reject("not three"))
    project.rolemux(*QUICK)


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


def unrelated_commit(project):
    project.at_gate("Double a", "--id", "job")
    _commit_only(project, "notes.txt", "Committed meanwhile\n")


def scoped_commit(project):
    """The person commits one of the task's two files."""
    files = {"a.py": "a = 2\n", "more.py": "more = 1\n"}
    project.at_gate("Double a", "--id", "job", scope="a.py,more.py", files=files)
    _commit_only(project, "more.py", files["more.py"])


def gate_on_edits(project):
    """The person had edited the task's file, far from its change, and two files that it leaves alone."""
    project.commit({"a.py": long_file(first=1, last=1)})
    project.write("a.py", long_file(first=1, last="'mine'"))
    project.write("notes.txt", "The user's own edit\n")
    project.write("draft.py", "draft = 1\n")
    files = {"a.py": long_file(first=2, last="'mine'")}
    gate = project.at_gate("Double a", "--id", "job", scope="a.py,draft.py", files=files)
    assert gate.changed_files == ["a.py"]


def completed_on_edits(project):
    gate_on_edits(project)
    assert project.decide(project.rolemux("status", "job")).phase == "completed"


def hand_edit_in_worktree(project):
    """No step has seen either edit. One is in the scope, and the other is not."""
    project.at_gate("Double a", "--id", "job", "--worktree")
    worktree = Project(worktrees_folder(project) / "job")
    worktree.write("a.py", "a = 2  # By hand\n")
    worktree.write("todo.txt", "The user's own file\n")


def long_file(first, last):
    return f"a = {first}\n" + "".join(f"line_{number} = 0\n" for number in range(9)) + f"z = {last}\n"


def _commit_only(project, path, text):
    project.write(path, text)
    project.git("add", path)
    project.git("commit", "-qm", "Meanwhile")


def _as_if_moved(project):
    """The worktrees are gone, and their records name a checkout that is gone too."""
    moved = {}
    for link in worktrees_folder(project).glob("*/.git"):
        project.git("worktree", "remove", "--force", "--force", link.parent)
        moved[f'"{link.parent}"'] = '"/moved/worktree"'
    replace_in_local_records(project, moved | {str(project.root): "/moved/checkout"})


class _PreferringWorktrees(Project):
    def rolemux(self, *arguments, folder="."):
        if arguments[0] in ("run", "quick"):
            arguments = (*arguments, "--worktree")
        return super().rolemux(*arguments, folder=folder)


def _in_worktree(state):
    return lambda project: state(_PreferringWorktrees(project.root, project.provider))


_IN_BOTH_PLACES = (
    planners_question,
    plan_gate,
    half_done_plan,
    integration_gate,
    recorded,
    implemented,
    fixed,
    out_of_rounds,
    question,
    killed,
    halted,
    half_voted,
    code_gate,
    completed,
    signed,
    follow_up,
    undone,
    unrelated_commit,
    scoped_commit,
    pulled,
    pulled_plan,
)
_IN_ONE_PLACE = (
    gate_on_edits,
    completed_on_edits,
    rejected_review,
    hand_edit_in_worktree,
    worktree_gate,
    queued,
    queued_in_worktree,
    queued_race,
    raced,
    raced_in_worktree,
)
STATES = {state.__name__: state for state in (*_IN_BOTH_PLACES, *_IN_ONE_PLACE)}
STATES |= {f"{state.__name__}_in_worktree": _in_worktree(state) for state in _IN_BOTH_PLACES}
# 0.2.0 has these under their plain names as refs alone, and under this one with all their files.
STATES |= {f"{state.__name__}_in_checkout": state for state in (half_done_plan, question, killed, halted)}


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
