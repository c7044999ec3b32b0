"""A task's change: the difference, within its scope, between its baseline and the working tree."""

from collections.abc import Mapping, Sequence

from msgspec import Struct

from rolemux.gitstore.git import git
from rolemux.gitstore.repository import Repository
from rolemux.gitstore.trees import SUBMODULE, Entry, TreeReader, differences, read_tree, write_tree
from rolemux.gitstore.worktree import TreeState
from rolemux.tasks.scope import Scope
from rolemux.tasks.task import Snapshot

# For each changed path, its entry before and after; None where there is no file.
Change = Mapping[str, tuple[Entry | None, Entry | None]]


class Layer(Struct, frozen=True):
    """The baseline of part of a scope. Each `scope extend` adds one, and integration has its units'."""

    scope: tuple[str, ...]
    state: TreeState
    taken_at: float


def baseline_paths(baseline: Sequence[Layer]) -> set[str]:
    return {path for layer in baseline for path in layer.state.dirty}


def change_since(repo: Repository, baseline: Sequence[Layer], now: TreeState) -> Change:
    """Each path is compared with the first layer that covers it."""
    reader = TreeReader(repo)
    layers = [(Scope(layer.scope, repo.ignores_case), layer.state) for layer in baseline]
    suspects = baseline_paths(baseline) | now.dirty.keys()
    for tree in {state.tree for _, state in layers}:
        suspects.update(path for path, _, _ in differences(repo, tree, now.tree))
    change = {}
    for path in sorted(suspects):
        then = next((state for scope, state in layers if scope.covers(path)), None)
        if then and (before := then.file(reader, path)) != (after := now.file(reader, path)):
            change[path] = (before, after)
    return change


def no_longer_ignored(baseline: Sequence[Layer], change: Change) -> list[str]:
    """They look new, since a baseline holds no ignored file, but may be the user's own, such as a `.env`."""
    ignored = {name for layer in baseline for name in layer.state.ignored}
    folders = tuple(name for name in ignored if name.endswith("/"))
    added = (path for path, (before, _) in change.items() if before is None)
    return [path for path in added if path in ignored or path.startswith(folders)]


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
    """What happened between two changes against one baseline."""
    steps = {}
    for path in sorted(earlier.keys() | later.keys()):
        was = earlier[path][1] if path in earlier else later[path][0]
        now = later[path][1] if path in later else earlier[path][0]
        if was != now:
            steps[path] = (was, now)
    return steps


def fetch_missing(repo: Repository, entries: Sequence[Entry]) -> None:
    """A partial clone may lack an old blob, which git fetches on reading it."""
    # `in repo.lib` would read each one whole.
    odb = repo.lib.odb
    if missing := [each.id for each in entries if each.mode != SUBMODULE and not odb.exists(each.id)]:
        git(repo.root, "cat-file", "--batch-check", stdin="\n".join(missing).encode())
