"""The usage limit that each provider last reported, which all the tasks of a clone share."""

from pathlib import Path

import msgspec

from rolemux.config.disk import replace_text
from rolemux.tasks.usage_limits import UsageLimit
from rolemux.workspace.workspace import Workspace


def _file(workspace: Workspace, provider: str) -> Path:
    return workspace.repo.local_dir / "usage-limits" / f"{provider}.json"


def known_limit(workspace: Workspace, provider: str) -> UsageLimit | None:
    try:
        return msgspec.json.decode(_file(workspace, provider).read_bytes(), type=UsageLimit)
    except (FileNotFoundError, msgspec.DecodeError):
        return None  # Losing it costs one request.


def note_limit(workspace: Workspace, provider: str, limit: UsageLimit) -> None:
    replace_text(_file(workspace, provider), msgspec.json.encode(limit).decode(), durable=False)


def forget_limit(workspace: Workspace, provider: str) -> None:
    """This also wakes the tasks that sleep through it."""
    _file(workspace, provider).unlink(missing_ok=True)
