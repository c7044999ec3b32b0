"""One line of `doctor`'s report."""

from typing import Literal

from msgspec import Struct

Status = Literal["ok", "warning", "failed"]


class Check(Struct, frozen=True):
    name: str
    status: Status
    """Only a failure keeps a task from running."""
    detail: str
    remedy: str = ""
    version: str = ""
    billing: str = ""
    caveat: str = ""
