"""Feeds a process and reads it until it exits, whoever else still holds its pipes."""

import os
import selectors
import threading
from collections.abc import Iterator
from contextlib import suppress
from subprocess import Popen
from typing import Literal

Source = Literal["stdout", "stderr", "exit", "silence"]
_CHUNK_BYTES = 64 * 1024
_SILENCE_SECONDS = 0.05


class Pipes:
    """A process's stdin, stdout and stderr.

    `communicate` would also wait for a filter, or a hook's job, that outlives the process.
    """

    def __init__(self, process: Popen[bytes]) -> None:
        assert process.stdin
        self._process, self._stdin = process, process.stdin
        self._unsent = bytearray()
        self._last_input = False
        self._exited = False
        self._selector = selectors.PollSelector()
        os.set_blocking(self._stdin.fileno(), False)
        for name, pipe in (("stdout", process.stdout), ("stderr", process.stderr)):
            if pipe:
                self._selector.register(pipe, selectors.EVENT_READ, name)
        self._exit_seen, exit_told = os.pipe()
        self._selector.register(self._exit_seen, selectors.EVENT_READ, "exit")
        threading.Thread(target=self._await_exit, args=[exit_told], daemon=True).start()

    def close(self) -> None:
        self._selector.close()
        os.close(self._exit_seen)

    def send(self, data: bytes, *, last: bool = False) -> None:
        """Writes to stdin without blocking: the rest goes out while output is read. `last` closes stdin."""
        self._unsent += data
        self._last_input |= last
        self._feed()

    def read(self) -> Iterator[tuple[Source, bytes]]:
        """Output as it comes, and each moment of silence. After the exit, only what is already there."""
        while True:
            ready = self._selector.select(0 if self._exited else _SILENCE_SECONDS)
            if not ready and self._exited:
                return
            if not ready:
                yield "silence", b""
            for key, _ in ready:
                if key.data == "stdin":
                    self._feed()
                elif data := os.read(key.fd, _CHUNK_BYTES):
                    yield key.data, data
                else:
                    self._selector.unregister(key.fd)
                    if key.data == "exit":
                        self._exited = True
                        yield "exit", b""

    def _await_exit(self, exit_told: int) -> None:
        self._process.wait()
        os.close(exit_told)

    def _feed(self) -> None:
        if self._stdin.closed:
            return
        with suppress(KeyError):
            self._selector.unregister(self._stdin)
        try:
            del self._unsent[: os.write(self._stdin.fileno(), self._unsent)]
        except BlockingIOError:
            pass
        except BrokenPipeError:
            self._unsent.clear()
        if self._unsent:
            self._selector.register(self._stdin, selectors.EVENT_WRITE, "stdin")
        elif self._last_input:
            self._stdin.close()
