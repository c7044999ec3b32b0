"""Reads a folder as git sees it, without writing to its index.

git does the looking and the hashing, because libgit2 disagrees with it on filters, sparse checkouts and more.
"""

import os
import stat
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import pygit2

from rolemux.config.disk import DRAFT_NAME
from rolemux.errors import EXIT_FAILED, RoleMuxError
from rolemux.gitstore.changes import diff
from rolemux.gitstore.encrypted import keep_encrypted
from rolemux.gitstore.git import NO_HOOKS, git, nul_joined, nul_split, run_git
from rolemux.gitstore.repository import Repository
from rolemux.gitstore.trees import (
    EMPTY_TREE,
    EXECUTABLE,
    FILE,
    SUBMODULE,
    WRITE_ATTEMPTS,
    Entry,
    TreeReader,
    Versions,
    edit_tree,
    tree_of,
)
from rolemux.tasks import limits

SET_ENTRIES = ("update-index", "-z", "--index-info")
_STATUS = (
    *("status", "--porcelain=v2", "-z", "--branch", "--no-ahead-behind", "--no-renames"),
    *("--untracked-files=all", "--ignore-submodules=dirty", "--ignored=no"),
)
_PRIVATE_INDEX = (
    "core.splitIndex=false",
    "core.safecrlf=false",
    NO_HOOKS,
    "core.fsmonitor=false",
)
_DURABLE_OBJECTS = ("core.fsync=loose-object", "core.fsyncMethod=batch")


class Status(NamedTuple):
    """What `git status` says of a folder."""

    head: str | None
    branch: str
    staged: dict[str, Entry | None]
    """The index entries of the files that are as they were staged."""
    edited: dict[str, Entry | None]
    """Those of the files that were edited since, or that are untracked."""
    untracked: set[str]


class Found(NamedTuple):
    """A folder's files at one moment."""

    status: Status
    tree: str
    too_large: list[str]
    """Files that were not read, since they are over a limit. The tree has them as they were before."""


def read_status(repo: Repository, folder: Path) -> Status:
    return repo.seen_once(folder, lambda: _parse_status(nul_split(git(folder, *_STATUS))))


def _parse_status(lines: list[str]) -> Status:
    head, branch = None, ""
    staged: dict[str, Entry | None] = {}
    edited: dict[str, Entry | None] = {}
    untracked = set()
    for line in lines:
        if line.startswith("# branch.oid ") and not line.endswith("(initial)"):
            head = line.split()[-1]
        elif line.startswith("# branch.head "):
            branch = line.split()[-1]
        elif line.startswith("1 "):
            _, state, _, _, mode, _, _, blob, path = line.split(" ", 8)
            entry = Entry(int(mode, 8), blob) if blob.strip("0") else None
            (staged if state[1] == "." else edited)[path] = entry
        elif line.startswith("u "):
            edited[line.split(" ", 10)[-1]] = None
        elif line.startswith("? ") and not DRAFT_NAME.search(line):
            path = line[2:].removesuffix("/")
            edited[path] = None
            untracked.add(path)
    return Status(head, branch, staged, edited, untracked)


def snapshot(
    repo: Repository,
    folder: Path,
    status: Status,
    last: str,
    *,
    start: str,
    skip: Callable[[str], bool] = lambda path: False,
) -> Found:
    """Stores the folder's files as a tree. A path that is skipped stays as the tree `last` has it.

    A file of the tree `start` counts even if git now ignores it, or ignoring it would read as deleting it.
    """
    reader, head = TreeReader(repo), tree_of(repo, status.head)
    files = {path: entry for path, entry in status.staged.items() if not skip(path)}
    to_hash = {path: entry for path, entry in status.edited.items() if not skip(path)}
    for path, (known, committed) in diff(repo, last, head).items():
        if path in status.staged or path in status.edited or skip(path):
            continue
        if known and known.mode == SUBMODULE and committed and not (folder / path / ".git").exists():
            continue  # Only git can move a submodule, so its empty folder says nothing.
        files[path] = committed
        # git overlooks an edit to a file that is marked as unchanged.
        if known and (committed or reader.file(start, path)) and os.path.lexists(folder / path):
            to_hash[path] = committed
    new = [path for path in status.untracked if path in to_hash and not reader.file(last, path)]
    too_large = sorted({*_too_many(new), *oversized(folder, to_hash)})
    for path in too_large:
        del to_hash[path]
        files.pop(path, None)
    for path in [path for path in to_hash if _holds(folder, path, reader.file(last, path))]:
        del to_hash[path]
        files.pop(path, None)
    files.update(repo.seen_once((folder, *to_hash), lambda: hashed_files(repo, folder, to_hash)))
    if (repo.git_dir / "git-crypt").is_dir():
        files = {path: keep_encrypted(repo, reader.file(last, path), new) for path, new in files.items()}
    changed = {path: entry for path, entry in files.items() if entry != reader.file(last, path)}
    return Found(status, edit_tree(repo, last, changed), too_large)


