"""Starts one of RoleMux's own modules as a process that outlives its caller."""

import sys
from collections.abc import Sequence
from subprocess import DEVNULL, run
from typing import IO


def start_daemon(
    module: str, *arguments: str, log: IO[bytes] | int = DEVNULL, inheriting: Sequence[int] = ()
) -> None:
    """Runs `python -m module` in the background. Of the caller's descriptors it gets only `inheriting`."""
    # -P keeps the current folder's modules off the import path.
    daemon = [sys.executable, "-P", "-X", "utf8", "-m", module, *arguments]
    # The shell leaves at once, so the daemon is nobody's child: a host that kills its tree misses it.
    run(
        ["/bin/sh", "-c", '"$@" &', "sh", *daemon],
        stdin=DEVNULL,
        stdout=log,
        stderr=log,
        pass_fds=inheriting,
        start_new_session=True,
        check=True,
    )
