"""Reads the working tree as git sees it, without writing to the user's index.

git does the looking and the hashing, because libgit2 disagrees with it on filters, sparse checkouts and more.
"""

import os
import tempfile
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from msgspec import Struct

from rolemux.config.disk import DRAFT_NAME
from rolemux.errors import EXIT_FAILED, RoleMuxError
from rolemux.gitstore.git import git, nul_joined, nul_split, run_git
from rolemux.gitstore.repository import Repository
from rolemux.gitstore.trees import EMPTY_TREE, WRITE_ATTEMPTS, Entry, TreeReader, differences
from rolemux.tasks.scope import Scope

Stamp = tuple[int, int, int]
SET_ENTRIES = ("update-index", "-z", "--index-info")
_STATUS = ("status", "--porcelain=v2", "-z", "--branch", "--no-ahead-behind", "--no-renames")
_PRIVATE_INDEX = (
    "core.splitIndex=false",
    "core.safecrlf=false",
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
)
_DRAFT_SECONDS = 2
_DURABLE_OBJECTS = ("core.fsync=loose-object", "core.fsyncMethod=batch")


class TreeState(Struct, frozen=True):
    """A scope's files at one moment: those of HEAD's tree, except for the dirty ones."""

    head: str | None
    tree: str
    dirty: dict[str, Entry | None] = {}
    """None is a file that is gone."""
    outside: dict[str, Stamp | None] = {}
    """Dirty files outside the scope. They are only stamped, so nothing of them is stored."""
    ignored: tuple[str, ...] = ()
    """For a baseline, the files that git ignores, and with a final slash the folders."""

    def file(self, reader: TreeReader, path: str) -> Entry | None:
        return self.dirty[path] if path in self.dirty else reader.file(self.tree, path)


def observe(
    repo: Repository,
    scope: Scope,
    *,
    everywhere: bool = False,
    as_baseline: bool = False,
    also: Iterable[str] = (),
) -> TreeState:
    """One `git status`. `everywhere` stamps the rest of the tree; `also` names files git may ignore."""
    magic = ":(literal,icase)" if scope.ignore_case else ":(literal)"
    # A wildcard's folder and not the wildcard, so that RoleMux's own matching decides.
    pathspecs = [] if everywhere or "" in scope.roots else [magic + root for root in scope.roots]
    # Listing ignored files turns git's untracked cache off, so only a baseline does it.
    ignored = f"--ignored={'matching' if as_baseline else 'no'}"
    options = ("--untracked-files=all", "--ignore-submodules=dirty", ignored)
    lines = nul_split(git(repo.root, *_STATUS, *options, "--", *pathspecs))
    head, staged, edited = _parse_status(lines)
    tree = repo.tree_id(head) if head else EMPTY_TREE
    reader = TreeReader(repo)
    hidden = [
        path for path in also if path not in staged and path not in edited and not reader.file(tree, path)
    ]
    edited |= dict.fromkeys(hidden)
    to_hash = {path: entry for path, entry in edited.items() if scope.covers(path)}
    dirty = {path: entry for path, entry in staged.items() if scope.covers(path)}
    dirty |= hashed_files(repo, to_hash)
    outside = [path for path in (*staged, *edited) if everywhere and path not in dirty]
    stamps = {path: _stamp(repo.root / path) for path in outside}
    return TreeState(head, tree, dirty, stamps, tuple(line[2:] for line in lines if line.startswith("! ")))


def _parse_status(lines: list[str]) -> tuple[str | None, dict[str, Entry | None], dict[str, Entry | None]]:
    """HEAD, the index entries of the files that are as staged, and those of the files edited since."""
    head = None
    staged: dict[str, Entry | None] = {}
    edited: dict[str, Entry | None] = {}
    for line in lines:
        if line.startswith("# branch.oid ") and not line.endswith("(initial)"):
            head = line.split()[-1]
        elif line.startswith("1 "):
            _, state, _, _, mode, _, _, blob, path = line.split(" ", 8)
            entry = Entry(int(mode, 8), blob) if blob.strip("0") else None
            (staged if state[1] == "." else edited)[path] = entry
        elif line.startswith("u "):
            edited[line.split(" ", 10)[-1]] = None
        elif line.startswith("? "):
            edited[line[2:].removesuffix("/")] = None
    return head, staged, edited