def _too_many(paths: list[str]) -> list[str]:
    """The files of the most crowded folders, as many as have to go for the rest to be within the limit."""
    crowds = Counter(top_folder(path) for path in paths)
    crowded, left = set(), len(paths)
    for folder, size in crowds.most_common():
        if left <= limits.CHANGED_FILES:
            break
        crowded.add(folder)
        left -= size
    return [path for path in paths if top_folder(path) in crowded]


def top_folder(path: str) -> str:
    return "/".join(path.split("/")[:-1][:2]) or "."


def oversized(folder: Path, paths: Iterable[str]) -> list[str]:
    """The files that are too large or too deep. Git LFS stores only a pointer, so its files may be large."""
    large, deep = [], []
    for path in paths:
        if path.count("/") > limits.DEEPEST_PATH:
            deep.append(path)
        elif os.path.lexists(folder / path) and os.lstat(folder / path).st_size > limits.FILE_BYTES:
            large.append(path)
    if not large:
        return deep
    fields = nul_split(git(folder, "check-attr", "-z", "--stdin", "filter", stdin=nul_joined(large)))
    return deep + [path for path, value in zip(fields[::3], fields[2::3], strict=True) if value != "lfs"]


@contextmanager
def private_index(repo: Repository, entries: Versions) -> Iterator[dict[str, str]]:
    """The environment in which git uses an index that holds only `entries`."""
    with tempfile.TemporaryDirectory(prefix="rolemux-") as folder:
        settings = [setting.split("=") for setting in (*_PRIVATE_INDEX, *_DURABLE_OBJECTS)]
        env = {
            "GIT_INDEX_FILE": f"{folder}/index",
            "GIT_CONFIG_PARAMETERS": " ".join(
                [
                    os.environ.get("GIT_CONFIG_PARAMETERS", ""),
                    *(f"'{key}={value}'" for key, value in settings),
                ]
            ).strip(),
        }
        env |= repo.object_variables()
        if present := {path: entry for path, entry in entries.items() if entry}:
            git(repo.root, *SET_ENTRIES, stdin=index_lines(present), env=env)
        yield env


def index_lines(files: Versions) -> bytes:
    """The input of SET_ENTRIES. None removes a path, which comes first to make room for the others."""
    removed, added = [], []
    for path, entry in files.items():
        if entry is None:
            removed.append(f"0 {'0' * 40}\t{path}")
        else:
            added.append(f"{entry.mode:o} {entry.id}\t{path}")
    return nul_joined(removed + added)


def hashed_files(
    repo: Repository, folder: Path, indexed: Mapping[str, Entry | None]
) -> dict[str, Entry | None]:
    """What `git add` would store. It needs the old entries to keep modes and committed line ends."""
    hashed: dict[str, Entry | None] = dict.fromkeys(indexed)
    present = {}
    for path, entry in indexed.items():
        if _holds(folder, path, entry):
            hashed[path] = entry
        elif _is_addable(folder, path):
            present[path] = entry
    if not present:
        return hashed
    with private_index(repo, present) as env:
        adding = ("update-index", "--add", "--remove", "--replace", "-z", "--stdin")
        # git's own writes can lose the race with `git gc` too.
        for _ in range(WRITE_ATTEMPTS):
            done = run_git(folder, *adding, stdin=nul_joined(present), env=env)
            if not done.returncode:
                break
        else:
            said = done.stderr.decode(errors="replace").strip()
            message = f"git cannot read a file in {folder}: {said}\nMend that, then retry."
            raise RoleMuxError("GIT_FAILED", message, exit_code=EXIT_FAILED, retryable=True)
        for line in nul_split(git(folder, "ls-files", "--stage", "-z", env=env)):
            about, _, path = line.partition("\t")
            mode, blob, _ = about.split()
            hashed[path] = Entry(int(mode, 8), blob)
    return hashed


