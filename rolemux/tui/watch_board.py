"""The rows of `watch`. A task is read again only when its ref has moved or its lock has changed hands."""

import time
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from itertools import chain

from msgspec import Struct

from rolemux.engine.open_tasks import OpenTasks
from rolemux.engine.standing import at_a_glance, live_progress
from rolemux.outcome import Advisory, Outcome
from rolemux.tasks.family import Family
from rolemux.tasks.ids import root_id
from rolemux.tasks.inbox import asking_unit
from rolemux.tasks.standing import STATES, Progress, Standing, standing_of, state_of
from rolemux.tasks.task import FINAL, Task
from rolemux.workspace.activity import with_open_turns_counted
from rolemux.workspace.workspace import Workspace

_LOOK_AGAIN_SECONDS = 5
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
        return self.family.members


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
        self._open: OpenTasks | None = None
        """One look serves all the rows of a refresh."""

    @property
    def unreadable(self) -> list[Advisory]:
        advisories = []
        for reading in self._readings.values():
            advisories += reading.unreadable
        return list(dict.fromkeys(advisories))

    def rows(self) -> list[Row]:
        """One row for each task or plan, in the order of the inbox."""
        self._open = None
        groups = defaultdict(list)
        for task_id in self._workspace.tasks.ids():
            groups[root_id(task_id)].append(task_id)
        self._readings = {root: self._current(root, ids) for root, ids in groups.items()}
        rows = list(chain.from_iterable(reading.rows for reading in self._readings.values()))
        rows.sort(key=lambda row: row.task.created_at, reverse=True)
        return sorted(rows, key=lambda row: STATES.index(state_of(row.outcome)))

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
        is_due = (
            any(map(_may_change_unseen, reading.rows))
            and time.monotonic() > reading.refreshed_at + _LOOK_AGAIN_SECONDS
        )
        if not reading.rows or is_due or any(family.running for family in reading.families):
            reading.rows = list(self._rows(reading))
            reading.refreshed_at = time.monotonic()
        return reading

    def _standing(self, reading: _Reading, family: Family) -> Outcome[Standing]:
        if family.running:
            return standing_of(family, asking_unit(family) or family.root.id)
        outcome = at_a_glance(self._workspace, family, family.root.id, reading.unreadable)
        if outcome.about.phase != "completed":
            return outcome
        self._open = self._open or OpenTasks(self._workspace)
        return self._open.with_state(family, outcome)

    def _rows(self, reading: _Reading) -> Iterator[Row]:
        for family in reading.families:
            task, members = family.root, family.members
            is_busy = task.phase not in FINAL and bool(family.running)
            until = time.time() if is_busy else max(reading.moved_at[each.id] for each in members)
            counted = (with_open_turns_counted(self._workspace, each) for each in members)
            yield Row(
                task,
                family,
                reading.revision,
                self._standing(reading, family),
                live_progress(self._workspace, family, task.id),
                round(until - _seconds(task.created_at, until)),
                sum(each.usage().tokens.total_tokens for each in counted),
            )


def _may_change_unseen(row: Row) -> bool:
    """An edit makes a gate stale, and a commit closes a task, without moving the task's ref."""
    result = row.outcome.result
    return bool(result.approval_id) or result.state not in (None, "committed")


def _seconds(moment: str, otherwise: float) -> float:
    try:
        return datetime.fromisoformat(moment).timestamp()
    except ValueError:
        return otherwise  # A pulled record may hold anything.
