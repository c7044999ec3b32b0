"""Which values of a repository's files a person has seen and accepted."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec

from rolemux.config.disk import editing, home_folder, read_text, replace_text
from rolemux.errors import RoleMuxError

_NO_LOOSER = {
    "off": ("off", "auto", "required", "listed"),
    "auto": ("auto", "required", "listed"),
    "required": ("required",),
    "listed": ("listed",),
}


def guarded_values(table: Mapping[str, Any], below: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """The values of a RoleMux file that run a command, redirect a request or choose a file to write.

    `below` holds the settings that the file is laid over, if they are known.
    """
    tools = table.get("tools", {})
    values = {
        "checks": table.get("checks"),
        "worktree.setup": table.get("worktree", {}).get("setup"),
        "worktree.root": table.get("worktree", {}).get("root"),
        "notify": table.get("notify"),
        "github": table.get("github"),
        "tools.shell": tools.get("shell"),
        "tools.web_fetch_private": tools.get("web_fetch_private"),
        "chat.session_db_path": table.get("chat", {}).get("session_db_path"),
        **{f"providers.{name}": settings for name, settings in table.get("providers", {}).items()},
    }
    return {key: value for key, value in values.items() if value} | _loosening(
        table.get("sandbox", {}), below
    )


def _loosening(sandbox: Mapping[str, Any], below: Mapping[str, Any] | None) -> dict[str, Any]:
    """The [sandbox] values that give commands more than the user's own settings do, or could."""
    loose = {key: sandbox[key] for key in ("network", "writable") if sandbox.get(key)}
    own = None if below is None else below.get("sandbox", {})
    if sandbox.get("checks") is False and (own is None or own.get("checks")):
        loose["checks"] = False
    if (mode := sandbox.get("mode")) and (own is None or mode not in _NO_LOOSER[own.get("mode", "auto")]):
        loose["mode"] = mode
    return {f"sandbox.{key}": value for key, value in loose.items()}


def untrusted_keys(file: Path, values: Mapping[str, Any]) -> frozenset[str]:
    accepted = _records().get(_name(file), {}) if values else {}
    return frozenset(key for key, value in values.items() if accepted.get(key) != _digest(value))


def record_trust(file: Path, values: Mapping[str, Any]) -> None:
    if not values:
        return
    with editing("trust"):
        records = _records()
        records.setdefault(_name(file), {}).update({key: _digest(value) for key, value in values.items()})
        replace_text(_store(), json.dumps(records, indent=2) + "\n")


def _name(file: Path) -> str:
    # The file's own symlink is not followed: it could point into another, trusted, repository.
    return str(file.parent.resolve() / file.name)


def _store() -> Path:
    return home_folder() / "trust.json"


def _records() -> dict[str, dict[str, str]]:
    try:
        stored = json.loads(read_text(_store())) if _store().exists() else {}
        return msgspec.convert(stored, dict[str, dict[str, str]])
    except ValueError as error:
        message = f"{_store()} is damaged ({error}). Delete it, then run `rolemux trust` again."
        raise RoleMuxError("BAD_CONFIG", message) from None


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()
