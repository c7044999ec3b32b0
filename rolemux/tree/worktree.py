"""A task's worktree: where it lies, how it is made, and when it may go."""

import hashlib
import os
import shlex
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from rolemux.config.disk import replace_text
from rolemux.errors import RoleMuxError
from rolemux.gitstore import refs, task_worktrees
from rolemux.gitstore.changes import befores, diff
from rolemux.gitstore.checkout import InTheWay, check_out
from rolemux.gitstore.local_record import read_local
from rolemux.gitstore.merging import carry
from rolemux.gitstore.snapshots import edited_submodules
from rolemux.gitstore.trees import edit_tree, tree_of, versions_in, write_tree
from rolemux.outcome import Advisory
from rolemux.tasks.family import tree_owner
from rolemux.tasks.task import Task
from rolemux.text import listed
from rolemux.tree.line import authors_of
from rolemux.tree.place import home_of, line_here, require_commit
from rolemux.tree.recorded import recorded_change
from rolemux.tree.sync import Sync, syncing
from rolemux.workspace.workspace import Workspace

# Adding up installed dependencies takes seconds, and `list` and `watch` ask often.
_DISK_USE_REMEMBERED_SECONDS = 600
_BLOCK_BYTES = 512


def worktrees_folder(workspace: Workspace) -> Path:
    """Outside the checkout, which test runners crawl, and outside .git, which some tools refuse to read."""
    config, checkout = workspace.config, workspace.checkout.repo
    config.require("worktree.root")
    root = (checkout.root / os.path.expanduser(config.values.worktree.root)).resolve()
    is_in_the_checkout = root.is_relative_to(checkout.root) and checkout.root != Path.home().resolve()
    if is_in_the_checkout or root.is_relative_to(checkout.common_dir):
        message = f"worktree.root is {root}, inside the repository. Set it to a folder outside."
        raise RoleMuxError("BAD_CONFIG", message)
    shared = checkout.common_dir
    name = shared.parent.name if shared.name == ".git" else shared.name
    return root / f"{name[:80]}-{hashlib.sha256(os.fsencode(shared)).hexdigest()[:6]}"


def make_worktree(sync: Sync) -> None:
    """Adds the worktree with the base's files, unless it is there. Its set-up is still to come."""
    if sync.has_folder:
        return
    repo, line = sync.repo, sync.line
    if line.base:
        require_commit(sync.checkout, sync.owner, line.base)
    # A folder that was whole, and that git no longer knows, may hold somebody's work.
    if line.worktree.path and (line.worktree.stage == "absent" or not os.path.lexists(sync.folder)):
        task_worktrees.remove(repo, sync.folder)
    parent, name = worktrees_folder(sync.checkout), line.worktree.name
    folders = (parent / (f"{name}.{number}" if number > 1 else name) for number in count(1))
    folder = next(each for each in folders if not os.path.lexists(each))
    sync.note_worktree(path=str(folder), stage="absent", set_up={})
    sync.save()
    if line.mirror is None:
        sync.checkout.announce(sync.owner, f"Make the worktree {folder}")
    _add(sync.checkout, folder, line.base, sync.owner)
    sync.note_worktree(stage="bare", head=line.base, files=tree_of(repo, line.base))


def _add(checkout: Workspace, folder: Path, commit: str | None, name: str) -> None:
    # The repository may be private to its owner, and so must its copies be.
    folder.parent.mkdir(parents=True, exist_ok=True)
    folder.parent.chmod(0o700)
    commit = commit or refs.write_commit(checkout.repo, write_tree(checkout.repo, {}).id, "No commit yet", [])
    task_worktrees.add(checkout.repo, folder, commit, name)


@contextmanager
def setting_up(sync: Sync, *, runs_commands: bool) -> Iterator[None]:
    """Around a worktree's set-up, which must not see the task's change: that is a model's, and unapproved.

    Each stage is saved, so that the next command finishes what a kill cut short.
    """
    if sync.line.worktree.stage == "setting_up":
        _note_set_up(sync)
    if sync.line.worktree.stage == "stale":
        sync.take_both()  # The person may have mended the cause.
    if not runs_commands:
        sync.write_worktree()
        yield
        sync.note_worktree(stage="ready")
        return
    has_begun = any(task.work.baseline_fixed for task in sync.family.members)
    change = diff(sync.repo, sync.line.start, sync.tip, sync.scope) if has_begun else {}
    sync.write_worktree(edit_tree(sync.repo, sync.tip, befores(change)))
    sync.note_worktree(stage="setting_up")
    sync.save()
    try:
        yield
    finally:
        _note_set_up(sync)
        sync.note_worktree(stage="stale")
        sync.save()
    sync.write_worktree()
    sync.note_worktree(stage="ready")


def _note_set_up(sync: Sync) -> None:
    worktree, found = sync.line.worktree, sync.read_worktree().tree
    set_up = dict(worktree.set_up)
    for path, (before, after) in diff(sync.repo, worktree.files, found).items():
        set_up[path] = (set_up[path][0] if path in set_up else before, after)
    sync.note_worktree(files=found, set_up=set_up)


@contextmanager
def scratch_tree(workspace: Workspace, task: Task, commit: str | None) -> Iterator[Workspace]:
    """A clean worktree at `commit` that lasts for one command. For the holder of the task's claim."""
    checkout = home_of(workspace, task)
    folder = worktrees_folder(checkout) / _scratch_name(tree_owner(task))
    task_worktrees.remove(checkout.repo, folder)
    try:
        _add(checkout, folder, commit, folder.name)
        yield checkout.in_worktree(folder)
    finally:
        task_worktrees.remove(checkout.repo, folder)


def _scratch_name(owner: str) -> str:
    return f"{owner}.trial"  # A task's id holds no dot.


def fill_scratch_tree(inside: Workspace, tree: str) -> None:
    """Takes a scratch tree from its commit to `tree`, over whatever its set-up has written."""
    change = diff(inside.repo, tree_of(inside.repo, inside.repo.commit_id("HEAD")), tree)
    check_out(inside.repo, inside.repo.root, change, overwrite=True)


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
    for folder in task_worktrees.folders_named(workspace.repo, _scratch_name(task_id)):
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


def disk_use(workspace: Workspace, task_id: str) -> int:
    """In bytes, and 0 without a worktree. Blocks that it shares with other files count too."""
    line = read_local(workspace.repo, task_id).line
    if line is None or not os.path.isdir(line.worktree.path):
        return 0
    remembered = workspace.folder(task_id) / f"disk-use-{line.worktree.stage}"
    with suppress(OSError, ValueError):
        if time.time() - remembered.stat().st_mtime < _DISK_USE_REMEMBERED_SECONDS:
            return int(remembered.read_text())
    size = 0
    for folder, _, names in os.walk(line.worktree.path):
        for name in names:
            with suppress(OSError):
                size += os.lstat(os.path.join(folder, name)).st_blocks * _BLOCK_BYTES
    with suppress(OSError):  # A host's sandbox may keep .git read-only.
        replace_text(remembered, str(size), durable=False)
    return size


def require_worktree_settings(workspace: Workspace, task: Task) -> None:
    """Refuses before anything changes, if the settings for building a worktree are wrong or not trusted."""
    line = line_here(workspace, task)
    if line is None or line.worktree.stage != "ready":
        worktrees_folder(workspace)
        if line is None or line.worktree.prepared:
            workspace.config.require("worktree.setup")
