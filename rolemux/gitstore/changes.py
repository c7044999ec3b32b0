"""A change: the files in which two trees differ. A task stores one as two trees of only those files."""

from collections.abc import Mapping, Sequence

from rolemux.gitstore.git import git
from rolemux.gitstore.repository import Repository
from rolemux.gitstore.trees import SUBMODULE, Entry, differences, read_tree, write_tree
from rolemux.tasks.scope import Scope
from rolemux.tasks.task import Snapshot

# For each changed path, its entry before and after; None where there is no file.
Change = Mapping[str, tuple[Entry | None, Entry | None]]


def diff(repo: Repository, old_tree: str, new_tree: str, scope: Scope | None = None) -> Change:
    change = {}
    for path, old, new in differences(repo, old_tree, new_tree):
        if scope is None or scope.covers(path):
            change[path] = (old, new)
    return dict(sorted(change.items()))


def befores(change: Change) -> dict[str, Entry | None]:
    return {path: before for path, (before, _) in change.items()}


def afters(change: Change) -> dict[str, Entry | None]:
    return {path: after for path, (_, after) in change.items()}


def reverse(change: Change) -> Change:
    return {path: (after, before) for path, (before, after) in change.items()}


def write_snapshot(repo: Repository, change: Change) -> Snapshot:
    before = {path: old for path, (old, _) in change.items() if old}
    after = {path: new for path, (_, new) in change.items() if new}
    fetch_missing(repo, [*before.values(), *after.values()])
    return Snapshot(write_tree(repo, before).id, write_tree(repo, after).id)


def read_change(repo: Repository, snapshot: Snapshot | None) -> Change:
    if snapshot is None:
        return {}
    before, after = read_tree(repo, snapshot.before), read_tree(repo, snapshot.after)
    return {path: (before.get(path), after.get(path)) for path in sorted(before.keys() | after.keys())}


def delta(earlier: Change, later: Change) -> Change:
    """What happened between two changes that have the same start."""
    was = befores(later) | afters(earlier)
    now = befores(earlier) | afters(later)
    return {path: (was[path], now[path]) for path in sorted(was) if was[path] != now[path]}


def fetch_missing(repo: Repository, entries: Sequence[Entry | None]) -> None:
    """Downloads the old files that a partial clone lacks, which git does on reading them."""
    # `in repo.lib` would read each one whole.
    odb = repo.lib.odb
    missing = [each.id for each in entries if each and each.mode != SUBMODULE and not odb.exists(each.id)]
    if missing:
        git(repo.root, "cat-file", "--batch-check", stdin="\n".join(missing).encode())
