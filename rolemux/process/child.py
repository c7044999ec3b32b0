"""A child process that leaves nothing running behind it."""

import os
import re
import sys
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, suppress
from io import BytesIO
from pathlib import Path
from subprocess import DEVNULL, PIPE, STDOUT, Popen, TimeoutExpired
from typing import Self

from rolemux.credentials import redacted
from rolemux.process.environment import worker_env
from rolemux.process.locks import FileLock
from rolemux.process.pipes import Pipes
from rolemux.process.worktree_env import with_python_hook

MAX_EVENT_BYTES = 32 * 1024 * 1024
_STDERR_TAIL_BYTES = 4000
_DISMISSAL_SECONDS = 5
COLOUR = re.compile(r"\x1b\[[\d;]*m")
# It reads the child's id, then a word of farewell. A pipe that closes before that means RoleMux has died.
# It ignores the polite signals, which a host may send to RoleMux's whole tree of processes.
_SCRIPT = 'trap "" HUP INT TERM; read leader; read farewell || exec "$@" "$leader"'


class Stopped(Exception):
    """`stop` was set, or the time ran out."""


class EventTooLarge(Exception):
    """A line of output is longer than MAX_EVENT_BYTES."""


class Child:
    """A running program. Leaving the context ends it and all its descendants, as does RoleMux's death."""

    def __init__(
        self,
        command: Sequence[str],
        *,
        cwd: Path,
        env: Mapping[str, str] | None = None,
        scratch: Path | None = None,
        stop: threading.Event | None = None,
        timeout: float = 0,
        merge_stderr: bool = False,
    ) -> None:
        """`env` is the whole environment, by default `worker_env()`. Children of one `scratch` take turns."""
        self._command, self._cwd, self._merge_stderr = command, cwd, merge_stderr
        self._env = with_python_hook(worker_env() if env is None else env, cwd) | {"PWD": str(cwd)}
        self._lock = FileLock(scratch / "process.lock") if scratch else None
        self._stop = stop or threading.Event()
        self._timeout = timeout
        self._stderr = b""

    def __enter__(self) -> Self:
        """Raises Stopped, or OSError when the program cannot be started."""
        if self._stop.is_set() or (self._lock and not self._lock.acquire_unless(self._stop)):
            raise Stopped
        with ExitStack() as cleanup:
            if self._lock:
                cleanup.callback(self._lock.release)
            self._watchdog = Watchdog(self._lock.descriptor if self._lock else None)
            cleanup.callback(self._watchdog.close)
            self._process = cleanup.enter_context(self._start_program())
            self._watchdog.watch(self._process.pid)
            cleanup.callback(self._watchdog.end_family)
            self._deadline = time.monotonic() + (self._timeout or float("inf"))
            self._pipes = cleanup.enter_context(closing(Pipes(self._process)))
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def send(self, text: str, *, last: bool = False) -> None:
        """Writes to the program's stdin without blocking. `last` closes it."""
        self._pipes.send(text.encode(errors="replace"), last=last)

    def lines(self, *, idling: bool = False) -> Iterator[bytes]:
        """Each line of stdout, with its newline, until the program exits. Raises Stopped or EventTooLarge.

        `idling` adds b"" for each moment of silence, for a caller that has something else to watch.
        """
        line = bytearray()
        for chunk in self.chunks():
            if idling and not chunk:
                yield b""
            for piece in BytesIO(chunk):
                line += piece
                if len(line) > MAX_EVENT_BYTES:
                    raise EventTooLarge
                if line.endswith(b"\n"):
                    yield bytes(line)
                    line.clear()
        if line:
            yield bytes(line)

    def chunks(self) -> Iterator[bytes]:
        """Stdout as it comes, b"" in silence, until the program exits, whoever else holds the pipe."""
        # Loaded while the program starts up, so that it delays neither the start nor the end.
        import rolemux.process.reaper  # noqa: F401

        self._require_not_stopped()
        for source, data in self._pipes.read():
            if source == "exit":
                self._watchdog.end_family()
            elif source == "stderr":
                self._stderr = (self._stderr + data)[-_STDERR_TAIL_BYTES:]
            else:
                yield data
            self._require_not_stopped()

    def dismiss(self) -> None:
        """Closes the program's stdin, and gives it a moment to exit by itself."""
        self.send("", last=True)
        with suppress(TimeoutExpired):
            self._process.wait(_DISMISSAL_SECONDS)

    @property
    def is_running(self) -> bool:
        return self._process.poll() is None

    @property
    def exit_code(self) -> int:
        """Waits for the exit code. As in a shell, a killed program has 128 plus the signal's number."""
        code = self._process.wait()
        if code < 0:
            return 128 - code
        return code

    @property
    def stderr(self) -> str:
        """The end of what the program has written to stderr, without colours or credentials."""
        return redacted(COLOUR.sub("", self._stderr.decode(errors="replace"))).strip()

    def _require_not_stopped(self) -> None:
        if self._stop.is_set() or time.monotonic() > self._deadline:
            raise Stopped

    def _start_program(self) -> Popen[bytes]:
        return Popen(
            self._command,
            bufsize=0,
            cwd=self._cwd,
            env=self._env | {self._watchdog.marker: "1"},
            stdin=PIPE,
            stdout=PIPE,
            stderr=STDOUT if self._merge_stderr else PIPE,
            start_new_session=True,
        )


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

    def end_family(self) -> None:
        from rolemux.process.reaper import end_family

        if self._leader:
            end_family(self.marker, self._leader, self._shell.pid)
            self._leader = None
            self._tell("done\n")

    def close(self) -> None:
        """Waits for the shell to exit. Unless `end_family` has finished, the shell does that work first."""
        self._shell.communicate()

    def _tell(self, line: str) -> None:
        assert self._shell.stdin
        with suppress(BrokenPipeError):
            self._shell.stdin.write(line.encode())
