"""Which values of a repository's files a person has seen and accepted."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec

from rolemux.config.disk import editing, home_folder, read_text, replace_text
from rolemux.errors import RoleMuxError


def untrusted_keys(file: Path, values: Mapping[str, Any]) -> frozenset[str]:
    accepted = _records().get(_name(file), {}) if values else {}
    return frozenset(key for key, value in values.items() if accepted.get(key) != _digest(value))


def was_trusted_before_directions(file: Path) -> bool:
    """Whether 0.1.0 or 0.2.0 began the file's record. They showed neither profiles nor `pxpipe`."""
    accepted = _records().get(_name(file), {})
    return bool(accepted) and "format" not in accepted


def record_trust(file: Path, values: Mapping[str, Any]) -> None:
    if not values:
        return
    with editing("trust"):
        records = _records()
        record = records.setdefault(_name(file), {"format": "2"})
        record.update({key: _digest(value) for key, value in values.items()})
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
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()
