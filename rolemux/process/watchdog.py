"""A shell that sleeps on a pipe, and ends a child's whole family if RoleMux dies before it can."""

import os
import sys
from contextlib import suppress
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen

# It reads the child's id, then a word of farewell. A pipe that closes before that means RoleMux has died.
# It ignores the polite signals, which a host may send to RoleMux's whole tree of processes.
_SCRIPT = 'trap "" HUP INT TERM; read leader; read farewell || exec "$@" "$leader"'


class Watchdog:
    def __init__(self, lock: int | None) -> None:
        """Starts the shell. It inherits `lock`, which so stays locked until the family is dead."""
        # A variable's name. Each child has its own, so that the descendants of a nested RoleMux bear both.
        self.marker = f"ROLEMUX_CHILD_{os.urandom(8).hex()}"
        self._leader: int | None = None
        # -P and the root folder keep the repository's files off Python's import path.
        reaper = [sys.executable, "-P", str(Path(__file__).with_name("reaper.py")), self.marker]
        self._shell = Popen(
            ["/bin/sh", "-c", _SCRIPT, "rolemux-watchdog", *reaper],
            bufsize=0,
            cwd="/",
            stdin=PIPE,
            stdout=DEVNULL,
            stderr=DEVNULL,
            pass_fds=() if lock is None else (lock,),
            start_new_session=True,
        )

    def watch(self, leader: int) -> None:
        self._leader = leader
        self._tell(f"{leader}\n")

    def end_family(self, *, patiently: bool = True) -> None:
        from rolemux.process.reaper import GRACE_SECONDS, end_family

        if self._leader:
            end_family(self.marker, self._leader, self._shell.pid, GRACE_SECONDS if patiently else 0)
            self._leader = None
            self._tell("done\n")

    def close(self) -> None:
        """Waits for the shell to exit. Unless `end_family` has finished, the shell does that work first."""
        self._shell.communicate()

    def _tell(self, line: str) -> None:
        assert self._shell.stdin
        with suppress(BrokenPipeError):
            self._shell.stdin.write(line.encode())
