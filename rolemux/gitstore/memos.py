"""Disposable files that spare a command from reading the same things again."""

from contextlib import suppress
from typing import TypeVar

import msgspec

from rolemux.config.disk import replace_bytes
from rolemux.gitstore.repository import Repository

Kept = TypeVar("Kept")


def read_memo(repo: Repository, name: str, shape: type[Kept]) -> Kept | None:
    """None if the memo is missing or damaged."""
    try:
        return msgspec.json.decode((repo.local_dir / name).read_bytes(), type=shape)
    except (OSError, ValueError):
        return None


def write_memo(repo: Repository, name: str, value: object) -> None:
    # A reader may lack the right to write, which only costs time.
    with suppress(OSError):
        replace_bytes(repo.local_dir / name, msgspec.json.encode(value), durable=False)
