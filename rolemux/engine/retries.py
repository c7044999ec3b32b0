"""Rides out a provider's trouble: a pause for an overload, and a fallback or a sleep for a usage limit."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import time

from msgspec.structs import replace

from rolemux.engine.operation import Halted, Operation
from rolemux.engine.turn import Ending
from rolemux.outcome import Advisory
from rolemux.process.child import Stopped
from rolemux.tasks import usage_limits as rules
from rolemux.tasks.ids import root_id
from rolemux.tasks.roles import dashed
from rolemux.tasks.turns import INTERRUPTED
from rolemux.tasks.usage_limits import UsageLimit
from rolemux.workspace.usage_limits import forget_limit, known_limit, note_limit
from rolemux.workspace.workspace import timestamp

_LOOK_AT_THE_CLOCK_SECONDS = 1.0


class Retries:
    """Decides, over the tries for one reply of a role, when to pause, fall back, sleep or give up."""

    def __init__(self, operation: Operation, role: str) -> None:
        self._operation, self._workspace, self._role = operation, operation.workspace, role
        self._root = root_id(operation.task.id)
        self._overloaded_for = self._slept = self._asked_at = 0.0

    @contextmanager
    def asking(self) -> Iterator[None]:
        """Raises Halted at a limit that the role can neither get around nor sleep through."""
        while limit := self._binding_limit():
            self._get_past(limit)
        with self._or_halted(), self._workspace.slots.asking(self._root, self._operation.stop):
            if self._role == self._operation.task.author:
                self._operation.take_notes()
            self._asked_at = time()
            yield

    @contextmanager
    def _or_halted(self) -> Iterator[None]:
        try:
            yield
        except Stopped:
            raise Halted(replace(INTERRUPTED, role=self._role)) from None

    def after_an_answer(self) -> None:
        """The answer shows that an earlier limit has been lifted."""
        profile = self._operation.task.profile(self._role)
        limit = known_limit(self._workspace, profile)
        if limit and limit.seen_at < self._asked_at:
            forget_limit(self._workspace, profile)

    def after_a_failure(self, ending: Ending) -> None:
        """Returns when the role may be asked again, or raises Halted."""
        halt, failure = ending.halt, ending.failure
        assert halt and failure
        if failure.may_be_brief and self._paused(ending, failure.retry_at):
            return
        if failure.code != "RATE_LIMITED":
            raise Halted(halt)
        profile = self._operation.task.profile(self._role)
        limit = rules.limit_of(halt, failure.retry_at, time())
        note_limit(self._workspace, profile, limit)
        self._get_past(limit)

    def _paused(self, ending: Ending, retry_at: float | None) -> bool:
        # A provider's own retries count, and an answer in between ends a spell of trouble.
        lasted = 0 if ending.tally.agent_turns else self._overloaded_for + ending.tally.seconds
        pause = rules.pause_after_overload(lasted, retry_at and retry_at - time())
        if pause is None:
            return False
        self._overloaded_for = lasted + pause
        self._sleep(time() + pause, "is busy", lambda: True, frees_its_slot=False)
        return True

    def _binding_limit(self) -> UsageLimit | None:
        task, began = self._operation.task, self._workspace.began
        limit = known_limit(self._workspace, task.profile(self._role))
        if limit and rules.binds(limit, task, self._role, now=time(), command_began=began):
            return limit
        return None

    def _get_past(self, limit: UsageLimit) -> None:
        task, began = self._operation.task, time()
        profile = task.profile(self._role)
        self._overloaded_for = 0
        if profile.fallback:
            self._hand_over()
            return
        if self._slept + limit.until - began > task.settings.wait_on_limit_seconds:
            raise Halted(replace(limit.halt, role=self._role))

        def holds() -> bool:
            return known_limit(self._workspace, profile) is not None

        self._sleep(limit.until, "has reached a usage limit", holds, frees_its_slot=True)
        self._slept += min(time(), limit.until) - began

    def _hand_over(self) -> None:
        operation, role, now = self._operation, self._role, timestamp()
        line = rules.handover_line(rules.handed_over(operation.task, role, now).agents.handovers[-1])
        operation.record(line, lambda task: rules.handed_over(task, role, now))
        operation.advisories.append(Advisory("FALLBACK", line))

    def _sleep(self, until: float, why: str, is_needed: Callable[[], bool], *, frees_its_slot: bool) -> None:
        operation, role, wakes_at = self._operation, self._role, timestamp(until)
        # What changes in the files meanwhile is not the implementer's work.
        if role == "implementer":
            operation.require_files()
        subject = f"Sleep until {wakes_at}: {operation.task.profile(role).label} {why}"
        operation.record(subject, lambda task: rules.asleep(task, role, wakes_at))
        # One long wait would not count the time for which a laptop was shut.
        while (left := until - time()) > 0 and is_needed():
            if frees_its_slot:
                self._workspace.slots.leave(self._root)
            if operation.stop.wait(min(left, _LOOK_AT_THE_CLOCK_SECONDS)):
                raise Halted(replace(INTERRUPTED, role=role))
        with self._or_halted():
            self._workspace.slots.take(self._root, operation.stop)
        operation.record(f"Wake the {dashed(role)}", lambda task: rules.awake(task, role))
        if role == "implementer":
            operation.require_files()
            operation.tree.expect("implementer")
