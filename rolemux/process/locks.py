"""OS file locks. The kernel frees one when its holder dies, so no process id has to be trusted."""

import fcntl
import os
import threading
from pathlib import Path
from typing import Self

from rolemux.process.folders import make_folder

_POLL_SECONDS = 0.02


class FileLock:
    """An exclusive or shared `flock` on a file, which is made if need be."""

    def __init__(self, path: Path, *, shared: bool = False, descriptor: int | None = None) -> None:
        """`descriptor` adopts a lock that a parent process took and passed on."""
        self.path = path
        self.descriptor = descriptor
        self._mode = fcntl.LOCK_SH if shared else fcntl.LOCK_EX

    def try_acquire(self) -> bool:
        return self._take(self._mode | fcntl.LOCK_NB)

    def acquire(self) -> None:
        self._take(self._mode)

    def acquire_unless(self, stop: threading.Event) -> bool:
        """Waits for the lock; False if `stop` was set first."""
        while not self.try_acquire():
            if stop.wait(_POLL_SECONDS):
                return False
        return True

    def release(self) -> None:
        if self.descriptor is not None:
            # Closing alone is too little: a child that another thread is spawning holds a copy for a moment.
            fcntl.flock(self.descriptor, fcntl.LOCK_UN)
            self.hand_over()

    def hand_over(self) -> None:
        """Closes the descriptor without unlocking, for a child that has inherited it."""
        if self.descriptor is not None:
            os.close(self.descriptor)
            self.descriptor = None

    def __enter__(self) -> Self:
        self.acquire()
        return self

    def __exit__(self, *_: object) -> None:
        self.release()

    def _take(self, mode: int) -> bool:
        make_folder(self.path.parent)
        descriptor = os.open(self.path, os.O_RDONLY | os.O_CREAT, 0o666)
        try:
            fcntl.flock(descriptor, mode)
        except BlockingIOError:
            os.close(descriptor)
            return False
        self.descriptor = descriptor
        return True


def is_held(path: Path) -> bool:
    """Whether someone holds `path` exclusively. It writes nothing, so it works in a read-only sandbox."""
    try:
        descriptor = os.open(path, os.O_RDONLY)
    except FileNotFoundError:
        return False
    try:
        fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
        fcntl.flock(descriptor, fcntl.LOCK_UN)
    except BlockingIOError:
        return True
    finally:
        os.close(descriptor)
    return False
