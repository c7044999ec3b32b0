"""How HEAD has moved since a baseline, and what that brought into the working tree.

A commit only records what was there already. A switch, merge, pull, rebase or reset changes the files, and
what it changes is not the task's work.
"""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from msgspec.structs import replace

from rolemux.gitstore.changes import Change, Layer
from rolemux.gitstore.patches import patched
from rolemux.gitstore.repository import Repository
from rolemux.gitstore.trees import EMPTY_TREE, Entry, TreeReader, differences
from rolemux.gitstore.worktree import TreeState
from rolemux.tasks.scope import Scope

_PLAIN_COMMITS = ("commit:", "commit (amend):", "commit (initial):")


class Move(NamedTuple):
    old: str | None
    new: str | None
    is_commit: bool


def moves(repo: Repository, since: str | None, head: str | None) -> list[Move]:
    """The oldest first. A run of one sort, such as the steps of a rebase, counts as one move."""
    if since == head:
        return []
    steps: list[Move] = []
    for entry in repo.lib.references["HEAD"].log():
        old, new = (str(oid) if oid else None for oid in (entry.oid_old, entry.oid_new))
        steps.insert(0, Move(old, new, (entry.message or "").startswith(_PLAIN_COMMITS)))
        if old == since:
            break
    runs = [list(run) for _, run in groupby(steps, lambda step: step.is_commit)]
    found = [Move(run[0].old, run[-1].new, run[0].is_commit) for run in runs]
    is_whole = found and (found[0].old, found[-1].new) == (since, head)
    if is_whole and all(each.new is None or each.new in repo.lib for each in found):
        return found
    # Without a reflog to tell, moving forward is taken for committing, which keeps it all under review.
    return [Move(since, head, since is None or (head is not None and repo.merge_base(since, head) == since))]


def moved_files(repo: Repository, move: Move, scope: Scope) -> Change:
    found = differences(repo, move.old or EMPTY_TREE, move.new or EMPTY_TREE)
    return {path: (old, new) for path, old, new in found if scope.covers(path)}


def brought_in(repo: Repository, scope: Scope, since: str | None, now: TreeState) -> Iterator[Change]:
    """For each move that was no commit, the scoped files that it changed on the disk."""
    reader, made = TreeReader(repo), moves(repo, since, now.head)
    changes = {at: moved_files(repo, move, scope) for at, move in enumerate(made) if not move.is_commit}
    for at, change in changes.items():
        # A file that is as HEAD has it came with the move, unless it was only committed afterwards.
        moved_again = {path for later, paths in changes.items() if later > at for path in paths}
        told_by_head = moved_again if at + 1 < len(made) else change.keys()
        yield {
            path: sides
            for path, sides in change.items()
            if (path in told_by_head and now.file(reader, path) == reader.file(now.tree, path))
            or not _lacks(repo, now.file(reader, path), path, sides)
        }


def _lacks(
    repo: Repository, on_disk: Entry | None, path: str, sides: tuple[Entry | None, Entry | None]
) -> bool:
    """A soft or mixed reset leaves a file as it was."""
    undone = patched(repo, {path: (sides[1], sides[0])}, {path: on_disk}, adjoining=True)
    if not undone.conflicts:
        return undone.files[path] == on_disk
    made = patched(repo, {path: sides}, {path: on_disk}, adjoining=True)
    return not made.conflicts and made.files[path] != on_disk


def following_head(repo: Repository, baseline: Sequence[Layer], now: TreeState) -> tuple[Layer, ...]:
    """The baseline as it would be had the task begun on today's HEAD."""
    return tuple(_followed(repo, layer, now)[0] for layer in baseline)


def edits_left_behind(repo: Repository, baseline: Sequence[Layer], now: TreeState) -> set[str]:
    """The files whose edits conflict with what HEAD brought, so that the baseline may have lost some."""
    return {path for layer in baseline for path in _followed(repo, layer, now)[1]}


def _followed(repo: Repository, layer: Layer, now: TreeState) -> tuple[Layer, list[str]]:
    state, reader, conflicts = layer.state, TreeReader(repo), []
    for change in brought_in(repo, Scope(layer.scope, repo.ignores_case), state.head, now):
        # Where the user's earlier edits conflict, HEAD's version stands, and their edits come under review.
        followed = patched(repo, change, {path: state.file(reader, path) for path in change})
        state = replace(state, dirty=state.dirty | followed.files)
        conflicts += followed.conflicts
        # Where the disk has other edits on the same lines, nobody can tell whether the move reached it.
        conflicts += patched(
            repo, change, {path: now.file(reader, path) for path in change}, adjoining=True
        ).conflicts
    return replace(layer, state=state), conflicts
