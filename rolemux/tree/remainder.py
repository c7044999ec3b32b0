"""Keeps for a while the files that would go with a worktree, and that nothing else holds.

The disk does not say whether a command or the person wrote a file while a step ran, so all of them are kept.
"""

import os
import re
import shutil
import stat
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from rolemux.config.disk import home_folder
from rolemux.gitstore import task_worktrees
from rolemux.gitstore.changes import diff
from rolemux.outcome import Advisory
from rolemux.process.worktree_mark import borrowed
from rolemux.text import listed, megabytes
from rolemux.tree.borrowable import kind_of
from rolemux.tree.copying import copied_files, entries_of, version_of
from rolemux.tree.leftovers import end_of_set_up, ignored_entries
from rolemux.tree.step_times import BetweenSteps
from rolemux.tree.sync import Sync

LARGE_BYTES = 50 * 10**6
_LINKED_BYTES = 10**6
_DAYS_KEPT = 14
_BYTECODE = re.compile(r"(^|/)__pycache__/[^/]+\.pyc$")
_MADE_BY_TOOLS = ("dependencies", "environments", "build", "configured")


def keep_remainder(sync: Sync) -> list[Advisory]:
    """Before the worktree goes. It names what is surely the person's, and what takes much space."""
    _remove_expired()
    root, copies = sync.folder, _borrowed_versions(sync.folder)
    between = BetweenSteps(sync.checkout, sync.family, root)
    unread, set_up_at = _unread_edits(sync, between), end_of_set_up(root)
    kept: list[str] = []
    named = set(unread)
    for entry in {*_ignored(root), *unread}:
        files = [each for each in _regular_files(root, entry) if copies.get(each[0]) != version_of(each[1])]
        is_a_tools = bool(files) and _is_made_by_a_tool(root, entry)
        sizes = {}
        for path, status in files:
            # pnpm and uv link what they install from a store, which goes on holding it.
            if not (is_a_tools and (status.st_ctime_ns <= set_up_at or status.st_nlink > 1)):
                sizes[path] = status.st_size
        size = sum(sizes.values())
        if size > LARGE_BYTES and is_a_tools:
            sync.checkout.announce(sync.owner, f"Remove {entry} ({megabytes(size)}) with the worktree")
            continue
        kept += sizes
        if size > LARGE_BYTES or (sync.line.mirror and any(between.files_in(root / each) for each in sizes)):
            named.add(entry)
    if not kept:
        return []
    folder = _copy_away(root, kept, sync.owner)
    if not named:
        return []
    message = f"The worktree of {sync.owner} also held {listed(sorted(named), 20)}."
    return [Advisory("WORK_SAVED", f"{message} That stays in {folder} for {_DAYS_KEPT} days.")]


def _unread_edits(sync: Sync, between: BetweenSteps) -> list[str]:
    """What has changed in a mirrored task's worktree since its last step. Any other's is in its line."""
    if sync.line.mirror is None or sync.line.worktree.stage != "ready":
        return []
    found = sync.read_worktree()
    paths = [*diff(sync.repo, sync.line.worktree.files, found.tree), *sync.line.worktree.left_out]
    # A step that writes so large a file stops, and names it then.
    paths += [path for path in found.too_large if any(between.files_in(sync.folder / path))]
    return [path for path in paths if os.path.isfile(sync.folder / path)]


def _ignored(root: Path) -> list[str]:
    """The ignored files and folders, those of submodules too."""
    entries = ignored_entries(root)
    for submodule in task_worktrees.submodules(root):
        if (root / submodule / ".git").is_file():
            entries += [f"{submodule}/{entry}" for entry in _ignored(root / submodule)]
    return entries


def _borrowed_versions(root: Path) -> dict[str, str]:
    """The version that each borrowed file had when it came. The checkout has its original."""
    versions = {}
    for top in borrowed(root):
        for inner, (_, version) in copied_files(root, top).items():
            versions[f"{top}/{inner}" if inner else top] = version
    return versions


def _regular_files(root: Path, entry: str) -> Iterator[tuple[str, os.stat_result]]:
    waiting = [(entry, os.lstat(root / entry))] if os.path.lexists(root / entry) else []
    while waiting:
        path, status = waiting.pop()
        if stat.S_ISDIR(status.st_mode):
            waiting += [(f"{path}/{name}", inner) for name, inner in entries_of(f"{root}/{path}")]
        elif stat.S_ISREG(status.st_mode) and not _BYTECODE.search(path):
            yield path, status


def _is_made_by_a_tool(root: Path, entry: str) -> bool:
    return os.path.isfile(root / entry / "CACHEDIR.TAG") or kind_of(root, entry) in _MADE_BY_TOOLS


def _copy_away(root: Path, paths: list[str], task_id: str) -> Path:
    """The worktree stays whole, since after a kill a missing file would read as a deletion."""
    _store().mkdir(mode=0o700, parents=True, exist_ok=True)
    (_store() / ".gitignore").write_text("*\n")  # Some people keep their home folder in git.
    folder = Path(tempfile.mkdtemp(prefix=f"{task_id[:100]}-{time.strftime('%Y-%m-%d')}-", dir=_store()))
    for path in paths:
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        with suppress(FileNotFoundError, PermissionError):  # Docker leaves files that only root can read.
            _duplicate(root / path, folder / path)
    return folder


def _duplicate(file: Path, copy: Path) -> None:
    """A link takes no time or space, but after a kill it makes the file look like the person's."""
    if file.stat().st_size > _LINKED_BYTES:
        with suppress(OSError):
            return os.link(file, copy)
    shutil.copy2(file, copy)


def _remove_expired() -> None:
    for name, status in entries_of(_store()):
        if time.time() - status.st_mtime > _DAYS_KEPT * 24 * 3600:
            shutil.rmtree(_store() / name, ignore_errors=True)


def _store() -> Path:
    """In RoleMux's home, which no sandbox shows and no push reaches."""
    return home_folder() / "removed"
