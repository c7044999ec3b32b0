"""Finds the place where a task's files are."""

from rolemux.gitstore.local_record import worktree_owner
from rolemux.workspace.workspace import Workspace


def with_files(workspace: Workspace, task_id: str, *, even_finished: bool = False) -> Workspace:
    """The workspace that has the task's files. A worktree that is missing or half made is built first."""
    owner = worktree_owner(workspace.repo, workspace.tasks.load(task_id))
    if owner is None:
        return workspace.of(task_id)
    from rolemux.engine.setting_up import in_worktree

    return in_worktree(workspace, task_id, owner, even_finished=even_finished)
