"""The usage limit that each model last ran into, which all the tasks of a clone share.

No provider says which of its other models a limit binds, so each has to find out by one request.
"""

from hashlib import sha256
from pathlib import Path

import msgspec

from rolemux.config.disk import replace_text
from rolemux.tasks.roles import Profile
from rolemux.tasks.usage_limits import UsageLimit
from rolemux.workspace.workspace import Workspace


def _folder(workspace: Workspace) -> Path:
    return workspace.repo.local_dir / "usage-limits"


def _file(workspace: Workspace, profile: Profile) -> Path:
    model = sha256(profile.model.encode(errors="replace")).hexdigest()[:16]
    return _folder(workspace) / f"{profile.provider}@{model}.json"


def known_limit(workspace: Workspace, profile: Profile) -> UsageLimit | None:
    try:
        return msgspec.json.decode(_file(workspace, profile).read_bytes(), type=UsageLimit)
    except (FileNotFoundError, msgspec.DecodeError):
        return None  # Losing it costs one request.


def note_limit(workspace: Workspace, profile: Profile, limit: UsageLimit) -> None:
    replace_text(_file(workspace, profile), msgspec.json.encode(limit).decode(), durable=False)


def forget_limit(workspace: Workspace, profile: Profile) -> None:
    """This also wakes the tasks that sleep through it."""
    _file(workspace, profile).unlink(missing_ok=True)


def forget_limits(workspace: Workspace, provider: str) -> None:
    """The same for every model of a provider."""
    for file in _folder(workspace).glob(f"{provider}@*.json"):
        file.unlink(missing_ok=True)
