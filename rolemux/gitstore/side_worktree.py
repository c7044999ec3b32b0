"""A linked worktree with no files and no branch, in whose index a pull request's trees are built."""

import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from rolemux.gitstore.git import git
from rolemux.gitstore.repository import Repository
from rolemux.gitstore.snapshots import SET_ENTRIES, index_lines
from rolemux.gitstore.trees import Entry
from rolemux.process.locks import FileLock

_NAME = "rolemux-side-worktree"
_SETTINGS = (
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "core.splitIndex=false",
    "core.sparseCheckout=false",
    "core.ignoreCase=false",
    "worktree.useRelativePaths=false",  # It would add an extension to the repository's own configuration.
)


class SideWorktree:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def tree_with(self, *layers: Mapping[str, Entry | None]) -> str:
        """Puts each layer's files into the index, replacing whatever is in their way. None removes one."""
        _git(self._folder, *SET_ENTRIES, stdin=b"".join(map(index_lines, layers)))
        # A partial clone would otherwise download every file.
        return _git(self._folder, "write-tree", "--missing-ok").decode().strip()


@contextmanager
def side_worktree(repo: Repository, commit: str) -> Iterator[SideWorktree]:
    folder = repo.local_dir / _NAME
    with _lock(repo):
        _remove(repo)
        try:
            _git(repo.root, "worktree", "add", "--quiet", "--no-checkout", "--detach", str(folder), commit)
            _git(folder, "read-tree", "--no-recurse-submodules", commit)
            yield SideWorktree(folder)
        finally:
            _remove(repo)


def remove_leftover_worktree(repo: Repository) -> None:
    """The one that a killed process left. The lock tells it from one that is in use."""
    lock = _lock(repo)
    if lock.try_acquire():
        try:
            _remove(repo)
        finally:
            lock.release()


def _lock(repo: Repository) -> FileLock:
    return FileLock(repo.local_dir / "side-worktree.lock")


def _remove(repo: Repository) -> None:
    # `git worktree remove` refuses one that is half made, and `prune` would also drop the user's own.
    for folder in (repo.common_dir / "worktrees" / _NAME, repo.local_dir / _NAME):
        shutil.rmtree(folder, ignore_errors=True)


def _git(folder: Path, *arguments: str, stdin: bytes = b"") -> bytes:
    return git(folder, *(part for each in _SETTINGS for part in ("-c", each)), *arguments, stdin=stdin)
