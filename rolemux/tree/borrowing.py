"""Lets a worktree run the project, with copies of the checkout's dependencies and generated code."""

import hashlib
import json
import os
import stat
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import msgspec

from rolemux.config.disk import replace_text
from rolemux.errors import EXIT_FAILED, RoleMuxError
from rolemux.gitstore.listing import own_files, tracked_files
from rolemux.gitstore.repository import Repository
from rolemux.process.locks import FileLock
from rolemux.process.worktree_mark import Borrowing, Copy, Kind, borrowing_file, borrowing_of, linked_git_dir
from rolemux.text import listed, megabytes
from rolemux.tree.borrowable import CACHES, INCLUDE_FILE, is_generated_code, is_within, wanted
from rolemux.tree.copying import Transfer, copied_files, entries_of, remove_copies, source_of, version_of
from rolemux.tree.installed_copies import link_installed_copies
from rolemux.tree.siblings import find_siblings, link_beside
from rolemux.tree.stale_output import fresh_code

LARGE_BYTES = 2 * 1024**3
_BUILD_FOLDERS = ("build", "configured")
_FOLDERS_STAMPED = 100


class TooLargeToBorrow(RoleMuxError):
    """The copy would be large, and the disk cannot clone. Nothing was copied."""

    def __init__(self, size: int, paths: Sequence[str]) -> None:
        self.size, self.paths = size, list(paths)
        message = (
            f"The task's worktree needs a copy of {listed(paths)}, which takes {megabytes(size)} on this "
            "disk. Allow the copy, or set `worktree.setup` to the commands that install the project."
        )
        super().__init__("TOO_LARGE_TO_BORROW", message)


def borrow(
    checkout: Repository,
    tree: Path,
    *,
    may_be_large: bool,
    show: Callable[[str], None],
    only_included: bool = False,
    only_recognised: bool = False,
    clean: bool = False,
) -> list[str]:
    """Copies what the tree lacks, and returns all the paths that it has borrowed.

    A further call copies only what has changed in the checkout, or what a kill left undone. With
    `only_included` nothing but `.worktreeinclude` chooses, and `only_recognised` overrules both, since
    that file may name secrets. A `clean` tree gets no build output.
    """
    git_dir = linked_git_dir(tree)
    assert git_dir
    with FileLock(git_dir / "rolemux" / "borrowing.lock"):
        record = borrowing_of(tree)
        try:
            is_named = (checkout.root / INCLUDE_FILE).is_file() and not only_recognised
            may_choose = only_recognised or not only_included
            kinds = wanted(checkout.root, is_named=is_named, may_choose=may_choose, clean=clean)
            if only_recognised:
                _give_back_included(tree, record)
            copies = _due(checkout.root, tree, kinds, record)
            transfers = _plan(checkout.root, tree, copies, record, is_named=is_named)
            size = sum(transfer.size for transfer in transfers)
            if not may_be_large:
                _require_small(transfers, size)
            if transfers:
                show(f"Borrow {listed(transfer.path for transfer in transfers)} ({megabytes(size)})")
                _copy(checkout.root, tree, transfers, copies, record)
            _link_siblings(checkout, tree, record)
        except OSError as error:
            message = f"Cannot copy your ignored files into {tree}: {error}. Mend that, and try again."
            raise RoleMuxError("BORROWING_FAILED", message, exit_code=EXIT_FAILED, retryable=True) from None
    return sorted(record.copies)


def _give_back_included(tree: Path, record: Borrowing) -> None:
    """Removes what the include file chose before the tree came to hold somebody else's code."""
    for path in [path for path, copy in record.copies.items() if copy.kind == "included"]:
        remove_copies(tree / path, copied_files(tree, path))
        del record.copies[path]
        _save(tree, record)


def _due(checkout: Path, tree: Path, kinds: Mapping[str, Kind], record: Borrowing) -> dict[str, Copy]:
    """The paths that need copying, each with what the record is to say of it afterwards."""
    due = {}
    for path, kind in kinds.items():
        copy, is_there = record.copies.get(path), os.path.lexists(tree / path)
        if kind in _BUILD_FOLDERS:
            # The tree builds for itself from then on. The checkout's newer output would hide its edits.
            stamp = "once"
            is_due = not copy.stamp if copy else not is_there
        else:
            stamp = _stamp(source_of(checkout, path, kind))
            is_due = not copy or copy.stamp != stamp or not is_there
        if is_due:
            due[path] = Copy(kind, stamp)
    generated = [path for path, copy in due.items() if is_generated_code(checkout, path, copy.kind)]
    fresh = fresh_code(checkout, tree, generated)
    for path in generated:
        copy = due.pop(path)
        if path in fresh:
            due[path] = Copy(copy.kind, copy.stamp, fresh[path])
    return due


