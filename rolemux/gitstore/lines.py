"""The lines of a stored file: its edits, what a change adds and removes, and its conflict markers."""

import re
import tempfile
from collections import Counter
from collections.abc import Iterable, Mapping
from io import BytesIO
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import pygit2

from rolemux.gitstore.changes import Change, fetch_missing
from rolemux.gitstore.git import run_git
from rolemux.gitstore.repository import Repository
from rolemux.gitstore.trees import EXECUTABLE, FILE, SUBMODULE, Entry, read_blob, write_blob

Lines = Counter[bytes]
_MARKER = re.compile(rb"^(?:[<|>]{7}(?: .*)?|={7})\r?$", re.MULTILINE)
_OWN_MARKERS = (b"<<<<<<< base", b">>>>>>> task")


class Edit(NamedTuple):
    """The lines from `start` up to `end` give way to `lines`."""

    start: int
    end: int
    lines: list[bytes]


def are_plain(*entries: Entry) -> bool:
    return all(entry.mode in (FILE, EXECUTABLE) for entry in entries)


def edits_between(old: bytes, new: bytes) -> list[Edit]:
    edits = []
    for hunk in pygit2.Patch.create_from(old, new, context_lines=0).hunks:
        start = hunk.old_start - bool(hunk.old_lines)
        added = [line.raw_content for line in hunk.lines if line.origin == "+"]
        edits.append(Edit(start, start + hunk.old_lines, added))
    return edits


def lines_of(repo: Repository, entry: Entry | None) -> Lines:
    if entry is None:
        return Counter()
    if entry.mode == SUBMODULE:
        return Counter([entry.id.encode()])
    fetch_missing(repo, [entry])
    return Counter(read_blob(repo, entry.id).splitlines())


def added_and_removed(
    repo: Repository, versions: Iterable[tuple[Entry | None, Entry | None]]
) -> tuple[Lines, Lines]:
    """The lines that come and go. Unlike a diff's, they do not depend on how the two sides are aligned."""
    old, new = Counter[bytes](), Counter[bytes]()
    for before, after in versions:
        old += lines_of(repo, before)
        new += lines_of(repo, after)
    return new - old, old - new


def join_neighbours(repo: Repository, base: Entry, ours: Entry, theirs: Entry) -> Entry | None:
    """Makes both sides' edits to a file, if they only touch and do not overlap. git calls that a conflict.

    A person often starts a function and has the model write the next line, and their line must still be
    kept out of the commit.
    """
    texts = [_text(repo, each) for each in (base, ours, theirs)]
    if not are_plain(base, ours, theirs) or any(b"\0" in text for text in texts):
        return None
    our_edits, their_edits = edits_between(texts[0], texts[1]), edits_between(texts[0], texts[2])
    only_ours = [edit for edit in our_edits if edit not in their_edits]
    their_edits = [edit for edit in their_edits if edit not in our_edits]
    if _repeats(their_edits, our_edits) or _repeats(only_ours, their_edits):
        return None
    edits = sorted(our_edits + their_edits)
    if any(one.end > other.start or one[:2] == other[:2] for one, other in pairwise(edits)):
        return None
    lines = BytesIO(texts[0]).readlines()
    for edit in reversed(edits):
        lines[edit.start : edit.end] = edit.lines
    if not all(line.endswith(b"\n") for line in lines[:-1]):
        return None
    return Entry(_merged_mode(base, ours, theirs), write_blob(repo, b"".join(lines)).id)


def _repeats(edits: list[Edit], others: list[Edit]) -> bool:
    """Whether one of `edits` writes only lines that `others` write too, which a join would hold twice."""
    written = set()
    for edit in others:
        written.update(edit.lines)
    return any(edit.lines and written.issuperset(edit.lines) for edit in edits)


def with_markers(
    repo: Repository, original: Entry | None, base: Entry | None, task: Entry | None
) -> Entry | None:
    """A file with git's conflict markers, or the task's version where there are no two texts to merge."""
    if not (base and task and are_plain(base, task)):
        return task
    sides = {"base": base, "original": original, "task": task}
    with tempfile.TemporaryDirectory(prefix="rolemux-") as folder:
        for name, entry in sides.items():
            Path(folder, name).write_bytes(_text(repo, entry))
        labels = ("-L", "base", "-L", "original", "-L", "task")
        files = [f"{folder}/{name}" for name in sides]
        done = run_git(repo.root, "merge-file", "--stdout", "--diff3", *labels, *files)
    if not done.stdout:
        return task
    return Entry(_merged_mode(original or base, base, task), write_blob(repo, done.stdout).id)


def count_markers(repo: Repository, entry: Entry | None) -> int:
    return len(_MARKER.findall(_text(repo, entry)))


def unresolved(repo: Repository, change: Change, conflicts: Mapping[str, int]) -> list[str]:
    """The files that still have conflict markers, also one that they were moved or copied to.

    `conflicts` says how many lines of each conflicted file looked like markers before.
    """
    if not conflicts:
        return []
    paths = []
    for path, (before, after) in change.items():
        old, new = _text(repo, before), _text(repo, after)
        has_more = path in conflicts and count_markers(repo, after) > conflicts[path]
        if has_more or any(new.count(marker) > old.count(marker) for marker in _OWN_MARKERS):
            paths.append(path)
    return paths


def _merged_mode(base: Entry, ours: Entry, theirs: Entry) -> int:
    return ours.mode if theirs.mode == base.mode else theirs.mode


def _text(repo: Repository, entry: Entry | None) -> bytes:
    if entry is None or not are_plain(entry):
        return b""
    return read_blob(repo, entry.id)
