"""A change as a patch: carried onto other versions of its files."""

import tempfile
from collections.abc import Mapping
from io import BytesIO
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import pygit2

from rolemux.gitstore.changes import Change, fetch_missing, write_snapshot
from rolemux.gitstore.diffs import file_diffs
from rolemux.gitstore.git import run_git
from rolemux.gitstore.repository import Repository
from rolemux.gitstore.trees import EXECUTABLE, FILE, Entry, read_blob, write_blob

Versions = Mapping[str, Entry | None]


class Patched(NamedTuple):
    files: dict[str, Entry | None]
    conflicts: list[str]


class Edit(NamedTuple):
    start: int
    end: int
    lines: list[bytes]


def renames(repo: Repository, change: Change) -> dict[str, str]:
    """The old path of each file that moved, by its new one."""
    moved = {path: sides for path, sides in change.items() if None in sides}
    if len({before is None for before, _ in moved.values()}) < 2:
        return {}
    diffs = file_diffs(repo, write_snapshot(repo, moved))
    return {diff.path: diff.old_path for diff in diffs if diff.status == "R"}


def patched(repo: Repository, change: Change, onto: Versions, *, adjoining: bool = False) -> Patched:
    """What the changed paths hold once `change` is applied to the versions in `onto`.

    To git, edits on neighbouring lines conflict. With `adjoining`, only those that overlap do.
    """
    files = {path: after for path, (_, after) in change.items()}
    merges = {path: (before, onto[path], after) for path, (before, after) in change.items()}
    merges = {path: sides for path, sides in merges.items() if sides[1] not in (sides[0], sides[2])}
    for new, old in renames(repo, change).items() if merges else ():
        if old in merges and onto[new] is None:
            del merges[old]
            merges[new] = (change[old][0], onto[old], change[new][1])
    merged = {path: _merged(repo, *sides, adjoining) for path, sides in merges.items()}
    clean = {path: entry for path, entry in merged.items() if entry}
    return Patched(files | clean, sorted(merged.keys() - clean.keys()))


def _merged(
    repo: Repository, base: Entry | None, ours: Entry | None, theirs: Entry | None, adjoining: bool
) -> Entry | None:
    """None is a conflict."""
    if not (base and ours and theirs and are_plain(base, ours, theirs)):
        return None
    mode = ours.mode if theirs.mode == base.mode else theirs.mode
    if base.id in (ours.id, theirs.id) or ours.id == theirs.id:
        return Entry(mode, theirs.id if ours.id == base.id else ours.id)
    fetch_missing(repo, [base, ours, theirs])
    with tempfile.TemporaryDirectory(prefix="rolemux-") as folder:
        sides = {f"{folder}/ours": ours, f"{folder}/base": base, f"{folder}/theirs": theirs}
        for name, entry in sides.items():
            Path(name).write_bytes(read_blob(repo, entry.id))
        done = run_git(repo.root, "merge-file", "--stdout", *sides)
    text = None if done.returncode else done.stdout
    if text is None and adjoining:
        text = _interleaved(*(read_blob(repo, each.id) for each in (base, ours, theirs)))
    return None if text is None else Entry(mode, write_blob(repo, text).id)


def _interleaved(base: bytes, ours: bytes, theirs: bytes) -> bytes | None:
    if any(b"\0" in text for text in (base, ours, theirs)):
        return None
    our_edits, their_edits = edits_between(base, ours), edits_between(base, theirs)
    our_lines = {line for edit in our_edits for line in edit.lines}
    # Ours may hold such an insertion already, and would get it twice.
    if any(edit.start == edit.end and our_lines.issuperset(edit.lines) for edit in their_edits):
        return None
    edits = sorted(our_edits + their_edits)
    if any(one.end > other.start or one[:2] == other[:2] for one, other in pairwise(edits)):
        return None
    lines = BytesIO(base).readlines()
    for edit in reversed(edits):
        lines[edit.start : edit.end] = edit.lines
    return b"".join(lines) if all(line.endswith(b"\n") for line in lines[:-1]) else None


def edits_between(old: bytes, new: bytes) -> list[Edit]:
    edits = []
    for hunk in pygit2.Patch.create_from(old, new, context_lines=0).hunks:
        start = hunk.old_start - bool(hunk.old_lines)
        added = [line.raw_content for line in hunk.lines if line.origin == "+"]
        edits.append(Edit(start, start + hunk.old_lines, added))
    return edits


def are_plain(*entries: Entry) -> bool:
    return all(entry.mode in (FILE, EXECUTABLE) for entry in entries)
