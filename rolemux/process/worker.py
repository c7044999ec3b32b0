"""Keeps RoleMux's own workers from changing tasks. The command line and the MCP server ask at their doors."""

import os

from rolemux.errors import RoleMuxError

WORKER_VARIABLE = "ROLEMUX_WORKER"


def refuse_in_worker() -> None:
    if os.environ.get(WORKER_VARIABLE):
        raise RoleMuxError(
            "WORKER",
            f"{WORKER_VARIABLE} is set, so this is one of RoleMux's own workers, which may not change "
            "tasks or grant trust. Do the assigned work directly and reply.",
        )