@contextmanager
def private_index(repo: Repository, entries: Mapping[str, Entry | None]) -> Iterator[dict[str, str]]:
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


def index_lines(files: Mapping[str, Entry | None]) -> bytes:
    """The input of SET_ENTRIES. None removes a path, which comes first to make room for the others."""
    return nul_joined(
        f"{entry.mode:o} {entry.id}\t{path}" if entry else f"0 {'0' * 40}\t{path}"
        for path, entry in sorted(files.items(), key=lambda file: file[1] is not None)
    )


def hashed_files(repo: Repository, indexed: Mapping[str, Entry | None]) -> dict[str, Entry | None]:
    """What `git add` would store. It needs the old entries to keep modes and committed line ends."""
    present = {path: entry for path, entry in indexed.items() if _is_addable(repo.root, path)}
    hashed: dict[str, Entry | None] = dict.fromkeys(indexed)
    if not present:
        return hashed
    with private_index(repo, present) as env:
        adding = ("update-index", "--add", "--remove", "--replace", "-z", "--stdin")
        # git's own writes can lose the race with `git gc` too.
        for _ in range(WRITE_ATTEMPTS):
            if not (done := run_git(repo.root, *adding, stdin=nul_joined(present), env=env)).returncode:
                break
        else:
            said = done.stderr.decode(errors="replace").strip()
            message = f"git cannot read a file in the scope: {said}\nMend that, then retry."
            raise RoleMuxError("GIT_FAILED", message, exit_code=EXIT_FAILED, retryable=True)
        for line in nul_split(git(repo.root, "ls-files", "--stage", "-z", env=env)):
            about, _, path = line.partition("\t")
            mode, blob, _ = about.split()
            hashed[path] = Entry(int(mode, 8), blob)
    return hashed


def _is_addable(root: Path, path: str) -> bool:
    file = root / path
    if os.path.realpath(file.parent) != str(file.parent):
        return False
    if file.is_symlink() or file.is_file():
        return True
    # A nested repository is stored as its commit, if it has one.
    return (file / ".git").exists() and run_git(file, "rev-parse", "--verify", "HEAD").returncode == 0


def _stamp(file: Path) -> Stamp | None:
    try:
        found = file.lstat()
    except OSError:
        return None
    return found.st_mtime_ns, found.st_size, found.st_mode


def changed_outside(repo: Repository, scope: Scope, before: TreeState, after: TreeState) -> set[str]:
    """The paths outside the scope that changed between two observations of the whole tree."""
    committed = {path for path, _, _ in differences(repo, before.tree, after.tree)}
    newly_dirty = (committed | after.outside.keys()) - before.outside.keys()
    touched = {path for path, stamp in before.outside.items() if _stamp(repo.root / path) != stamp}
    changed = {path for path in newly_dirty | touched if not scope.covers(path)}
    return changed - _passing_drafts(repo, changed)


def _passing_drafts(repo: Repository, paths: set[str]) -> set[str]:
    """Files through which another RoleMux process was just writing. One that stays is named."""
    drafts = {path for path in paths if DRAFT_NAME.search(path)}
    deadline = time.monotonic() + _DRAFT_SECONDS
    while (staying := {path for path in drafts if _stamp(repo.root / path)}) and time.monotonic() < deadline:
        time.sleep(0.02)
    return drafts - staying


def invisible(repo: Repository, state: TreeState, paths: Iterable[str]) -> set[str]:
    """Those of `paths` whose edits git does not see: ignored, skipped, or inside another repository."""
    quiet = {path for path in paths if path not in state.dirty and os.path.lexists(repo.root / path)}
    if not quiet:
        return set()
    listing = nul_split(git(repo.root, "--literal-pathspecs", "ls-files", "-v", "-z", "--", *sorted(quiet)))
    watched = {line[2:] for line in listing if line[0] == "H"}
    return {path for path in quiet - watched if not (repo.root / path).is_dir()}
