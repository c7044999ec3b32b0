"""What the parts of one running operation share."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from rolemux.gitstore import refs
from rolemux.outcome import Advisory
from rolemux.tasks.ids import root_id
from rolemux.tasks.task import Halt, Task
from rolemux.workflow.neighbours import Neighbours
from rolemux.workflow.tree_watch import TreeWatch
from rolemux.workflow.workspace import Subject, Workspace

if TYPE_CHECKING:
    from concurrent.futures import ThreadPoolExecutor

Transition = Callable[[Task], Task]
_TICK_SECONDS = 0.1


class Halted(Exception):
    """The operation cannot go on."""

    def __init__(self, halt: Halt) -> None:
        self.halt = halt


class Operation:
    def __init__(self, workspace: Workspace, task: Task) -> None:
        self.workspace = workspace
        self.task = task
        self.stop = threading.Event()
        self.neighbours = Neighbours(workspace, self.stop)
        self.tree = TreeWatch(workspace, task, self.neighbours)
        self.advisories: list[Advisory] = []
        self._deferred: list[Transition] = []

    def defer(self, change: Transition) -> None:
        """Applies `change` now and stores it with the next record, which saves a durable write."""
        self._deferred.append(change)
        self.task = change(self.task)

    def record(self, subject: Subject, *changes: Transition, quietly: bool = False) -> None:
        def all_changes(task: Task) -> Task:
            for change in (*self._deferred, *changes):
                task = change(task)
            return task

        with refs.writing(self.workspace.repo):
            self.task = task = self.workspace.record(self.task.id, subject, all_changes)
            self._deferred = []
        if not quietly:
            self.workspace.announce(task.id, subject(task) if callable(subject) else subject)

    def is_stopped(self) -> bool:
        claims = self.workspace.claims
        task_ids = {self.task.id, root_id(self.task.id)}
        if self.workspace.interrupted.is_set() or any(map(claims.is_cancelled, task_ids)):
            self.stop.set()
        return self.stop.is_set()


def thread_pool(size: int) -> "ThreadPoolExecutor":
    """For roles that work at the same time."""
    from concurrent.futures import ThreadPoolExecutor

    if size > 1:
        # pydantic's modules import each other, and two threads that load them at once can see half of one.
        import rolemux.tasks.replies  # noqa: F401
    return ThreadPoolExecutor(max(size, 1))


@contextmanager
def ticking(tick: Callable[[], object]) -> Iterator[None]:
    """Calls `tick` ten times a second, so that limits and cancellation hold while a provider is silent."""
    done = threading.Event()

    def run() -> None:
        while not done.wait(_TICK_SECONDS):
            tick()

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
