"""`rebase`: moves a task that has a worktree onto another commit."""

import click
from msgspec.structs import replace

from rolemux.commands.run import resume
from rolemux.commands.terminal.options import detach_option, task_argument
from rolemux.commands.terminal.output import reports
from rolemux.commands.terminal.working import working
from rolemux.engine.recovery import recovered
from rolemux.engine.standing import reported
from rolemux.engine.task_files import with_files
from rolemux.engine.trials import run_commands
from rolemux.errors import RoleMuxError
from rolemux.gitstore.changes import Change, read_change, write_snapshot
from rolemux.gitstore.commits import is_ancestor
from rolemux.gitstore.conflicts import carried, file_or_folder
from rolemux.gitstore.local_record import worktree_owner
from rolemux.gitstore.patches import renames
from rolemux.outcome import Advisory, Outcome, Paths
from rolemux.tasks.children import with_authors_session
from rolemux.tasks.family import Family
from rolemux.tasks.rebasing import Carried, rebased, rechecked
from rolemux.tasks.standing import Standing
from rolemux.tasks.steps import refusal
from rolemux.tasks.task import AUTHORING, ReviewKind, Task, with_work
from rolemux.text import listed
from rolemux.tree.files import stored_change
from rolemux.tree.worktrees import base_of, commit_named, commits_noted_for, require_movable, versions_at
from rolemux.workspace.workspace import Workspace, timestamp


def rebase(
    workspace: Workspace, task_id: str, onto: str | None = None, *, detach: bool = False
) -> Outcome[Standing]:
    """The record moves first and the worktree follows it, so the next command finishes a killed rebase."""
    commit = commit_named(workspace.checkout, onto, "--onto")
    with workspace.claiming(workspace.family(task_id).members):
        family = workspace.family(task_id)
        owner = _owner(workspace, family, task_id)
        task = family.integration or family.member(owner)
        is_there = base_of(workspace, owner) == commit
        if not is_there:
            task = _move(workspace, family, owner, task, commit)
        inside = with_files(workspace, task_id, even_finished=True)
        has_passed = task.phase in ("code_approval", "completed")
        if has_passed and task.work.unchecked:
            task = _check_again(inside, family, task, commit)
        needs_mending = (has_passed or task.work.conflicts) and task.phase in (*AUTHORING, "code_review")
        if not needs_mending:
            done = "was already on" if is_there else "is now on"
            moved = Advisory("REBASED", f"{family.root.id} {done} {commit[:12]}.")
            return reported(inside, task_id, recheck=True).advising(moved)
    return resume(inside, task_id, detach=detach)


def _owner(workspace: Workspace, family: Family, task_id: str) -> str:
    task = family.member(task_id)
    for member in family.members:
        workspace.require_trusted(member)
    if family.root.phase == "abandoned":
        raise refusal(family.root, "rebase", "it was abandoned")
    if isinstance(task.kind, ReviewKind):
        raise refusal(task, "rebase", "a review has no change of its own")
    owner = worktree_owner(workspace.repo, task)
    if owner is None or family.elsewhere:
        name = family.root.id
        message = f"{name} has no worktree here. Give it one with `rolemux apply {name} --worktree`."
        raise RoleMuxError("NO_WORKTREE", message)
    return owner


def _move(workspace: Workspace, family: Family, owner: str, task: Task, commit: str) -> Task:
    for landed in commits_noted_for(workspace, family):
        if is_ancestor(workspace.repo, landed, commit):
            message = f"{family.root.id} has landed already, as {landed[:12]}, so there is nothing to rebase."
            raise RoleMuxError("WRONG_PHASE", message)
    require_movable(workspace, owner, commit)
    moved = _carried(workspace, task, stored_change(workspace, family, task), commit)
    if paths := file_or_folder(workspace.repo, read_change(workspace.repo, moved.snapshot), commit):
        message = (
            f"Of {task.id} and {commit[:12]}, one has a file and the other a folder at {listed(paths, 50)}, "
            "so nothing was changed. Rename it on your branch and commit that, then rebase again."
        )
        raise RoleMuxError("CONFLICT", message, result=Paths(paths))
    if moved.conflicts and task.is_plan:
        message = (
            f"The units of {task.id} conflict with {commit[:12]} in {listed(moved.conflicts, 50)}, so "
            f"nothing was changed. Finish them with `rolemux run --resume {task.id}`, then rebase the whole."
        )
        raise RoleMuxError("CONFLICT", message, result=Paths(list(moved.conflicts)))
    if moved.conflicts:
        _reopen_the_plan(workspace, family)

    def on_the_commit(task: Task) -> Task:
        task = recovered(workspace, task)
        if task.is_plan or (task.work.snapshot is None and not moved.changed_files):
            return with_work(task, base_commit=commit)
        return rebased(with_authors_session(family, task, moved.conflicts), commit, moved, timestamp())

    how = f", with conflicts in {listed(moved.conflicts)}" if moved.conflicts else ""
    subject = f"Rebase onto {commit[:12]}{how}"
    workspace.announce(task.id, subject)
    return workspace.record(task.id, subject, on_the_commit)


def _carried(workspace: Workspace, task: Task, change: Change, commit: str) -> Carried:
    repo = workspace.repo
    moved, conflicts = carried(repo, change, versions_at(workspace, commit, change))
    reviewed = task.review.snapshot and write_snapshot(repo, _as_seen(workspace, task, commit))
    return Carried(write_snapshot(repo, moved), reviewed, tuple(sorted(moved)), conflicts)


def _as_seen(workspace: Workspace, task: Task, commit: str) -> Change:
    """What the reviewer last saw, moved too. Their next diff then holds only the files that conflicted."""
    repo, seen = workspace.repo, read_change(workspace.repo, task.review.snapshot)
    moved, conflicts = carried(repo, seen, versions_at(workspace, commit, seen))
    # Against the new base, since a resolution that keeps the task's side can undo what that brought.
    unseen = {*conflicts, *(old for new, old in renames(repo, seen).items() if new in conflicts)}
    return {path: sides for path, sides in moved.items() if path not in unseen}


def _check_again(inside: Workspace, family: Family, task: Task, commit: str) -> Task:
    moved = _carried(inside, task, read_change(inside.repo, task.work.snapshot), commit)
    runs, rewritten = run_commands(inside, task, read_change(inside.repo, moved.snapshot))
    failed = next((run.command for run in runs if not run.passed), None)
    if failed or rewritten:
        _reopen_the_plan(inside, family)
    subject = f"Fail the check: {failed}" if failed else f"Check the change on {commit[:12]}"
    inside.announce(task.id, subject)
    return inside.record(
        task.id, subject, lambda task: rechecked(task, moved, runs, generated=bool(rewritten))
    )


def _reopen_the_plan(workspace: Workspace, family: Family) -> None:
    """First: `working` beside a completed integration reads as completed, should a kill come between."""
    if family.root.is_plan:
        workspace.record(family.root.id, "Reopen the plan", lambda plan: replace(plan, phase="working"))


@click.command("rebase")
@task_argument()
@click.option("--onto", metavar="REV", help="The new base; by default your checkout's HEAD.")
@detach_option
@reports()
def rebase_command(task_id: str, onto: str | None, detach: bool) -> Outcome[Standing]:
    """Move a task that has a worktree onto a new base.

    If that is clean and the checks pass, its approval stands. Otherwise the implementer mends it,
    and a review and a new gate follow.
    """
    with working() as workspace:
        return rebase(workspace, task_id, onto, detach=detach)
