"""Diffs from libgit2, and the few things that only git can say about them."""

import os
import re
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from typing import NamedTuple

import pygit2
from pygit2.enums import DiffFind, DiffOption

from rolemux.gitstore.changes import Change, write_snapshot
from rolemux.gitstore.git import run_git
from rolemux.gitstore.repository import Repository, looking_again
from rolemux.gitstore.trees import EMPTY_TREE, SUBMODULE
from rolemux.tasks import limits
from rolemux.tasks.scope import Scope
from rolemux.tasks.task import Snapshot
from rolemux.text import marked, printable

# Control characters but tab and newline, spaces without width or break, and marks of direction or byte order.
_INVISIBLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\xa0\xad\u200b\u200e\u200f\u202a-\u202e\u2060-\u2069\ufeff]")
_CONTROL = re.compile("[\x00-\x08\x0e-\x1f]")


class FileDiff(NamedTuple):
    path: str
    old_path: str
    status: str
    """git's letter: A, D, M, R or T."""
    binary: bool
    size: int
    """Of the file as it is now, or as it was if it is gone."""
    added: int
    removed: int
    patch: bytes
    is_readable: bool = False
    """git calls it binary, but it is text, such as UTF-16, and the patch has its lines."""

    @property
    def text(self) -> str:
        """The patch, with a mark for each byte that a reader could not otherwise see changing."""
        text = _INVISIBLE.sub(_marks, marked(self.patch))
        hunks = text.partition("\n@@ ")[2]
        # Where every line ends in CRLF, its marks would only be noise.
        is_all_crlf = not re.search(r"\n[-+ ].*(?<!⟦0D⟧)\n", hunks)
        return text.replace("⟦0D⟧\n", "\r\n") if is_all_crlf else text


def _marks(found: re.Match[str]) -> str:
    return "".join(f"⟦{byte:02X}⟧" for byte in found[0].encode())


@looking_again
def file_diffs(repo: Repository, snapshot: Snapshot, *, with_binaries: bool = False) -> list[FileDiff]:
    # A handle with objects only reads no index, which may be sparse or split, and no attributes,
    # where `-diff` would hide source code from a reviewer.
    objects = pygit2.Repository()
    objects.set_odb(repo.objects())
    if snapshot == Snapshot(EMPTY_TREE, EMPTY_TREE):
        return []
    before, after = (objects[tree].peel(pygit2.Tree) for tree in (snapshot.before, snapshot.after))
    diff = before.diff_to_tree(after, DiffOption.SHOW_BINARY if with_binaries else DiffOption.NORMAL)
    # To weigh how similar two files are, libgit2 reads both whole.
    is_costly = any(each.status_char() in "AD" and _is_large(objects, each) for each in diff.deltas)
    diff.find_similar(DiffFind.FIND_RENAMES | (DiffFind.FIND_EXACT_MATCH_ONLY if is_costly else 0))
    diffs = []
    for number, delta in enumerate(diff.deltas):
        if not with_binaries and _is_large(objects, delta):
            diffs.append(_unread(objects, delta))
        elif patch := diff[number]:
            diffs.append(_file_diff(objects, patch, with_binaries))
    return diffs


def _size(objects: pygit2.Repository, side: pygit2.DiffFile) -> int:
    return objects.odb.read_header(side.id)[1] if side.mode not in (0, SUBMODULE) else 0


def _is_large(objects: pygit2.Repository, delta: pygit2.DiffDelta) -> bool:
    return max(_size(objects, delta.old_file), _size(objects, delta.new_file)) > limits.DIFFED_FILE_BYTES


def _unread(objects: pygit2.Repository, delta: pygit2.DiffDelta) -> FileDiff:
    """The diff of a file that is too large to read. It counts as binary, as in git."""
    old, new = os.fsdecode(delta.old_file.raw_path), os.fsdecode(delta.new_file.raw_path)
    size = _size(objects, delta.old_file if delta.status_char() == "D" else delta.new_file)
    a, b = (printable(path).replace("\n", "\\n") for path in (old, new))
    patch = f"diff --git a/{a} b/{b}\nFiles a/{a} and b/{b} differ, and are too large to show\n"
    return FileDiff(new, old, delta.status_char(), True, size, 0, 0, patch.encode())


def _file_diff(objects: pygit2.Repository, patch: pygit2.Patch, with_binaries: bool) -> FileDiff:
    delta = patch.delta
    side = delta.old_file if delta.status_char() == "D" else delta.new_file
    _, added, removed = patch.line_stats
    hunks = _hunks_as_text(objects, delta) if delta.is_binary and not with_binaries else b""
    return FileDiff(
        path=os.fsdecode(delta.new_file.raw_path),
        old_path=os.fsdecode(delta.old_file.raw_path),
        status=delta.status_char(),
        binary=bool(delta.is_binary),
        size=_size(objects, side),
        added=added,
        removed=removed,
        patch=patch.data + hunks,
        is_readable=bool(hunks),
    )


def _hunks_as_text(objects: pygit2.Repository, delta: pygit2.DiffDelta) -> bytes:
    """Or one NUL in a comment would keep a source file from its review."""
    sides = [_content(objects, side) for side in (delta.old_file, delta.new_file)]
    old, new = map(_as_utf8, sides)
    if old is None or new is None or old == new:
        return b""
    before, after = map(_encoding, sides)
    encodings = after if before == after or not old else f"{before} before, {after} after"
    patch = pygit2.Patch.create_from(old, new, flag=DiffOption.FORCE_TEXT).data
    return f"Read as text ({encodings}):".encode() + patch[patch.index(b"\n@@ ") :]


def _content(objects: pygit2.Repository, side: pygit2.DiffFile) -> bytes:
    return objects.odb.read(side.id)[1] if side.mode not in (0, SUBMODULE) else b""


def _encoding(data: bytes) -> str:
    return "UTF-16" if data.startswith((BOM_UTF16_LE, BOM_UTF16_BE)) else "UTF-8"


def _as_utf8(data: bytes) -> bytes | None:
    """None for what is no text."""
    try:
        text = data.decode(_encoding(data))
    except UnicodeDecodeError:
        return None
    return text.encode() if len(_CONTROL.findall(text)) * 20 <= len(text) else None


def commits_over(repo: Repository, since: str | None, scope: Scope, head: str | None) -> list[str]:
    """Short id and subject of each commit after `since` and up to `head` that touches the scope."""
    if head is None or head == since:
        return []
    pathspecs = [f":(literal){root}" for root in scope.roots] if "" not in scope.roots else []
    walk = ("log", "--no-show-signature", "--format=%x01%h %s", "--name-only", "--no-renames", "-z")
    done = run_git(repo.root, *walk, f"{since}..{head}" if since else head, "--", *pathspecs)
    titles = []
    for commit in os.fsdecode(done.stdout).split("\x01")[1:]:
        title, *paths = commit.split("\0")
        if any(scope.covers(path.lstrip("\n")) for path in paths):
            titles.append(title)
    return titles


def renames(repo: Repository, change: Change) -> dict[str, str]:
    """The old path of each file that moved, by its new one."""
    moved = {path: sides for path, sides in change.items() if None in sides}
    if len({before is None for before, _ in moved.values()}) < 2:
        return {}
    diffs = file_diffs(repo, write_snapshot(repo, moved))
    return {diff.path: diff.old_path for diff in diffs if diff.status == "R"}
