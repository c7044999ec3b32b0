"""A semaphore that limits how many queued tasks work at once. A sleeping task releases its slot."""

import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from rolemux.process.child import Stopped

_LOOK_FOR_A_STOP_SECONDS = 0.2


class Slots:
    """Limits how many queued tasks work at once.

    A free slot goes to whoever is first in `queue`. A task that is not in it needs none.
    """

    def __init__(self, count: int = 0, queue: Sequence[str] = ()) -> None:
        self._count, self._queue = count, list(queue)
        self._wanting = set(queue)
        self._holding: set[str] = set()
        self._asking: Counter[str] = Counter()
        self._changed = threading.Condition()

    def take(self, task_id: str, stop: threading.Event) -> None:
        """Waits for a slot, unless the task has one. Raises Stopped if `stop` comes first."""
        with self._changed:
            while task_id in self._queue and task_id not in self._holding:
                self._wanting.add(task_id)
                is_next = task_id == min(self._wanting, key=self._queue.index)
                if is_next and len(self._holding) < self._count:
                    self._holding.add(task_id)
                    self._wanting.discard(task_id)
                    self._changed.notify_all()
                elif stop.is_set():
                    self._wanting.discard(task_id)
                    raise Stopped
                else:
                    self._changed.wait(_LOOK_FOR_A_STOP_SECONDS)

    def leave(self, task_id: str) -> None:
        """Releases the task's slot, unless another of its units, candidates or reviewers has a turn."""
        with self._changed:
            if task_id in self._holding and not self._asking[task_id]:
                self._holding.remove(task_id)
                self._changed.notify_all()

    @contextmanager
    def asking(self, task_id: str, stop: threading.Event) -> Iterator[None]:
        with self._changed:
            self.take(task_id, stop)
            self._asking[task_id] += 1
        try:
            yield
        finally:
            with self._changed:
                self._asking[task_id] -= 1
