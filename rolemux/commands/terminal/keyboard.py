"""The keys of the terminal that a command runs on."""

import os
import sys
import termios
from contextlib import suppress


def has_the_keyboard() -> bool:
    """False for a job in the background, which reading a key would stop, and on a closed terminal."""
    with suppress(OSError):
        return os.tcgetpgrp(sys.stdin.fileno()) == os.getpgrp()
    return False


def discard_typed_keys() -> None:
    """Drops what was typed ahead, so that it cannot answer a question that nobody has read."""
    if has_the_keyboard():
        with suppress(termios.error):
            termios.tcflush(sys.stdin, termios.TCIFLUSH)
