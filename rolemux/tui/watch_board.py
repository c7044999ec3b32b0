"""The rows of `watch`. A task is read again only when its ref has moved or its lock has changed hands."""

import time
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from itertools import chain

from msgspec import Struct

from rolemux.engine.standing import at_a_glance, live_progress
from rolemux.outcome import Advisory, Outcome
from rolemux.tasks.family import Family
from rolemux.tasks.ids import root_id
from rolemux.tasks.standing import Progress, Standing, standing_of
from rolemux.tasks.task import FINAL, Task
from rolemux.workspace.activity import with_open_turns_counted
from rolemux.workspace.workspace import Workspace

_GATE_SECONDS = 5
Revision = tuple[tuple[str | None, bool], ...]


class Row(Struct, frozen=True):
    task: Task
    family: Family
    revision: Revision
    outcome: Outcome[Standing]
    running: list[Progress]
    elapsed: int
    tokens: int

    @property
    def members(self) -> list[Task]:
        """A plan's row speaks for its units too."""
        return _spoken_for(self.family, self.task)


class _Reading(Struct):
    revision: Revision
    families: list[Family]
    unreadable: list[Advisory]
    moved_at: dict[str, int]
    rows: list[Row] = []
    refreshed_at: float = 0


class Board:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._readings: dict[str, _Reading] = {}

    @property
    def unreadable(self) -> list[Advisory]:
        advisories = []
        for reading in self._readings.values():
            advisories += reading.unreadable
        return list(dict.fromkeys(advisories))

    def rows(self) -> list[Row]:
        """The newest task first, and under a plan its units."""
        groups = defaultdict(list)
        for task_id in self._workspace.tasks.ids():
            groups[root_id(task_id)].append(task_id)
        self._readings = {root: self._current(root, ids) for root, ids in groups.items()}
        readable = [reading.rows for reading in self._readings.values() if reading.rows]
        readable.sort(key=lambda rows: rows[0].task.created_at, reverse=True)
        return list(chain.from_iterable(readable))

    def _current(self, root: str, ids: list[str]) -> _Reading:
        tasks, claims = self._workspace.tasks, self._workspace.claims
        revision = tuple((tasks.tip(each), claims.is_running(each)) for each in ids)
        reading = self._readings.get(root)
        if reading is None or reading.revision != revision:
            unreadable: list[Advisory] = []
            found = list(self._workspace.families(unreadable, *ids))
            moved_at = {}
            running: set[str] = set()
            for family in found:
                running |= family.running
                for task in family.members:
                    moved_at[task.id] = max(step.time for step in tasks.history(task.id))
            # The locks as they were read with the record, which a short operation may have changed since.
            read_at = tuple((tip, each in running) for each, (tip, _) in zip(ids, revision, strict=True))
            reading = _Reading(read_at, found, unreadable, moved_at)
        # An edit makes a gate stale without moving any ref.
        has_a_gate = any(row.task.open_gate for row in reading.rows)
        is_due = has_a_gate and time.monotonic() > reading.refreshed_at + _GATE_SECONDS
        if not reading.rows or is_due or any(family.running for family in reading.families):
            reading.rows = list(self._rows(reading))
            reading.refreshed_at = time.monotonic()
        return reading

    def _standing(self, reading: _Reading, family: Family, task_id: str) -> Outcome[Standing]:
        if family.running:
            return standing_of(family, task_id)
        return at_a_glance(self._workspace, family, task_id, reading.unreadable)

    def _rows(self, reading: _Reading) -> Iterator[Row]:
        for family in reading.families:
            for task in family.members:
                members = _spoken_for(family, task)
                is_busy = task.phase not in FINAL and any(each.id in family.running for each in members)
                until = time.time() if is_busy else max(reading.moved_at[each.id] for each in members)
                counted = (with_open_turns_counted(self._workspace, each) for each in members)
                yield Row(
                    task,
                    family,
                    reading.revision,
                    self._standing(reading, family, task.id),
                    live_progress(self._workspace, family, task.id),
                    round(until - _seconds(task.created_at, until)),
                    sum(each.usage().tokens.total_tokens for each in counted),
                )


def _spoken_for(family: Family, task: Task) -> list[Task]:
    return family.members if task.id == family.root.id else [task]


def _seconds(moment: str, otherwise: float) -> float:
    try:
        return datetime.fromisoformat(moment).timestamp()
    except ValueError:
        return otherwise  # A pulled record may hold anything.
