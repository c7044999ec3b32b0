"""Moves a task here from another clone, another checkout or a worktree: its files, then its records."""

from functools import partial

from msgspec.structs import replace

from rolemux.engine.recovery import recovered
from rolemux.gitstore.local_record import update_local
from rolemux.outcome import Advisory
from rolemux.tasks.family import Family
from rolemux.tasks.scope import WHOLE_REPOSITORY
from rolemux.tasks.task import FINAL, Task, with_work
from rolemux.tasks.turns import moved
from rolemux.tree.moving import Written, move_into_checkout, move_into_worktree
from rolemux.tree.scope_entries import checked_scope
from rolemux.workspace.workspace import Workspace, new_mark


def apply_in_checkout(checkout: Workspace, family: Family) -> Written:
    """Makes the task a mirrored one. For the holder of the family's claims."""
    for task in family.members:
        if task.scope and task.scope != WHOLE_REPOSITORY and task.phase not in FINAL:
            checked_scope(checkout, task.scope)
    written = move_into_checkout(checkout, family)
    _move_records(checkout, family, None, "Apply in another checkout")
    return written


def apply_in_worktree(workspace: Workspace, family: Family) -> list[Advisory]:
    """Makes the task a `--worktree` one. For the holder of the family's claims."""
    commit, advisories = move_into_worktree(workspace, family)
    _move_records(workspace, family, commit, "Apply in a worktree")
    return advisories


def _move_records(workspace: Workspace, family: Family, base: str | None, subject: str) -> None:
    # A finished task's record stays as it is, so that applying it in two clones is no divergence.
    is_finished = family.root.phase in FINAL
    for task in family.members:
        home = task.home if is_finished else new_mark()
        update_local(workspace.repo, task.id, partial(replace, home=home))
        if not is_finished:
            has_a_base = task.id == family.root.id or task.work.base_commit is not None
            change = partial(_moved, workspace, home=home, base=base if has_a_base else None)
            workspace.record(task.id, subject, change)


def _moved(workspace: Workspace, task: Task, home: str, base: str | None) -> Task:
    return with_work(moved(recovered(workspace, task), home), base_commit=base)
