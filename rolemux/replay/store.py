"""Keeps replays, and what each commit's tests showed, beside the tasks' records. No ref holds any of it."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

import msgspec

from rolemux.config.disk import replace_bytes
from rolemux.errors import EXIT_FAILED, RoleMuxError
from rolemux.gitstore.repository import Repository
from rolemux.process.locks import FileLock
from rolemux.replay.records import Replay

Kept = TypeVar("Kept")


@contextmanager
def replaying(repo: Repository) -> Iterator[None]:
    """The sole right to mine and to replay in this clone."""
    lock = FileLock(repo.local_dir / "replays" / "lock")
    if not lock.try_acquire():
        message = (
            "Another `rolemux replay` is running in this repository. Wait for it, or stop it. "
            "`rolemux replay --id ID --dry-run` shows how far it has come."
        )
        raise RoleMuxError("IN_FLIGHT", message, exit_code=EXIT_FAILED, retryable=True)
    try:
        yield
    finally:
        lock.release()


def _file(repo: Repository, replay_id: str) -> Path:
    return repo.local_dir / "replays" / f"{replay_id}.json"


def find_replay(repo: Repository, replay_id: str) -> Replay | None:
    try:
        return msgspec.json.decode(_file(repo, replay_id).read_bytes(), type=Replay)
    except FileNotFoundError:
        return None
    except msgspec.DecodeError as error:
        message = f"{_file(repo, replay_id)} is damaged ({error}). Mend it, or choose another --id."
        raise RoleMuxError("BAD_STATE", message) from None


def save_replay(repo: Repository, replay: Replay) -> None:
    replace_bytes(_file(repo, replay.id), msgspec.json.encode(replay))


class Findings:
    """What mining has found with one set of checks and dependencies. Losing it costs only time."""

    def __init__(self, repo: Repository, key: str) -> None:
        self._folder = repo.local_dir / "replays" / "mined" / key

    def find(self, name: str, shape: type[Kept]) -> Kept | None:
        with suppress(FileNotFoundError, msgspec.DecodeError):
            return msgspec.json.decode((self._folder / f"{name}.json").read_bytes(), type=shape)
        return None

    def keep(self, name: str, found: object) -> None:
        replace_bytes(self._folder / f"{name}.json", msgspec.json.encode(found), durable=False)
