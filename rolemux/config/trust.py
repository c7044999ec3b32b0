"""Which values of a repository's files a person has seen and accepted."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec

from rolemux.config.disk import editing, home_folder, read_text, replace_text
from rolemux.config.schema import SandboxSettings
from rolemux.errors import RoleMuxError

# For each mode, those that allow nothing more.
_AS_STRICT = {
    "off": ("off", "auto", "required", "no_shell"),
    "auto": ("auto", "required", "no_shell"),
    "required": ("required",),
    "no_shell": ("no_shell",),
}
_OPENING_LISTS = ("ports", "hosts", "readable", "writable", "variables")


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
    guarded = {key: value for key, value in values.items() if value}
    own_sandbox = None if below is None else below.get("sandbox", {})
    for key, value in table.get("sandbox", {}).items():
        if _loosens_sandbox(key, value, own_sandbox):
            guarded[f"sandbox.{key}"] = value
    return guarded


def _loosens_sandbox(key: str, value: Any, own_table: Mapping[str, Any] | None) -> bool:
    """Whether a [sandbox] value allows more than the person's own table. Without that, whether it could."""
    own = msgspec.convert(own_table or {}, SandboxSettings)
    if key in _OPENING_LISTS:
        return bool(value) and (own_table is None or not set(value) <= set(getattr(own, key)))
    if key == "network":
        return bool(value) and not own.network
    if key == "checks":
        return value is False and (own_table is None or own.checks)
    if key == "mode":
        return own_table is None or SandboxSettings(mode=value).mode not in _AS_STRICT[own.mode]
    return False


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
