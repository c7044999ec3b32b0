"""A copy of a Copilot session under a new id. Its command line has no way to fork one."""

import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from rolemux.providers.copilot.home import copilot_home

_FILES_THAT_NAME_IT = ("events.jsonl", "workspace.yaml")


@contextmanager
def copy_of(session: str) -> Iterator[str]:
    """The id of the copy, which lasts for the block. A kill leaves the original as it was.

    If the session is gone, so is the copy, and Copilot says so.
    """
    sessions, copy = copilot_home() / "session-state", str(uuid.uuid4())
    try:
        (sessions / copy).mkdir(mode=0o700, parents=True)
        for name in _FILES_THAT_NAME_IT:
            with suppress(FileNotFoundError):
                original = (sessions / session / name).read_bytes()
                (sessions / copy / name).write_bytes(original.replace(session.encode(), copy.encode()))
        if not (sessions / copy / "events.jsonl").exists():
            shutil.rmtree(sessions / copy)
        yield copy
    finally:
        shutil.rmtree(sessions / copy, ignore_errors=True)
