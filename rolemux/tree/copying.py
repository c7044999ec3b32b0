"""Copies one borrowed file or folder, and later brings the copy up to date.

A list of the copied files tells them from those that the task has written since, which always stay.
"""

import fcntl
import hashlib
import json
import os
import shutil
import stat
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from rolemux.config.disk import replace_text
from rolemux.process.worktree_mark import Kind, linked_git_dir
from rolemux.tree.borrowable import is_left_out, may_be_private
from rolemux.tree.relocation import Relocation

_FICLONE = 0x40049409
_SNIFFED_BYTES = 8 * 1024
_LONGEST_TEXT = 64 * 1024 * 1024

Copied = dict[str, tuple[str, str]]
"""For each copied file, by its path inside the borrowed one, the versions of the original and the copy."""


class Transfer:
    """The work that makes the tree's `path` follow the checkout's. Nothing is written before `run`."""

    def __init__(self, checkout: Path, tree: Path, path: str, kind: Kind, *, is_named: bool) -> None:
        """What `is_named` by the project is copied even if it looks like a secret."""
        self.path, self.kind = path, kind
        self.source = source_of(checkout, path, kind)
        self._tree, self._target, self._is_named = tree, tree / path, is_named
        self._relocation = Relocation(checkout, tree, path, self.source)
        # Outside the tree, so that a kill leaves no half of a file in it.
        self._draft = str(tree.with_name(f".{tree.name}.draft"))
        self._may_clone = True
        self._is_new = not os.path.lexists(self._target)
        self._before = {} if self._is_new else copied_files(tree, path)
        self._found = dict(self._walk("", os.lstat(self.source)))
        self._due = {inner: found for inner, found in self._found.items() if self._is_due(inner, found)}
        self.size = sum(found.st_size for found in self._due.values())

    @property
    def is_empty(self) -> bool:
        """Whether the checkout has no file here that may be borrowed."""
        return all(stat.S_ISDIR(found.st_mode) for found in self._found.values())

    @property
    def newest(self) -> int:
        """The time of the newest file, in nanoseconds. No copy is given a time in the future."""
        return min(max(found.st_mtime_ns for found in self._found.values()), time.time_ns())

    def can_clone(self) -> bool:
        """Whether the disk can share blocks between the original and the copy. It tries the largest file."""
        files = [inner for inner, found in self._due.items() if stat.S_ISREG(found.st_mode)]
        if not files:
            return True
        largest = max(files, key=lambda inner: self._due[inner].st_size)
        try:
            return _clone(_join(self.source, largest), self._draft)
        finally:
            _unlink(self._draft)

    def run(self) -> None:
        self._target.parent.mkdir(parents=True, exist_ok=True)
        _unlink(self._draft)
        with suppress(OSError):  # Asked once, since a refusal for each file would cost more than its copy.
            self._may_clone = self.can_clone()
        if self._is_new:
            _list_file(self._tree, self.path).unlink(missing_ok=True)
        remove_copies(self._target, {inner: self._before[inner] for inner in self._outdated()})
        copied = {inner: versions for inner, versions in self._before.items() if inner in self._found}
        folders = set()
        for inner, found in self._found.items():
            if inner and os.path.dirname(inner) not in folders:
                continue
            if stat.S_ISDIR(found.st_mode):
                if _make_folder(_join(self._target, inner)):
                    folders.add(inner)
            elif inner in self._due and (version := self._copy(inner, found)):
                copied[inner] = (version_of(found), version)
        replace_text(_list_file(self._tree, self.path), json.dumps(copied), durable=False)

    def _walk(self, inner: str, found: os.stat_result) -> Iterator[tuple[str, os.stat_result]]:
        """Each folder before what it holds. Sockets and pipes are left out."""
        if stat.S_ISREG(found.st_mode) or stat.S_ISLNK(found.st_mode):
            if self._is_named or not may_be_private(self.source, inner, self.kind):
                yield inner, found
        elif stat.S_ISDIR(found.st_mode):
            yield inner, found
            for name, below in entries_of(_join(self.source, inner)):
                path = f"{inner}/{name}" if inner else name
                if not is_left_out(self.source, path, self.kind):
                    yield from self._walk(path, below)

    def _is_due(self, inner: str, found: os.stat_result) -> bool:
        if stat.S_ISDIR(found.st_mode):
            return False
        return inner not in self._before or self._before[inner][0] != version_of(found)

    def _outdated(self) -> Iterator[str]:
        for inner in self._before:
            if inner in self._due or inner not in self._found or stat.S_ISDIR(self._found[inner].st_mode):
                yield inner

    def _copy(self, inner: str, found: os.stat_result) -> str | None:
        """Returns the copy's version, or None if the place is taken or the original cannot be read."""
        source, target = _join(self.source, inner), _join(self._target, inner)
        if not self._is_new and os.path.lexists(target):
            there = os.lstat(target)
            # One that has the original's time was made by a run that was killed.
            return version_of(there) if there.st_mtime_ns == found.st_mtime_ns else None
        if stat.S_ISREG(found.st_mode) and not os.access(source, os.R_OK):
            return None
        try:
            if stat.S_ISLNK(found.st_mode):
                os.symlink(self._relocation.link(source, target), self._draft)
            else:
                self._write_draft(source, found)
        except FileNotFoundError:  # An installer is at work in the checkout.
            _unlink(self._draft)
            return None
        # Output from the future would look newer than any edit.
        modified = min(found.st_mtime_ns, time.time_ns())
        os.utime(self._draft, ns=(modified, modified), follow_symlinks=False)
        os.rename(self._draft, target)
        return version_of(os.lstat(target))

    def _write_draft(self, source: str, found: os.stat_result) -> None:
        text = b""
        in_packages = self.kind not in ("build", "configured")
        if found.st_size <= _LONGEST_TEXT and self._relocation.concerns(source, in_packages=in_packages):
            text = _text_of(source)
        moved = self._relocation.text(text)
        # A clone of a small file saves nothing.
        is_worth_cloning = self._may_clone and moved == text and not 0 < len(text) < _SNIFFED_BYTES
        if not (is_worth_cloning and _clone(source, self._draft)):
            if text:
                with open(self._draft, "wb") as draft:
                    draft.write(moved)
            else:
                shutil.copyfile(source, self._draft)
        os.chmod(self._draft, stat.S_IMODE(found.st_mode))


