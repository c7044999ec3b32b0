"""The `rolemux` command."""

import gc
import io
import os
import sys
from typing import NoReturn


def main() -> NoReturn:
    _use_utf8_inside()
    # Importing only allocates, so collecting garbage during it is wasted.
    gc.set_threshold(200_000)
    from rolemux.cli import run_and_exit

    run_and_exit()


def _use_utf8_inside() -> None:
    """Restarts in UTF-8 mode under a locale such as Latin-1, which then only concerns the terminal.

    Otherwise a path or an argument with a character that the locale lacks could not be passed on.
    """
    if sys.getfilesystemencoding() != "utf-8" and not sys.flags.utf8_mode:
        terminal = f"terminal={sys.stdout.encoding if sys.stdout else 'utf-8'}"
        os.execv(sys.executable, [sys.executable, "-X", "utf8", "-X", terminal, *sys.orig_argv[1:]])
    for stream in (sys.stdin, sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            errors = "replace" if stream is sys.stdin else "backslashreplace"
            stream.reconfigure(encoding=sys._xoptions.get("terminal"), errors=errors)


if __name__ == "__main__":
    main()