def _stamp(source: Path) -> str:
    """A digest of the upper levels of a folder, where any installer leaves a trace. Reading all is slow."""
    found = source.lstat()
    if not stat.S_ISDIR(found.st_mode):
        return version_of(found)
    lines = []
    pending = deque([source, *source.glob("lib/*/site-packages")])
    for _ in range(_FOLDERS_STAMPED):
        if not pending:
            break
        folder = pending.popleft()
        for name, found in sorted(entries_of(folder)):
            if name == "__pycache__" or name in CACHES:
                continue
            if stat.S_ISDIR(found.st_mode):
                pending.append(folder / name)
                lines.append(f"{name} {found.st_ino}")
            else:
                lines.append(f"{name} {version_of(found)}")
    return hashlib.sha256(os.fsencode("\n".join(lines))).hexdigest()


def _plan(
    checkout: Path, tree: Path, copies: Mapping[str, Copy], record: Borrowing, *, is_named: bool
) -> list[Transfer]:
    """Nothing is copied to where the tree tracks a file, as an older base or the task's change may."""
    if not copies:
        return []
    files = set(tracked_files(tree))
    folders = {f"{os.path.dirname(file)}/" for file in files}
    transfers = []
    for path, copy in copies.items():
        is_tracked = path in files or any(folder.startswith(f"{path}/") for folder in folders)
        if is_tracked or is_within(os.path.dirname(path), record.copies) or _is_blocked(tree, path):
            continue
        transfer = Transfer(checkout, tree, path, copy.kind, is_named=is_named)
        if not transfer.is_empty:
            transfers.append(transfer)
    return transfers


def _is_blocked(tree: Path, path: str) -> bool:
    """Whether the tree has a file or a link where a folder above `path` would have to be."""
    return any((tree / above).is_symlink() or (tree / above).is_file() for above in Path(path).parents)


def _require_small(transfers: Sequence[Transfer], size: int) -> None:
    if size <= LARGE_BYTES:
        return
    plain = sorted((each for each in transfers if not each.can_clone()), key=lambda each: -each.size)
    size = sum(transfer.size for transfer in plain)
    if size > LARGE_BYTES:
        raise TooLargeToBorrow(size, [transfer.path for transfer in plain])


def _copy(
    checkout: Path, tree: Path, transfers: Sequence[Transfer], copies: Mapping[str, Copy], record: Borrowing
) -> None:
    """Each path is noted before it is copied, and gets its stamp only when all is done."""
    for transfer in transfers:
        record.copies[transfer.path] = Copy(transfer.kind)
    record.head = ""
    _save(tree, record)
    for transfer in transfers:
        transfer.run()
        if transfer.kind == "dependencies":
            link_installed_copies(tree / transfer.path, checkout, tree)
    if outputs := [transfer for transfer in transfers if transfer.kind != "dependencies"]:
        _make_sources_newer(tree, max(transfer.newest for transfer in outputs))
    for transfer in transfers:
        record.copies[transfer.path] = copies[transfer.path]
    _save(tree, record)


def _make_sources_newer(tree: Path, newest: int) -> None:
    """Or else make, CMake and Cargo would trust the output of the checkout's sources."""
    now = max(time.time_ns(), newest + 1)
    for path in {*tracked_files(tree), *own_files(tree)}:
        file = tree / path
        with suppress(FileNotFoundError, NotADirectoryError):
            if file.lstat().st_mtime_ns <= newest and file.resolve() == file:
                os.utime(file, ns=(now, now))


def _link_siblings(checkout: Repository, tree: Path, record: Borrowing) -> None:
    head = checkout.commit_id("HEAD") or ""
    if head == record.head and all(map(os.path.islink, record.siblings.values())):
        return
    dependencies = [path for path, copy in record.copies.items() if copy.kind == "dependencies"]
    for sibling in find_siblings(checkout.root, head, dependencies):
        record.siblings[str(sibling.resolve())] = str(link_beside(checkout.root, tree, sibling))
    record.head = head
    _save(tree, record)


def _save(tree: Path, record: Borrowing) -> None:
    git_dir = linked_git_dir(tree)
    assert git_dir
    replace_text(borrowing_file(git_dir), json.dumps(msgspec.to_builtins(record)), durable=False)
