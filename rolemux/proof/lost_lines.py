"""Finds the approved lines that a range's merges have undone.

Even git's own merge can do that. If both sides add a line and one of them removes it again, the merge has it.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import NamedTuple

from rolemux.gitstore.changes import Change
from rolemux.gitstore.commits import Renames
from rolemux.gitstore.comparison import Comparison
from rolemux.gitstore.repository import Repository
from rolemux.gitstore.trees import TreeReader, is_too_large_to_diff


class _FileChange(NamedTuple):
    """The lines that a commit gave to a file and took from it, but for those that it moved to another."""

    commit: str
    path: str
    is_removal: bool
    gained: set[bytes]
    lost: set[bytes]


class LineHistory:
    """In which commits of a range each line came and went. `is_behind` tells an ancestor."""

    def __init__(self, repo: Repository, tip: str, is_behind: Callable[[str, str], bool]) -> None:
        self._repo, self._tip, self._is_behind = repo, tip, is_behind
        self._reader, self._renames = TreeReader(repo), Renames(repo, tip)
        self._lines_now = cache(self._read_lines)
        self._changes: list[_FileChange] = []
        self._gained_in: dict[bytes, set[str]] = defaultdict(set)
        self._lost_in: dict[bytes, set[str]] = defaultdict(set)
        self._moved_in: dict[bytes, set[str]] = defaultdict(set)
        self._moved_to: dict[bytes, set[str]] = defaultdict(set)

    def add(self, commit: str, change: Change) -> None:
        files = {
            path: Comparison(self._repo, *sides).lines_gained_and_lost() for path, sides in change.items()
        }
        all_gained, all_lost = set(), set()
        for gained, lost in files.values():
            all_gained |= gained
            all_lost |= lost
        moved = all_gained & all_lost
        for line in all_gained - moved:
            self._gained_in[line].add(commit)
        for line in all_lost - moved:
            self._lost_in[line].add(commit)
        for path, (gained, lost) in files.items():
            for line in gained & moved:
                self._moved_in[line].add(commit)
                self._moved_to[line].add(path)
            is_removal = change[path][1] is None
            self._changes.append(_FileChange(commit, path, is_removal, gained - moved, lost - moved))

    def undone(self) -> Iterator[tuple[str, str]]:
        """Each commit and path whose change the tip lacks, though no later commit took it back."""
        for change in self._changes:
            now = self._lines_now(self._renames.name_now(change.path))
            if now is None:
                continue
            is_gone = any(self._is_gone(line, change.commit) for line in change.gained - now)
            if is_gone or any(self._is_back(line, change) for line in change.lost & now):
                yield change.commit, change.path

    def _is_gone(self, line: bytes, commit: str) -> bool:
        """Whether nothing explains why the file to which `commit` gave this line lacks it now."""
        for path in self._moved_to[line]:
            if line in (self._lines_now(self._renames.name_now(path)) or ()):
                return False
        return not self._is_any_later(commit, self._lost_in[line])

    def _is_back(self, line: bytes, change: _FileChange) -> bool:
        """Whether nothing explains why the file from which `change` took this line has it now.

        If the range only ever removed the line from a file that stays, then another side has added it anew.
        """
        added_in = self._gained_in[line]
        if not (change.is_removal or any(self._is_behind(other, change.commit) for other in added_in)):
            return False
        return not self._is_any_later(change.commit, added_in | self._moved_in[line])

    def _is_any_later(self, commit: str, others: Iterable[str]) -> bool:
        return any(other != commit and self._is_behind(commit, other) for other in others)

    def _read_lines(self, path: str) -> set[bytes] | None:
        """The lines of a file at the tip, or None if it is too large to compare."""
        entry = self._reader.file(self._tip, path)
        comparison = Comparison(self._repo, None, entry)
        if is_too_large_to_diff(self._repo, entry):
            return None
        return comparison.lines_gained_and_lost()[0]