def _holds(folder: Path, path: str, entry: Entry | None) -> bool:
    """Whether the file is byte for byte that entry, so that no filter of git's needs to be asked."""
    file = folder / path
    if entry is None or entry.mode not in (FILE, EXECUTABLE) or os.path.realpath(file) != str(file):
        return False
    try:
        about = file.stat()
        if not stat.S_ISREG(about.st_mode) or about.st_size > limits.FILE_BYTES:
            return False
        is_executable = bool(about.st_mode & stat.S_IXUSR)
        return is_executable == (entry.mode == EXECUTABLE) and str(pygit2.hashfile(str(file))) == entry.id
    except (OSError, KeyError, pygit2.GitError):  # KeyError says that the file has just gone.
        return False


def _is_addable(root: Path, path: str) -> bool:
    file = root / path
    if os.path.realpath(file.parent) != str(file.parent):
        return False
    if file.is_symlink() or file.is_file():
        return True
    # A nested repository is stored as its commit, if it has one.
    return (file / ".git").exists() and run_git(file, "rev-parse", "--verify", "HEAD").returncode == 0


def invisible(folder: Path, status: Status, paths: Iterable[str]) -> set[str]:
    """Those of `paths` whose edits git does not see: ignored, skipped, or inside another repository."""
    dirty = status.staged.keys() | status.edited.keys()
    quiet = {path for path in paths if path not in dirty and os.path.lexists(folder / path)}
    if not quiet:
        return set()
    listing = nul_split(git(folder, "--literal-pathspecs", "ls-files", "-v", "-z", "--", *sorted(quiet)))
    watched = {line[2:] for line in listing if line[0] == "H"}
    return {path for path in quiet - watched if not (folder / path).is_dir()}


def edited_submodules(folder: Path) -> list[str]:
    """The submodules that have edits inside, which no snapshot of the outer repository holds."""
    if not (folder / ".gitmodules").is_file():
        return []
    listing = run_git(folder, "config", "-z", "--file", ".gitmodules", "--get-regexp", r"\.path$").stdout
    paths = [entry.partition("\n")[2] for entry in nul_split(listing)]
    if not paths:
        return []
    status = ("status", "--porcelain=v2", "-z", "--no-renames", "--ignore-submodules=none")
    edited = []
    for line in nul_split(git(folder, "--literal-pathspecs", *status, "--", *paths)):
        fields = line.split(" ", 8)
        # The third field is S, then a letter each for a new commit, modified files and untracked files.
        if fields[0] == "1" and fields[2][0] == "S" and fields[2][2:] != "..":
            edited.append(fields[8])
    return edited


def stashed_versions(repo: Repository) -> dict[str, list[Entry | None]]:
    """What `git stash` holds of each file that it has put away. None is a deletion."""
    versions: dict[str, list[Entry | None]] = {}
    if repo.commit_id("refs/stash") is None:
        return versions
    for line in git(repo.root, "stash", "list", "-20", "--format=%H %P").decode().splitlines():
        files, head, _index, *untracked = map(repo.tree_id, line.split())
        for change in (diff(repo, head, files), *(diff(repo, EMPTY_TREE, each) for each in untracked)):
            for path, (_, after) in change.items():
                versions.setdefault(path, []).append(after)
    return versions


def one_way_filters(repo: Repository) -> list[str]:
    """Settings that let git write the files of a required filter that only cleans, as they are stored."""
    names = {entry.name for entry in repo.lib.config}
    required = (
        name.removesuffix(".required")
        for name in names
        if name.startswith("filter.") and name.endswith(".required")
    )
    return [
        f"{name}.required=false"
        for name in required
        if names.isdisjoint([f"{name}.smudge", f"{name}.process"])
    ]
