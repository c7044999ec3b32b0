"""Turns the review of a branch into the task that mends its findings.

The task keeps its id, findings and verdicts. From then on it is a `--worktree` task on the branch's tip,
whose change is the fix alone.
"""

from msgspec.structs import replace

from rolemux.errors import RoleMuxError
from rolemux.gitstore.branches import branch_tip
from rolemux.gitstore.local_record import Line, update_local
from rolemux.gitstore.revisions import has_other_authors
from rolemux.tasks.gates import with_a_round_left
from rolemux.tasks.reviewing import CHANGES_REQUESTED
from rolemux.tasks.task import Checks, Due, QuickKind, Task, Work, with_agents, with_review
from rolemux.tree.line import keep_line
from rolemux.tree.place import line_here
from rolemux.tree.removal import remove_worktree
from rolemux.tree.restoring import worktree_line
from rolemux.workspace.privacy import shell_commands
from rolemux.workspace.workspace import Workspace


def branch_of(workspace: Workspace, task: Task) -> str:
    """The local branch that a task reviews or mends. Empty for any other task."""
    line = line_here(workspace, task) if task.work.base_commit else None
    return line.branch if line else ""


def is_on_others_code(workspace: Workspace, task: Task) -> bool:
    """Whether the task's base has somebody else's commits, or the branch that it mends has them by now."""
    checkout = workspace.checkout
    line = None if task.is_review else line_here(checkout, task)
    if line is None:
        return False
    if not line.branch:
        return line.on_others_code
    commits = {task.work.base_commit, branch_tip(checkout.repo, line.branch)}
    return any(has_other_authors(checkout.repo, commit) for commit in commits if commit)


def note_branch(workspace: Workspace, task: Task, branch: str, *, fix: bool = False) -> None:
    """Notes the branch that a task is about, and whether a rejection leads to a fix."""
    line = line_here(workspace, task)
    if line and (line.branch, line.fix_on_rejection) != (branch, fix):
        with workspace.claim(task.id):
            _store(workspace, task, replace(line, branch=branch, fix_on_rejection=fix))


def is_rejected_for_a_fix(workspace: Workspace, task: Task) -> bool:
    """Whether `review --fix` has met a rejection of its branch."""
    if not (task.is_review and task.halt == CHANGES_REQUESTED):
        return False
    line = line_here(workspace, task)
    return line is not None and line.fix_on_rejection


def is_due_a_fix(workspace: Workspace, task: Task) -> bool:
    """Whether the next turn of a branch's review would be the implementer's."""
    return task.is_review and task.phase == "implementing" and bool(branch_of(workspace, task))


def as_a_fix(workspace: Workspace, review: Task) -> Task:
    """The review as a task that mends its branch. Nothing is recorded."""
    branch = branch_of(workspace, review)
    workspace.config.require_role("implementer")
    workspace.config.require("checks")
    task = replace(
        with_a_round_left(review),
        kind=QuickKind(),
        text=f"Mend the findings on {branch}\n\nThe files hold that branch. Change only what is asked for.",
        due=Due("start"),
        work=Work(base_commit=tip_of(workspace, branch)),
        checks=Checks(commands=shell_commands(workspace, workspace.config.values.checks)),
    )
    # The reviewer starts afresh, since its session knows the whole branch as the change.
    return with_agents(with_review(task, snapshot=None), sessions={})


def move_to_the_branch(workspace: Workspace, fix: Task) -> None:
    """Gives a fix a new line on its branch's tip. For the holder of its claim."""
    assert fix.work.base_commit
    kept = remove_worktree(workspace, fix.id)
    old = line_here(workspace, fix)
    assert old
    if old.worktree.path:
        raise RoleMuxError("LOCAL_EDITS", " ".join(["No fix was started.", *(each.message for each in kept)]))
    line = replace(worktree_line(workspace, fix, fix.id, fix.work.base_commit), branch=old.branch)
    keep_line(workspace.repo, fix.id, line)
    _store(workspace, fix, line)
    if is_on_others_code(workspace, fix):
        said = (
            "Not all its commits are yours from this clone, so run no set-up, and open no host, port or .env"
        )
        workspace.announce(fix.id, said)


def tip_of(workspace: Workspace, branch: str) -> str:
    if tip := branch_tip(workspace.repo, branch):
        return tip
    message = f"The branch {branch}, which this task mends, is gone. Make it again, or abandon the task."
    raise RoleMuxError("USAGE", message)


def _store(workspace: Workspace, task: Task, line: Line) -> None:
    update_local(workspace.repo, task.id, lambda old: replace(old, line=line))
