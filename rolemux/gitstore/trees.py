"""Git trees as flat maps from path to entry."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple

import pygit2
from pygit2.enums import ObjectType

from rolemux.gitstore.repository import Repository, looking_again
from rolemux.tasks import limits

FILE, EXECUTABLE, SYMLINK, SUBMODULE, FOLDER = 0o100644, 0o100755, 0o120000, 0o160000, 0o40000
EMPTY_TREE = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"
EMPTY_BLOB = "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391"
WRITE_ATTEMPTS = 5


class Entry(NamedTuple):
    mode: int
    id: str


Files = Mapping[str, Entry]
# Some paths, each with its file or with None where there is none.
Versions = Mapping[str, Entry | None]


def write_object(repo: Repository, kind: ObjectType, data: bytes) -> str:
    """Stores an object and returns its id. It tries again, since `git gc` removes empty object folders."""
    for _ in range(WRITE_ATTEMPTS - 1):
        with suppress(OSError, pygit2.GitError):
            return str(repo.lib.odb.write(kind, data))
    return str(repo.lib.odb.write(kind, data))


def write_blob(repo: Repository, data: bytes) -> Entry:
    return Entry(FILE, write_object(repo, ObjectType.BLOB, data))


def read_blob(repo: Repository, blob_id: str) -> bytes:
    return repo.lib[blob_id].read_raw()


@looking_again
def size_of_file(repo: Repository, entry: Entry | None) -> int:
    """A file's size in bytes, without reading it."""
    if entry is None or entry.mode == SUBMODULE:
        return 0
    return repo.lib.odb.read_header(entry.id)[1]


def is_too_large_to_diff(repo: Repository, *entries: Entry | None) -> bool:
    return any(size_of_file(repo, entry) > limits.DIFFED_FILE_BYTES for entry in entries)


def write_tree(repo: Repository, files: Files) -> Entry:
    """Stores these files as a tree, byte by byte, since pygit2's builder refuses names that are not UTF-8."""
    here: dict[str, Entry] = {}
    folders: dict[str, dict[str, Entry]] = {}
    for path, entry in files.items():
        name, _, rest = path.partition("/")
        if rest:
            folders.setdefault(name, {})[rest] = entry
        else:
            here[name] = entry
    for name, inner in folders.items():
        here[name] = write_tree(repo, inner)
    in_git_order = sorted(here, key=lambda name: os.fsencode(name + "/" * (here[name].mode == FOLDER)))
    data = b"".join(
        b"%o %s\0%s" % (here[name].mode, os.fsencode(name), bytes.fromhex(here[name].id))
        for name in in_git_order
    )
    return Entry(FOLDER, write_object(repo, ObjectType.TREE, data))


def edit_tree(repo: Repository, tree_id: str, files: Versions) -> str:
    """Returns that tree with `files` put in or removed. Only the folders that change are written.

    A file replaces a folder of its name, and the other way round.
    """
    if not files:
        return tree_id
    here = children(repo, tree_id)
    below: dict[str, dict[str, Entry | None]] = {}
    for path, entry in files.items():
        name, _, rest = path.partition("/")
        if rest:
            below.setdefault(name, {})[rest] = entry
        elif entry is None and _split(here.get(name))[0]:
            del here[name]
    for name, inner in below.items():
        file, folder = _split(here.get(name))
        edited = edit_tree(repo, folder, inner)
        if edited != EMPTY_TREE:
            here[name] = Entry(FOLDER, edited)
        elif file is None:
            here.pop(name, None)
    for path, entry in files.items():
        if entry and "/" not in path:
            here[path] = entry
    return write_tree(repo, here).id


def tree_of(repo: Repository, commit_id: str | None) -> str:
    """The tree of a commit. Before a repository's first commit, that is the empty tree."""
    return repo.tree_id(commit_id) if commit_id else EMPTY_TREE


def has_tree(repo: Repository, tree_id: str) -> bool:
    return repo.lib.odb.exists(tree_id)


def versions_in(repo: Repository, tree_id: str, paths: Iterable[str]) -> dict[str, Entry | None]:
    reader = TreeReader(repo)
    return {path: reader.file(tree_id, path) for path in paths}


@looking_again
def children(repo: Repository, tree_id: str) -> dict[str, Entry]:
    if tree_id == EMPTY_TREE:
        return {}
    tree = repo.lib[tree_id].peel(pygit2.Tree)
    return {os.fsdecode(each.raw_name or b""): Entry(int(each.filemode), str(each.id)) for each in tree}


def read_tree(repo: Repository, tree_id: str) -> dict[str, Entry]:
    return {path: entry for path, _, entry in differences(repo, EMPTY_TREE, tree_id) if entry}


def differences(
    repo: Repository, old_id: str, new_id: str, prefix: str = ""
) -> Iterator[tuple[str, Entry | None, Entry | None]]:
    """Each file that differs, with its old and new entry. Only the folders that differ are read."""
    if old_id == new_id:
        return
    olds, news = children(repo, old_id), children(repo, new_id)
    for name in sorted(olds.keys() | news.keys()):
        old_file, old_folder = _split(olds.get(name))
        new_file, new_folder = _split(news.get(name))
        if old_file != new_file:
            yield prefix + name, old_file, new_file
        yield from differences(repo, old_folder, new_folder, f"{prefix}{name}/")


def _split(entry: Entry | None) -> tuple[Entry | None, str]:
    """An entry as a file and a folder's tree, at most one of which is there."""
    if entry and entry.mode == FOLDER:
        return None, entry.id
    return entry, EMPTY_TREE


class TreeReader:
    """Looks up files, reading each folder once."""

    def __init__(self, repo: Repository) -> None:
        self._repo = repo
        self._folders: dict[str, dict[str, Entry]] = {}

    def file(self, tree_id: str, path: str) -> Entry | None:
        found = None
        for name in path.split("/"):
            if tree_id not in self._folders:
                self._folders[tree_id] = children(self._repo, tree_id)
            found, tree_id = _split(self._folders[tree_id].get(name))
        return found
