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
    """Paths and programs' arguments are UTF-8 whatever the locale, which then only concerns the terminal."""
    if sys.getfilesystemencoding() != "utf-8" and not sys.flags.utf8_mode:
        terminal = f"terminal={sys.stdout.encoding if sys.stdout else 'utf-8'}"
        os.execv(sys.executable, [sys.executable, "-X", "utf8", "-X", terminal, *sys.orig_argv[1:]])
    for stream in (sys.stdin, sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            errors = "replace" if stream is sys.stdin else "backslashreplace"
            stream.reconfigure(encoding=sys._xoptions.get("terminal"), errors=errors)


if __name__ == "__main__":
    main()
