"""The one door through which a task or its worktree goes. What the person put there is saved, or it stays."""

import shlex
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from rolemux.gitstore import refs, task_worktrees
from rolemux.gitstore.checkout import InTheWay
from rolemux.gitstore.exchange import fetched_refs
from rolemux.gitstore.keeping import release_private
from rolemux.gitstore.local_record import read_local
from rolemux.outcome import Advisory
from rolemux.text import listed
from rolemux.tree.line import is_readable
from rolemux.tree.persons_work import (
    save_commits_and_staged,
    save_edits,
    save_strays,
    work_only_in_the_folder,
)
from rolemux.tree.recorded import noted_commits
from rolemux.tree.remainder import keep_remainder
from rolemux.tree.step_times import BetweenSteps
from rolemux.tree.sync import Sync, syncing
from rolemux.tree.uncommitted import awaits_a_commit
from rolemux.workspace.workspace import Workspace

KEPT = ("WORKTREE_KEPT", "NEVER_COMMITTED")
"""The advisories which say that something has stayed."""


def scratch_name(owner: str) -> str:
    return f"{owner}.trial"  # A task's id holds no dot.


def remove_scratch_tree(workspace: Workspace, folder: Path) -> None:
    """Nobody is shown one, so it holds nothing of the person's."""
    task_worktrees.remove(workspace.repo, folder)


def remove_worktree(workspace: Workspace, task_id: str) -> list[Advisory]:
    """Says what was saved, and why the worktree stays, if it has to. The line stays in any case.

    For the holder of the task's claim. Does nothing for a unit, whose worktree is its plan's.
    """
    for folder in task_worktrees.folders_named(workspace.repo, scratch_name(task_id)):
        remove_scratch_tree(workspace, folder)
    task, line = workspace.tasks.load(task_id), read_local(workspace.repo, task_id).line
    if line is None or not line.worktree.path:
        return []
    with syncing(workspace, task, alone=True) as sync:
        if sync.has_folder:
            _take_last_look(sync)
        advisories = save_edits(sync) if task.phase == "abandoned" else []
        advisories += save_strays(sync)
        if why := _reason_to_stay(sync):
            kept = Advisory("WORKTREE_KEPT", f"The worktree of {task_id} stays, since {why}")
            return [*advisories, *save_commits_and_staged(sync), kept]
        if sync.has_folder:
            advisories += keep_remainder(sync)
        return advisories + give_up_folder(sync)


def _take_last_look(sync: Sync) -> None:
    """A mirrored task's worktree has nothing new, unless a step was killed."""
    if sync.line.mirror is None:
        sync.take_worktree()
    elif sync.was_cut_short and not sync.checkout.is_elsewhere(sync.task):
        sync.take_both()
        with suppress(InTheWay):  # The line keeps it.
            sync.write_checkout()


def _reason_to_stay(sync: Sync) -> str | None:
    folder = shlex.quote(str(sync.folder))
    if sync.has_folder and (paths := work_only_in_the_folder(sync)):
        return (
            f"it holds work that is not recorded: {listed(paths, 20)}. "
            f"Once you have what you want of it: git worktree remove --force {folder}"
        )
    if sync.has_folder and task_worktrees.is_locked(sync.folder):
        return f"it is locked. To let it go: git worktree unlock {folder}"
    if Path.cwd().is_relative_to(sync.folder):
        return "you are in it. `rolemux prune` removes it later."
    return None


def give_up_folder(sync: Sync) -> list[Advisory]:
    """Removes the worktree's folder, or what is left of it. One that git no longer knows is left alone."""
    advisories = save_commits_and_staged(sync)
    if sync.has_folder or sync.line.worktree.stage == "absent" or not sync.folder.exists():
        task_worktrees.remove(sync.repo, sync.folder)
    BetweenSteps(sync.checkout, sync.family, sync.folder).forget()
    sync.note_worktree(stage="absent", path="")
    return advisories


def clear_out(workspace: Workspace, members: Sequence[str]) -> list[Advisory]:
    """Readies a finished family for `delete_task`, unless an advisory in `KEPT` says why it has to stay."""
    root = members[0]
    if awaits_a_commit(workspace, workspace.family(root)):
        message = f"{root} is kept for its approved change. Run `rolemux commit {root}`, or abandon it."
        return [Advisory("NEVER_COMMITTED", message)]
    advisories = []
    for task_id in members:
        advisories += remove_worktree(workspace, task_id)
        advisories += _save_what_no_commit_has(workspace, task_id)
    return list(dict.fromkeys(advisories))


def _save_what_no_commit_has(workspace: Workspace, task_id: str) -> list[Advisory]:
    """The line is about to go, and its worktree may have gone long ago."""
    task, line = workspace.tasks.load(task_id), read_local(workspace.repo, task_id).line
    if line is None or line.mirror or not is_readable(workspace.repo, line):
        return []
    if noted_commits(workspace.repo, workspace.family(task_id)):
        return []
    with syncing(workspace, task, alone=True) as sync:
        return save_edits(sync)


def delete_task(workspace: Workspace, task_id: str) -> None:
    """After `clear_out`. The task's own ref goes last, so that a repeat finishes what was cut short."""
    repo = workspace.repo
    with suppress(FileNotFoundError):
        shutil.rmtree(workspace.folder(task_id))
    for name in (*fetched_refs(repo, [task_id]), refs.LOCAL + task_id):
        if tip := refs.target(repo, name):
            refs.swap(repo, name, tip, None)
    release_private(repo, task_id)
    workspace.tasks.delete(task_id)
    workspace.claims.forget(task_id)
