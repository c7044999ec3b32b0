"""Small changes to a task's line, for the commands that need one between steps."""

from msgspec.structs import replace

from rolemux.gitstore.local_record import Line, Worktree
from rolemux.gitstore.trees import edit_tree, versions_in
from rolemux.tasks.task import Task
from rolemux.tree.sync import syncing
from rolemux.workspace.workspace import Workspace


def take_back(workspace: Workspace, task: Task, paths: list[str]) -> None:
    """Restores files that a role wrote in a mirrored task's worktree, where the person cannot."""
    with syncing(workspace, task) as sync:
        if sync.line.mirror:
            theirs = versions_in(sync.repo, sync.line.mirror.files, paths)
            sync.commit(edit_tree(sync.repo, sync.tip, theirs), "git")


def allow_a_large_copy(workspace: Workspace, task: Task) -> None:
    with syncing(workspace, task) as sync:
        sync.note_worktree(may_be_large=True)


def note_unit_start(workspace: Workspace, plan: Task, unit_id: str) -> None:
    """Measures a new unit from the files as they are, so that work finished by hand can be adopted."""
    with syncing(workspace, plan) as sync:
        sync.line = replace(sync.line, unit_starts={unit_id: sync.tip, **sync.line.unit_starts})


def line_for_a_follow_up(workspace: Workspace, last: Task, name: str) -> Line:
    """A copy of the line of a task whose change is not committed, for the task `name` that takes it over."""
    with syncing(workspace, last, alone=True) as sync:
        sync.take_worktree()
        worktree = Worktree(sync.line.worktree.name if sync.line.mirror else name)
        worktree = replace(worktree, may_be_large=sync.line.worktree.may_be_large)
        return replace(sync.line, worktree=worktree, unit_starts={}, undone=None)
