"""A program on a terminal, with a person who reads and types."""

import os
import pty
import re
import select
import subprocess
import termios
from contextlib import contextmanager, suppress
from functools import lru_cache

import psutil

from tests.support.waiting import PATIENCE_SECONDS, wait_until

_CONTROL = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|\r")
_MOVE = re.compile(r"\x1b\[(\d*)([ABCDJK])")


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
        return list(_drawn(self.received, coloured))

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
        self.type(f"{text}\n")

    def type(self, keys):
        os.write(self.descriptor, keys.encode())

    def close(self):
        """Hangs up, and leaves the descriptor's number in use."""
        with open(os.devnull) as nothing:
            os.dup2(nothing.fileno(), self.descriptor)


@lru_cache(maxsize=1)  # Whoever waits for a prompt looks again and again.
def _drawn(output, coloured):
    """The lines that are left once the cursor's moves and the erasures have been followed."""
    lines, row, column = [""], 0, 0
    for piece in re.split(f"(\n|\b|{_CONTROL.pattern})", output.decode(errors="replace")):
        move = _MOVE.fullmatch(piece)
        number, kind = (int(move[1] or 1), move[2]) if move else (1, piece)
        if move and kind in "JK":
            lines[row] = lines[row][: column if number == 1 else 0]
            if kind == "J":
                del lines[row + 1 :]
        elif piece == "\r":
            column = 0
        elif piece == "\n" or (move and kind in "AB"):
            row = max(row + (-number if kind == "A" else number), 0)
            lines += [""] * (row + 1 - len(lines))
        elif piece == "\b" or move:
            column = max(column + (number if kind == "C" else -number), 0)
        elif not _CONTROL.fullmatch(piece) or (coloured and piece.endswith("m")):
            lines[row] = lines[row][:column].ljust(column) + piece + lines[row][column + len(piece) :]
            column += len(piece)
    return lines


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
