"""Tells a command that waits from one that works."""

import time
from contextlib import suppress

import psutil

_LOOK_EVERY_SECONDS = 1
# Less than this is what a waiting program spends on its timers.
_WORK_SECONDS = 0.5


class Idleness:
    """Measures for how long the programs that this process has started have done next to nothing."""

    def __init__(self) -> None:
        self._looked = self._worked = time.monotonic()
        self._spent: dict[int, float] = {}

    def look(self) -> None:
        """Is to be called often."""
        if time.monotonic() - self._looked < _LOOK_EVERY_SECONDS:
            return
        self._looked, spent = time.monotonic(), {}
        for process in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):
                times = process.cpu_times()
                spent[process.pid] = times.user + times.system
        if (
            spent.keys() != self._spent.keys()
            or sum(spent.values()) - sum(self._spent.values()) > _WORK_SECONDS
        ):
            self._worked, self._spent = self._looked, spent

    @property
    def seconds(self) -> float:
        """As of the last look."""
        return self._looked - self._worked
