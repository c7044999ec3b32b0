"""Who is working on a task. Liveness is an OS lock, so a record that says "running" can be checked."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rolemux.process.locks import FileLock, is_held


class Busy(Exception):
    """Someone else holds the task."""


class Claims:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._held: dict[tuple[int, str], tuple[FileLock, FileLock]] = {}

    def _locks(self, task_id: str, descriptors: tuple[int, int] | None = None) -> tuple[FileLock, FileLock]:
        # Two, because looking at a lock takes it for a moment, which must not turn a real claim away.
        claim, live = descriptors or (None, None)
        return (
            FileLock(self._folder / f"{task_id}.claim", descriptor=claim),
            FileLock(self._folder / f"{task_id}.live", descriptor=live),
        )

    @contextmanager
    def hold(self, task_id: str, inherited: tuple[int, int] | None = None) -> Iterator[None]:
        """Raises Busy at once if the task is taken. A thread may nest it."""
        key = (threading.get_ident(), task_id)
        if key in self._held:
            yield
            return
        claim, live = self._locks(task_id, inherited)
        if not inherited and not claim.try_acquire():
            raise Busy
        try:
            if not inherited:
                live.acquire()
            self._held[key] = (claim, live)
            yield
        finally:
            self._held.pop(key, None)
            # In this order, whoever has seen the task go idle can also claim it.
            claim.release()
            live.release()

    @contextmanager
    def handing_over(self, task_id: str) -> Iterator[tuple[int, int]]:
        """The descriptors for a child process to inherit, which then is the only holder."""
        claim, live = self._held[threading.get_ident(), task_id]
        assert claim.descriptor is not None and live.descriptor is not None
        yield claim.descriptor, live.descriptor
        claim.hand_over()
        live.hand_over()
        del self._held[threading.get_ident(), task_id]

    def forget(self, task_id: str) -> None:
        """Removes the lock files of a task that no longer exists. For the holder of its claim."""
        for lock in (*self._locks(task_id), self.cancelling(task_id)):
            lock.path.unlink(missing_ok=True)

    def held(self) -> list[str]:
        """The tasks that this command has claimed, in any of its threads."""
        return [task_id for _, task_id in list(self._held)]

    def is_running(self, task_id: str) -> bool:
        """Whether anyone but this thread holds the task."""
        return (threading.get_ident(), task_id) not in self._held and is_held(self._locks(task_id)[1].path)

    def cancelling(self, task_id: str) -> FileLock:
        """Holding this asks the task's operation to stop. A lock, unlike a file, cannot go stale."""
        return FileLock(self._folder / f"{task_id}.cancel")

    def is_cancelled(self, task_id: str) -> bool:
        return is_held(self.cancelling(task_id).path)
