"""A program on a terminal, with a person who reads and types."""

import os
import pty
import re
import select
import subprocess
import termios
from contextlib import contextmanager, suppress

import psutil

from tests.support.waiting import PATIENCE_SECONDS, wait_until

_CONTROL = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|\r")
_UP, _ERASE = "\x1b[1A", "\x1b[2K"


class Terminal:
    def __init__(self, descriptor, process):
        self.descriptor, self.process = descriptor, process
        self.received = b""

    def lines(self, *, coloured=False):
        """What has stayed on the screen since the last thing typed. Live progress erases its own lines."""
        with suppress(OSError):  # Linux reports the end of the program's output as an error.
            while select.select([self.descriptor], [], [], 0)[0] and (
                more := os.read(self.descriptor, 65536)
            ):
                self.received += more
        lines = [""]
        for piece in re.split(f"(\n|{_CONTROL.pattern})", self.received.decode(errors="replace")):
            if piece == "\n":
                lines.append("")
            elif piece == _UP:
                lines = lines[:-1] or [""]
            elif piece == _ERASE:
                lines[-1] = ""
            elif not _CONTROL.fullmatch(piece) or (coloured and piece.endswith("m")):
                lines[-1] += piece
        return lines

    def wait_for(self, *prompts):
        """Returns the first of these that the program stops at, or None if it ends instead."""

        def reached():
            return next((each for each in prompts if self.lines()[-1].rstrip().endswith(each)), None)

        try:
            wait_until(lambda: self.process.poll() is not None or reached())
        except AssertionError:
            raise AssertionError("\n".join([f"None of {prompts} came after:", *self.lines()])) from None
        return reached()

    def enter(self, text):
        self.received = b""
        os.write(self.descriptor, f"{text}\n".encode())


@contextmanager
def on_a_terminal(command, *, env, columns=110):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (50, columns))
    env = env | {"TERM": "xterm-256color", "PAGER": "cat"}
    process = subprocess.Popen(command, env=env, preexec_fn=lambda: os.login_tty(theirs))
    os.close(theirs)
    try:
        yield Terminal(ours, process)
    finally:
        if process.poll() is None:
            for child in psutil.Process(process.pid).children(recursive=True):
                with suppress(psutil.NoSuchProcess):
                    child.kill()
            process.kill()
        os.close(ours)
        process.wait(PATIENCE_SECONDS)
