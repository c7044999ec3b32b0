"""Shows a task's work again that a stash, a reset, `undo` or a pending approval has kept out of sight."""

from contextlib import suppress

from msgspec.structs import replace

from rolemux.errors import RoleMuxError
from rolemux.gitstore.changes import Change, diff, read_change
from rolemux.gitstore.checkout import InTheWay
from rolemux.gitstore.merging import carry
from rolemux.outcome import Advisory, Paths
from rolemux.tasks.task import Task
from rolemux.text import listed
from rolemux.tree.moving import Written, edits_in_the_way
from rolemux.tree.place import is_mirrored
from rolemux.tree.removal import remove_worktree
from rolemux.tree.sync import Sync, syncing
from rolemux.workspace.workspace import Workspace


def bring_back(workspace: Workspace, task: Task, *, everything: bool) -> Written:
    """Restores the work that a stash, a reset or a switch has taken away.

    With `everything`, also what `undo` took out, and single files that the person has put back by hand.
    """
    with syncing(workspace, task, alone=everything) as sync:
        if sync.line.undone and not everything:
            return Written([], [])
        before = sync.line
        sync.take_both()
        if sync.conflicts and everything:
            sync.save()
            raise _conflict_with_the_checkout(sync.owner, sync.conflicts)
        paths = sorted(sync.set_aside.found if everything else sync.set_aside.kept)
        if not paths and not everything:
            sync.line = before  # The step that follows takes the edits in, and says what has become of them.
            return Written([], [])
        with_edits = sync.bring_back(paths)
        if sync.line.undone and not sync.change:
            paths += _make_again(sync, read_change(sync.repo, sync.line.undone))
        sync.line = replace(sync.line, undone=None)
        _write_visible(sync)
    message = (
        f"The change builds on uncommitted edits of yours, which came back with it: {listed(with_edits)}"
    )
    came_back = [Advisory("ALREADY_MODIFIED", message)] if with_edits else []
    return Written(paths, came_back + sync.advisories)


def apply_dropped_unit(workspace: Workspace, unit: Task) -> Written:
    """Makes the change of a unit that a revised plan has dropped, which is no part of the plan's own."""
    with syncing(workspace, unit, alone=True) as sync:
        sync.take_both()
        sync.bring_back(sync.set_aside.found)
        paths = _make_again(sync, read_change(sync.repo, unit.work.snapshot))
        _write_visible(sync)
    return Written(paths, sync.advisories)


def _make_again(sync: Sync, change: Change) -> list[str]:
    merged = carry(sync.repo, change, sync.tip, history=sync.line.base, adjoining=True)
    if merged.conflicts:
        raise edits_in_the_way(sync.owner, list(merged.conflicts))
    sync.commit(merged.tree, "implementer")
    return list(change)


def _write_visible(sync: Sync) -> None:
    """A mirrored task's own worktree catches up at its next step."""
    if sync.line.mirror:
        sync.write_checkout()
    elif sync.has_folder:
        sync.write_worktree()


def finish_mirror(workspace: Workspace, task: Task) -> list[Advisory]:
    """After an approval, writes the files that were held back, and removes a mirrored task's worktree."""
    if not is_mirrored(workspace, task):
        return []
    with syncing(workspace, task, alone=True) as sync:
        assert sync.line.mirror
        if diff(sync.repo, sync.line.mirror.files, sync.tip, sync.scope):
            sync.take_both()
            with suppress(InTheWay):  # `commit` says what is in the way.
                sync.write_checkout()
    return sync.advisories + remove_worktree(workspace, sync.owner)


def _conflict_with_the_checkout(name: str, paths: list[str]) -> RoleMuxError:
    message = (
        f"The change of {name} conflicts with your checkout, so no file changed: {listed(paths, 50)}. Take "
        f"your side back and apply again, or have the implementer merge the two: `rolemux rebase {name}`."
    )
    return RoleMuxError("CONFLICT", message, result=Paths(paths))
