"""The one door through which a task or its worktree goes. What the person put there is saved, or stays."""

import os
import shlex
from contextlib import suppress
from pathlib import Path

from rolemux.gitstore import task_worktrees
from rolemux.gitstore.changes import diff
from rolemux.gitstore.checkout import InTheWay
from rolemux.gitstore.local_record import read_local
from rolemux.gitstore.merging import carry
from rolemux.gitstore.snapshots import edited_submodules
from rolemux.gitstore.trees import tree_of, versions_in
from rolemux.outcome import Advisory
from rolemux.text import listed
from rolemux.tree.line import authors_of
from rolemux.tree.recorded import recorded_change
from rolemux.tree.sync import Sync, syncing
from rolemux.workspace.workspace import Workspace


def scratch_name(owner: str) -> str:
    return f"{owner}.trial"  # A task's id holds no dot.


def unrecorded_work(sync: Sync) -> list[str]:
    """The person's files in the worktree that neither its base nor the task's record could bring back."""
    repo, line = sync.repo, sync.line
    paths = set(edited_submodules(sync.folder))
    for task in sync.family.members:
        paths.update(path for path in task.work.unseen if os.path.isfile(sync.folder / path))
    if line.mirror:
        return sorted(paths)
    recorded = recorded_change(repo, sync.family, sync.family.root)
    safe = carry(repo, recorded, line.start, history=line.base, adjoining=True).tree
    ground = tree_of(repo, line.base)
    own = diff(repo, ground, sync.tip)
    in_record = versions_in(repo, safe, own)
    for path, authors in authors_of(repo, line, own).items():
        is_recorded = own[path][1] == in_record[path] and (path in recorded or not authors)
        if not is_recorded and not authors.isdisjoint(["person", "unknown"]):
            paths.add(path)
    return sorted(paths.union(sync.too_large))


def remove_worktree(workspace: Workspace, task_id: str) -> list[Advisory]:
    """The one way in which a task's worktree goes. Says why, if it has to stay. The line stays in any case.

    For the holder of the task's claim. Does nothing for a unit, whose worktree is its plan's.
    """
    for folder in task_worktrees.folders_named(workspace.repo, scratch_name(task_id)):
        task_worktrees.remove(workspace.repo, folder)
    task, line = workspace.tasks.load(task_id), read_local(workspace.repo, task_id).line
    if line is None or not line.worktree.path:
        return []
    with syncing(workspace, task, alone=True) as sync:
        folder = sync.folder
        if sync.has_folder:
            _take_last_look(sync)
            if paths := unrecorded_work(sync):
                message = (
                    f"The worktree of {task_id} stays, since it holds work that is not recorded: "
                    f"{listed(paths, 20)}. Once you have what you want of it: "
                    f"git worktree remove --force {shlex.quote(str(folder))}"
                )
                return [Advisory("WORKTREE_KEPT", message)]
        if Path.cwd().is_relative_to(folder):
            message = (
                f"The worktree of {task_id} stays, since you are in it. `rolemux prune` removes it later."
            )
            return [Advisory("WORKTREE_KEPT", message)]
        if sync.has_folder or line.worktree.stage == "absent" or not os.path.lexists(folder):
            sync.note_worktree(stage="absent")
            sync.save()
            task_worktrees.remove(workspace.repo, folder)
        sync.note_worktree(stage="absent", path="")
    return []


def _take_last_look(sync: Sync) -> None:
    """A mirrored task's worktree has nothing new, unless a step was killed."""
    if sync.line.mirror is None:
        sync.take_worktree()
    elif sync.was_cut_short and not sync.checkout.is_elsewhere(sync.task):
        sync.take_both()
        with suppress(InTheWay):  # The line keeps it.
            sync.write_checkout()
