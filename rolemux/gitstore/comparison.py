"""Two versions of one file, reduced to digests: what changed, and where."""

import hashlib
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from io import BytesIO

import pygit2

from rolemux.errors import RoleMuxError
from rolemux.gitstore.changes import fetch_missing
from rolemux.gitstore.git import run_git
from rolemux.gitstore.lines import Edit, are_plain, edits_between
from rolemux.gitstore.repository import Repository
from rolemux.gitstore.trees import SUBMODULE, Entry, is_too_large_to_diff, read_blob

_MOST_PLACES = 1000


class Comparison:
    """One file before and after a change. A large file is not read, unless `however_large`."""

    def __init__(
        self, repo: Repository, before: Entry | None, after: Entry | None, *, however_large: bool = False
    ) -> None:
        self._repo, self.before, self.after = repo, before, after
        present = [entry for entry in (before, after) if entry]
        fetch_missing(repo, present)
        self._is_unread = not however_large and is_too_large_to_diff(repo, before, after)
        self._old = self._new = b""
        if not self._is_unread:
            self._old, self._new = self._content(before), self._content(after)
        is_binary = any(b"\0" in text[:8000] for text in (self._old, self._new))
        self._is_text = are_plain(*present) and not (is_binary or self._is_unread)

    @property
    def sha256(self) -> str:
        """The digest of the content afterwards. A removed file has none, and a submodule its commit id."""
        if not self._is_unread:
            return hashlib.sha256(self._new).hexdigest()
        if self.after is None or self.after.mode == SUBMODULE:
            return hashlib.sha256(self._content(self.after)).hexdigest()
        digest = hashlib.sha256()
        # In small windows, or git would map a whole pack into memory.
        windows = ("-c", "core.packedGitWindowSize=8m", "-c", "core.packedGitLimit=32m")
        reading = (*windows, "--no-replace-objects", "cat-file", "blob", self.after.id)
        if run_git(self._repo.root, *reading, sink=digest.update).returncode:
            raise RoleMuxError("BAD_STATE", f"git cannot read the file {self.after.id}. Run `git fsck`.")
        return digest.hexdigest()

    @property
    def patch(self) -> str:
        """The digest of the removed lines, the added lines and the change of mode, wherever the lines are."""
        modes = [entry.mode if entry else 0 for entry in (self.before, self.after)]
        digest = hashlib.sha256(b"" if modes[0] == modes[1] else b"mode %o %o\n" % tuple(modes))
        if not self._is_text:
            digest.update(
                " ".join(entry.id if entry else "0" for entry in (self.before, self.after)).encode()
            )
            return digest.hexdigest()
        for edit in self._edits:
            digest.update(_framed(b"-", self._lines[edit.start : edit.end]))
        for edit in self._edits:
            digest.update(_framed(b"+", edit.lines))
        return digest.hexdigest()

    @cached_property
    def places(self) -> tuple[str, ...]:
        """For each run of changed lines, a digest of it, the line on each side, and the blocks around it."""
        if not (self.before and self.after):
            return ()
        lines, places = self._lines, []
        for edit, headings in zip(self._edits, _headings(lines, self._edits), strict=True):
            parts = {
                b"@": headings,
                b"<": lines[max(edit.start - 1, 0) : edit.start],
                b"-": lines[edit.start : edit.end],
                b"+": edit.lines,
                b">": lines[edit.end : edit.end + 1],
            }
            places.append(hashlib.sha256(b"".join(_framed(*part) for part in parts.items())).hexdigest())
        if len(places) > _MOST_PLACES:
            return (hashlib.sha256("".join(places).encode()).hexdigest(),)
        return tuple(places)

    def lines_gained_and_lost(self) -> tuple[set[bytes], set[bytes]]:
        """The lines that the file has only afterwards, and those that it has only before."""
        old, new = set(self._old.splitlines()), set(self._new.splitlines())
        return new - old, old - new

    def carried_back(self, base_blob: str, only: Sequence[int] | None = None) -> bytes | None:
        """An earlier version with these edits made to it, or with `only` some of them.

        None if this clone lacks that version, or the edited lines are not in it.
        """
        base = self._repo.lib.get(base_blob) if re.fullmatch("[0-9a-f]{40}", base_blob) else None
        if not (self.before and self.after and self._is_text and isinstance(base, pygit2.Blob)):
            return None
        text = base.read_raw()
        wanted = self._edits if only is None else [self._edits[number] for number in sorted(only)]
        moved = _moved_back(wanted, edits_between(text, self._old))
        if moved is None:
            return None
        lines = BytesIO(text).readlines()
        for edit in reversed(moved):
            lines[edit.start : edit.end] = edit.lines
        return b"".join(lines)

    @cached_property
    def _lines(self) -> list[bytes]:
        return BytesIO(self._old).readlines()

    @cached_property
    def _edits(self) -> list[Edit]:
        return edits_between(self._old, self._new) if self._is_text else []

    def _content(self, entry: Entry | None) -> bytes:
        if entry is None:
            return b""
        return entry.id.encode() if entry.mode == SUBMODULE else read_blob(self._repo, entry.id)


def _framed(sign: bytes, lines: Iterable[bytes]) -> bytes:
    """The lines, each with its length, so that one without a final newline cannot run into the next."""
    return b"".join(b"%s%d:%s" % (sign, len(line), line) for line in lines)


def _indent(line: bytes) -> int:
    return len(line) - len(line.lstrip())


def _headings(lines: Sequence[bytes], edits: Iterable[Edit]) -> Iterator[list[bytes]]:
    """For each edit, the less indented lines above it that open its blocks, such as a class and a method."""
    opened: list[bytes] = []
    read = 0
    for edit in edits:
        for line in lines[read : edit.start]:
            # A blank line, or one that starts with a bracket, names no block.
            if line.lstrip()[:1] not in b"{})]":
                opened = [*(each for each in opened if _indent(each) < _indent(line)), line]
        read = edit.start
        changed = (*lines[edit.start : edit.end], *edit.lines)
        depth = min((_indent(line) for line in changed if line.strip()), default=0)
        yield [line for line in opened if _indent(line) < depth]


def _moved_back(edits: Iterable[Edit], since: Sequence[Edit]) -> list[Edit] | None:
    """`edits` of a later version, as edits of the one from which `since` made it."""
    moved, passed, shift = [], 0, 0
    for edit in edits:
        while passed < len(since):
            other = since[passed]
            start = other.start + shift
            end = start + len(other.lines)
            if start == end == edit.start == edit.end or (end > edit.start and start < edit.end):
                return None
            if end > edit.start:
                break
            passed, shift = passed + 1, end - other.end
        moved.append(Edit(edit.start - shift, edit.end - shift, edit.lines))
    return moved
