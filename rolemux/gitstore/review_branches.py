"""The two branches of a review pull request, which exist on the remote only.

The base is history that the remote already has, plus the "before" files. The head adds the "after" files.
Both only ever move forward, so that comments keep their place from round to round.
"""

import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from rolemux.errors import EXIT_FAILED, RoleMuxError
from rolemux.gitstore import refs
from rolemux.gitstore.changes import Change
from rolemux.gitstore.git import NO_HOOKS, git
from rolemux.gitstore.outgoing import Guard, push_refs
from rolemux.gitstore.remotes import PUSH, fetch_objects, push_addresses, remote_git, remote_tips
from rolemux.gitstore.repository import Repository
from rolemux.gitstore.snapshots import SET_ENTRIES, index_lines
from rolemux.gitstore.trees import Entry, differences, write_tree
from rolemux.process.locks import FileLock
from rolemux.tasks.publishing import BRANCH_PREFIX, Branches

_HEADS = "refs/heads/"
# The change is a model's and nobody has approved it, so it must not meet the repository's secrets in CI.
_NO_CI = "[skip ci]"
_SIDE_WORKTREE = "rolemux-side-worktree"
_SETTINGS = (
    NO_HOOKS,
    "core.fsmonitor=false",
    "core.splitIndex=false",
    "core.sparseCheckout=false",
    "core.ignoreCase=false",
    "worktree.useRelativePaths=false",  # It would add an extension to the repository's own configuration.
)


class Round(NamedTuple):
    base: str
    head: str
    replaces_anothers_commit: bool


class ReviewBranches:
    def __init__(self, repo: Repository, remote: str, names: Branches) -> None:
        self._repo, self._remote = repo, remote
        self._address = push_addresses(repo, remote)[0]
        self._base, self._head = (_HEADS + name for name in names)

    def next_round(self, change: Change, title: str) -> Round:
        """Commits whose difference is exactly `change`. Repeating it makes no new ones."""
        repo, tips = self._repo, remote_tips(self._repo, self._address, "HEAD", f"{_HEADS}*")
        fetch_objects(repo, self._address, tips, [self._base if self._base in tips else "HEAD", self._head])
        old_base, old_head = tips.get(self._base), tips.get(self._head)
        base = start = old_base or self._foundation(tips)
        base_tree, head_tree = self._trees(start, change)
        if not old_base or base_tree != repo.tree_id(old_base):
            base = refs.write_commit(repo, base_tree, f"The files before the change {_NO_CI}", [start])
        subject = f"{title} {_NO_CI}"
        if old_head is None:
            return Round(base, refs.write_commit(repo, head_tree, subject, [base]), False)
        # GitHub compares with the merge base, so a base that has moved must become a parent.
        parents = [old_head, *([] if repo.merge_base(base, old_head) == base else [base])]
        old_subject = repo.lib[old_head].read_raw().partition(b"\n\n")[2].decode(errors="replace").strip()
        if (parents, head_tree, subject) == ([old_head], repo.tree_id(old_head), old_subject):
            return Round(base, old_head, False)
        head = refs.write_commit(repo, head_tree, subject, parents)
        return Round(base, head, not old_subject.endswith(_NO_CI))

    def push(self, commits: Round, guard: Guard) -> None:
        tips = {self._base: commits.base, self._head: commits.head}
        push_refs(self._repo, self._remote, tips, guard, address=self._address)

    def delete(self) -> None:
        tips = remote_tips(self._repo, self._address, self._base, self._head)
        if present := [f":{name}" for name in (self._head, self._base) if name in tips]:
            remote_git(self._repo, PUSH, self._address, *present)

    def _foundation(self, tips: dict[str, str]) -> str:
        """The nearest ancestor of HEAD that the remote has now, whatever remote-tracking branches say."""
        repo, head = self._repo, self._repo.commit_id("HEAD")
        theirs = {tip for name, tip in tips.items() if not name.startswith(_HEADS + BRANCH_PREFIX)}
        known = [commit for tip in theirs if (commit := repo.commit_id(tip))]
        if head and known and (shared := repo.lib.merge_base_many([head, *known])):
            return str(shared)
        return refs.write_commit(repo, write_tree(repo, {}).id, "An empty start", [])

    def _trees(self, start: str, change: Change) -> tuple[str, str]:
        before = {path: old for path, (old, _) in change.items() if old}
        after = {path: new for path, (_, new) in change.items() if new}
        neither = dict.fromkeys(change)
        with side_worktree(self._repo, start) as worktree:
            # "After" goes in first, to clear away a file that stands where the change has a folder.
            trees = worktree.tree_with(after, neither, before), worktree.tree_with(neither, after)
        shown = {path: (old, new) for path, old, new in differences(self._repo, *trees)}
        if odd := sorted(path for path in {*shown, *change} if shown.get(path) != change.get(path)):
            message = (
                f"git will not put {odd[0]!r} into a commit, so a pull request would not show the change."
            )
            raise RoleMuxError("GIT_FAILED", message, exit_code=EXIT_FAILED)
        return trees


class SideWorktree:
    """A linked worktree with no files and no branch, in whose index the branches' trees are built."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def tree_with(self, *layers: Mapping[str, Entry | None]) -> str:
        """Puts each layer's files into the index, replacing whatever is in their way. None removes one."""
        _git(self._folder, *SET_ENTRIES, stdin=b"".join(map(index_lines, layers)))
        # A partial clone would otherwise download every file.
        return _git(self._folder, "write-tree", "--missing-ok").decode().strip()


@contextmanager
def side_worktree(repo: Repository, commit: str) -> Iterator[SideWorktree]:
    folder = repo.local_dir / _SIDE_WORKTREE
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
    for folder in (repo.common_dir / "worktrees" / _SIDE_WORKTREE, repo.local_dir / _SIDE_WORKTREE):
        shutil.rmtree(folder, ignore_errors=True)


def _git(folder: Path, *arguments: str, stdin: bytes = b"") -> bytes:
    return git(folder, *(part for each in _SETTINGS for part in ("-c", each)), *arguments, stdin=stdin)
