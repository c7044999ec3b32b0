"""Takes a task's work out of the person's sight, and saves the files that this overwrites."""

from typing import NamedTuple

from msgspec.structs import replace

from rolemux.errors import RoleMuxError
from rolemux.gitstore.changes import Change, befores, diff, reverse, write_snapshot
from rolemux.gitstore.checkout import check_out
from rolemux.gitstore.keeping import save_files
from rolemux.gitstore.merging import carry
from rolemux.gitstore.trees import versions_in
from rolemux.outcome import Paths
from rolemux.text import listed
from rolemux.tree.line import committed_paths, holds_some_work, shares_of_others
from rolemux.tree.recorded import recorded_change
from rolemux.tree.sync import Sync


class Undoing(NamedTuple):
    steps: Change
    mixed: list[str]
    """Those of the steps that also take out somebody else's lines."""
    spared: list[str]
    """Changed files that only the person has written."""


def plan_undo(sync: Sync) -> Undoing:
    """What `undo` would write. Refuses if the files were edited or committed since they were recorded."""
    repo, task = sync.repo, sync.task
    sync.is_undoing = True
    sync.take_both()
    recorded = sync.change if sync.was_cut_short else recorded_change(repo, sync.family, task)
    if sync.line.mirror and (paths := committed_paths(repo, recorded, sync.line.base)):
        message = (
            f"Some of the work of {task.id} has been committed, so nothing was changed: {listed(paths)}. "
            "To take a commit back, use `git revert`."
        )
        raise RoleMuxError("HEAD_MOVED", message)
    change = diff(
        repo, sync.start, carry(repo, recorded, sync.start, history=sync.line.base, adjoining=True).tree
    )
    if task.unit:  # A later unit may have built on it.
        change = recorded
    shares = shares_of_others(repo, sync.line, change)
    earlier = {path for each in sync.family.members for path in each.work.already_modified}
    spared = [path for path in change if shares.get(path) == "all" or path in earlier]
    work = {path: sides for path, sides in change.items() if path not in {*spared, *sync.set_aside.found}}
    visible = sync.line.mirror.files if sync.line.mirror else sync.tip
    found = versions_in(repo, visible, work)
    unmerged = {*sync.conflicts, *sync.too_large}
    edited = [path for path, sides in work.items() if found[path] not in sides or path in unmerged]
    if edited:
        message = (
            f"Edited since the last snapshot of {task.id}, so nothing was changed: {listed(edited, 50)}. "
            "Take those edits back, or have the task record them with its next step, then undo again."
        )
        raise RoleMuxError("LOCAL_EDITS", message, result=Paths(edited))
    steps = {path: sides for path, sides in reverse(work).items() if found[path] == sides[0]}
    # The task may have moved the person's edits out of a file that git has put back since.
    taken = [(entry, change[path][0]) for path, entry in sync.set_aside.found.items() if path in change]
    mixed = [
        path
        for path, (now, _) in steps.items()
        if path in shares or any(holds_some_work(repo, *sides, now) for sides in taken if now)
    ]
    return Undoing(steps, mixed, spared)


def take_out(sync: Sync, steps: Change) -> str | None:
    """Takes the work out of the person's sight, as a stash would. Returns the ref that saves the files."""
    repo = sync.repo
    lost = {path: entry for path, entry in befores(steps).items() if entry}
    saved_as = (
        save_files(repo, sync.task.id, lost, "The files before undo", sync.visible_folder) if lost else None
    )
    if steps:
        sync.line = replace(sync.line, undone=write_snapshot(repo, reverse(steps)))
        sync.save()
    check_out(repo, sync.visible_folder, steps)
    return saved_as
