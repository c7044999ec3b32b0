"""Tells work that a stash, a reset, a switch or `undo` took out of a folder from a person's edit of it."""

from collections.abc import Container
from functools import cache
from typing import NamedTuple

from msgspec import Struct

from rolemux.gitstore.changes import Change, diff
from rolemux.gitstore.lines import lines_of
from rolemux.gitstore.local_record import Line
from rolemux.gitstore.repository import Repository
from rolemux.gitstore.snapshots import stashed_versions
from rolemux.gitstore.trees import Entry, TreeReader, tree_of
from rolemux.tasks.family import Family
from rolemux.tasks.scope import Scope
from rolemux.tasks.task import Task
from rolemux.tree.line import holds_some_work, shares_of_others


class SetAside(Struct, frozen=True):
    """The files of a change that a folder has lost."""

    found: dict[str, Entry | None] = {}
    """What the folder has in their place."""
    work: dict[str, Entry | None] = {}
    """What the task had made of them."""
    kept: frozenset[str] = frozenset()
    """Those that stay in the change. The person has put back each of the others on purpose."""
    is_all: bool = False
    """Nothing of the task's own work is left."""
    earlier_edits: dict[str, Entry | None] = {}
    """Files outside the change whose edits from before the task were put away, or have come back."""

    def without(self, paths: Container[str]) -> "SetAside":
        found = {path: entry for path, entry in self.found.items() if path not in paths}
        kept = self.kept.intersection(found)
        return SetAside(found, self.work, kept, self.is_all and bool(kept))


class Folder(NamedTuple):
    """What has become of a folder since it was last seen."""

    last: str
    """The tree that it held then."""
    now: str
    head: str | None
    moved: Change
    """What HEAD has changed meanwhile: a switch takes a committed draft along."""
    is_undone: bool


def find_set_aside(
    repo: Repository, family: Family, task: Task, line: Line, scope: Scope, folder: Folder
) -> SetAside:
    last, now, head, moved, is_undone = folder
    edits = diff(repo, last, now, scope)
    if not edits:
        return SetAside()
    reader, tip, committed = TreeReader(repo), repo.tree_id(line.tip), tree_of(repo, head)
    work = diff(repo, line.start, tip, scope)
    own_start = line.unit_starts.get(task.id, line.start)
    stashes = cache(lambda: stashed_versions(repo))

    def is_stashed(path: str) -> bool:
        return any(holds_some_work(repo, *work[path], each) for each in stashes().get(path, ()))

    def is_gone(path: str, entry: Entry | None) -> bool:
        """Whether git has put `entry` in the place of the task's work."""
        before, after = work[path]
        if entry == after:
            return False
        if entry in (before, reader.file(own_start, path)):
            return True
        at_head = moved.get(path) or (reader.file(committed, path),)
        if after is None and _is_another_file(repo, entry, before, at_head[0]):
            return False
        if entry not in at_head:
            return not holds_some_work(repo, before, after, entry) and is_stashed(path)
        # Lines that HEAD had already are no sign of the work.
        grounds = {before, at_head[0]} - {after}
        return not all(holds_some_work(repo, each, after, entry) for each in grounds)

    found, earlier_edits = {}, {}
    for path, (was, entry) in edits.items():
        if path in work:
            if is_gone(path, entry):
                found[path] = entry
        elif line.mirror and was == reader.file(line.start, path):
            is_as_committed = entry == reader.file(committed, path) and path not in moved
            if is_as_committed or entry == reader.file(line.first, path):
                earlier_edits[path] = entry
    if not found:
        return SetAside(earlier_edits=earlier_edits)

    persons = {path for path, share in shares_of_others(repo, line, work).items() if share == "all"}
    own = diff(repo, own_start, tip, scope if task.is_plan else Scope(task.scope, scope.ignore_case))
    shown = {path for path in own if reader.file(last, path) != own[path][0] or path in found} - persons
    is_all = bool(shown) and shown <= found.keys()
    approved = {
        path for unit in family.started_units if unit.phase == "approved" for path in unit.work.changed_files
    }
    by_git = {*moved, *(line.mirror.moved_away if line.mirror else ())}
    kept = set()
    for path in found:
        was = edits[path][0]
        is_unmirrored = was != work[path][1]
        is_the_tasks = path not in persons and (is_all or is_undone or path in approved or path in by_git)
        if is_unmirrored or is_the_tasks or is_stashed(path):
            kept.add(path)
    found = {path: entry for path, entry in found.items() if path in kept or path not in persons}
    return SetAside(found, {path: work[path][1] for path in found}, frozenset(kept), is_all, earlier_edits)


def _is_another_file(repo: Repository, found: Entry | None, *earlier: Entry | None) -> bool:
    """Whether most lines of `found` are in none of the earlier files of its name."""
    lines = new = lines_of(repo, found)
    for each in earlier:
        new = new - lines_of(repo, each)
    return 2 * new.total() > lines.total()
