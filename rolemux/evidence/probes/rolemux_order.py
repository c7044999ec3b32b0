"""What RoleMux wants of the probes in this folder. They run in the project's Python, of any version."""

from __future__ import annotations

import json
import os
import time

FOLDER = os.path.dirname(os.path.abspath(__file__))
_SWITCH = "ROLEMUX_PROBES"

with open(os.path.join(FOLDER, "order.json")) as _order:
    _ORDER = json.load(_order)
FILES: list[str] | None = _ORDER["files"]


def is_on() -> bool:
    return os.environ.get(_SWITCH) == FOLDER


def turn_off() -> None:
    """Once a runner has started, any runner that its tests start must be left alone."""
    os.environ.pop(_SWITCH, None)


def is_wanted(path: object) -> bool:
    return FILES is None or os.path.realpath(str(path)) in FILES


def new_report(runner: str) -> str:
    """Makes an empty file, which shows that the runner has started."""
    path = os.path.join(_ORDER["reports"], f"{int(time.time() * 1000)}-{os.getpid()}.{runner}")
    open(path, "w").close()
    return path
