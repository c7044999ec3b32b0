"""Ends every process that one child left behind. The watchdog runs this file when RoleMux has been killed."""

import os
import signal
import sys
import time
from contextlib import suppress

import psutil

GRACE_SECONDS = 1.0
_GIVE_UP_SECONDS = 10.0
_POLL_SECONDS = 0.005
_GONE = (psutil.Error, OSError)


def end_family(marker: str, leader: int, watchdog: int) -> None:
    """Ends a child and its descendants.

    `marker` names a variable of the child's environment, and `leader` is its process id, or 0 if unknown.
    """
    began = time.monotonic()
    sessions = {leader} - {0}
    while family := _find_family(marker, sessions, watchdog):
        # TERM comes first, since an agent saves its session and ends its own shell commands on it.
        if time.monotonic() < began + GRACE_SECONDS:
            number, deadline = signal.SIGTERM, began + GRACE_SECONDS
        else:
            number, deadline = signal.SIGKILL, began + _GIVE_UP_SECONDS
        for member in family:
            with suppress(*_GONE):
                member.send_signal(number)
        while any(map(_is_alive, family)) and time.monotonic() < deadline:
            time.sleep(_POLL_SECONDS)
        if time.monotonic() > began + _GIVE_UP_SECONDS:
            return


def _find_family(marker: str, sessions: set[int], watchdog: int) -> list[psutil.Process]:
    """The processes that bear the marker, descend from a member or share its session. Adds to `sessions`."""
    born = 0.0
    with suppress(*_GONE):
        born = psutil.Process(watchdog).create_time()
    younger = {}
    for pid in psutil.pids():
        with suppress(*_GONE):
            # The kernel's threads have no session, and are most of a small machine's processes.
            if not (session := os.getsid(pid)):
                continue
            process = psutil.Process(pid)
            if process.create_time() >= born and _is_alive(process):
                younger[process] = (process.ppid(), session)
    family = {process.pid: process for process in younger if _is_marked(process, marker)}
    while True:
        sessions.update(younger[member][1] for member in family.values())
        joined = {
            process.pid: process
            for process, (parent, session) in younger.items()
            if process.pid not in family and (parent in family or session in sessions)
        }
        if not joined:
            return list(family.values())
        family |= joined


def _is_marked(process: psutil.Process, marker: str) -> bool:
    with suppress(*_GONE):
        return marker in process.environ()
    return False


def _is_alive(process: psutil.Process) -> bool:
    with suppress(*_GONE):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


if __name__ == "__main__":
    end_family(sys.argv[1], int(sys.argv[2] or 0), os.getpid())
