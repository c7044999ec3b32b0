"""Moves a task into a worktree of its own, from a checkout or from another clone."""

from msgspec.structs import replace

from rolemux.engine.recovery import recovered
from rolemux.errors import RoleMuxError
from rolemux.gitstore.local_record import Worktree, move_in, read_local, update_local
from rolemux.gitstore.patches import patched
from rolemux.gitstore.repository import in_worktree_of
from rolemux.outcome import Paths
from rolemux.tasks.family import Family
from rolemux.tasks.rebasing import base_commit_of
from rolemux.tasks.task import FINAL, ReviewKind, Task, with_work
from rolemux.tasks.turns import moved
from rolemux.text import listed
from rolemux.tree.files import stored_change
from rolemux.tree.worktrees import began_on, require_commit, require_movable, versions_at
from rolemux.workspace.workspace import Workspace, new_mark


def move_into_worktree(workspace: Workspace, family: Family) -> None:
    """Only the records change, and `with_files` builds it. For the holder of the family's claims."""
    root = family.root
    commit = base_commit_of(family, root.id) or began_on(workspace, family)
    require_commit(workspace, root.id, commit)
    change = stored_change(workspace, family, root)
    onto = versions_at(workspace, commit, change)
    # A task that began in a worktree may differ from its base only in what the set-up wrote.
    if not root.work.base_commit and (
        paths := patched(workspace.repo, change, onto, adjoining=True).conflicts
    ):
        message = (
            f"The change of {root.id} does not apply to {commit[:12]} in {listed(paths, 50)}, so no worktree "
            "was made. Switch to a commit that has what it builds on, then apply again."
        )
        raise RoleMuxError("CONFLICT", message, result=Paths(paths))
    worktree = Worktree(
        commit, str(workspace.checkout.repo.root), prepared=not isinstance(root.kind, ReviewKind)
    )
    if (earlier := read_local(workspace.repo, root.id).worktree) and earlier.path:
        require_movable(workspace, root.id, commit)
        worktree = replace(earlier, stage="absent" if earlier.stage == "absent" else "moving")
    update_local(workspace.repo, root.id, lambda old: replace(old, worktree=worktree))
    for task in family.members:
        _move_in(workspace, family, task, commit)


def _move_in(workspace: Workspace, family: Family, task: Task, commit: str) -> None:
    # A finished task's record stays as it is, so that applying it in two clones is no divergence.
    is_finished = family.root.phase in FINAL
    home = task.home if is_finished else new_mark()
    move_in(workspace.repo, task.id, home, in_worktree_of(family.root.id), ())

    def moved_in(task: Task) -> Task:
        task = moved(recovered(workspace, task), home)
        if family.root.work.base_commit:
            return task
        # Its checks ran beside whatever else the checkout held.
        task = with_work(task, unchecked=task.phase == "code_approval")
        return with_work(task, base_commit=commit) if task.id == family.root.id else task

    if not is_finished:
        workspace.record(task.id, "Apply in a worktree", moved_in)