def source_of(checkout: Path, path: str, kind: Kind) -> Path:
    """Dependencies that the checkout only links to are copied too, so that no task installs into them."""
    return (checkout / path).resolve() if kind == "dependencies" else checkout / path


def entries_of(folder: str | Path) -> list[tuple[str, os.stat_result]]:
    """The name and status of each entry, without those that vanish meanwhile or may not be read."""
    entries = []
    with suppress(FileNotFoundError, NotADirectoryError, PermissionError), os.scandir(folder) as listing:
        for entry in listing:
            with suppress(FileNotFoundError):
                entries.append((entry.name, entry.stat(follow_symlinks=False)))
    return entries


def version_of(found: os.stat_result) -> str:
    return f"{found.st_ino} {found.st_size} {found.st_mtime_ns}"


def copied_files(tree: Path, path: str) -> Copied:
    try:
        files: Copied = json.loads(_list_file(tree, path).read_bytes())
    except (FileNotFoundError, ValueError):
        return {}
    return files


def remove_copies(target: Path, copied: Copied) -> None:
    """Removes those files that are still as they were copied, and the folders that this empties."""
    for inner, (_, version) in copied.items():
        file = Path(_join(target, inner))
        if not os.path.lexists(file) or version_of(file.lstat()) != version:
            continue
        file.unlink()
        with suppress(OSError):
            while file != target:
                file = file.parent
                file.rmdir()


def _make_folder(folder: str) -> bool:
    """False if a file or a link is in the way. Writing through a link of the tree could reach anything."""
    try:
        os.mkdir(folder)
    except FileExistsError:
        return stat.S_ISDIR(os.lstat(folder).st_mode)
    return True


def _list_file(tree: Path, path: str) -> Path:
    git_dir = linked_git_dir(tree)
    assert git_dir
    return git_dir / "rolemux" / "borrowed" / f"{hashlib.sha256(os.fsencode(path)).hexdigest()[:16]}.json"


def _join(top: Path, inner: str) -> str:
    return f"{top}/{inner}" if inner else str(top)


def _unlink(file: str) -> None:
    with suppress(FileNotFoundError):
        os.unlink(file)


def _text_of(file: str) -> bytes:
    """Nothing for a binary file."""
    with open(file, "rb", buffering=0) as stream:
        text = stream.read(_SNIFFED_BYTES)
        if b"\0" not in text:
            text += stream.read()
    return b"" if b"\0" in text else text


def _clone(source: str, target: str) -> bool:
    """Copies by reflink, which shares the blocks until one side changes. False if the disk cannot."""
    if sys.platform == "darwin":
        import ctypes

        return bool(ctypes.CDLL(None).clonefile(os.fsencode(source), os.fsencode(target), 0) == 0)
    with open(source, "rb", buffering=0) as old, open(target, "wb", buffering=0) as new:
        try:
            fcntl.ioctl(new, _FICLONE, old.fileno())
        except OSError:
            pass
        else:
            return True
    os.unlink(target)  # Some disks flush a file that is emptied and written again.
    return False
