"""An outcome as the one JSON object that programs read."""

from collections.abc import Callable
from typing import Any

import msgspec

from rolemux.credentials import redactor
from rolemux.outcome import Json, Outcome


def envelope(outcome: Outcome[object], command: str) -> Json:
    whole = {
        "ok": outcome.exit_code == 0,
        "command": command,
        "task": outcome.task,
        "result": outcome.result,
        "error": outcome.error,
        "advisories": outcome.advisories,
    }
    tidied: Json = _tidied(msgspec.to_builtins(whole), redactor())
    return tidied


def _tidied(value: Any, redact: Callable[[str], str]) -> Any:
    """Without empty fields and without credentials."""
    if isinstance(value, dict):
        pruned = {key: _tidied(item, redact) for key, item in value.items()}
        return {key: item for key, item in pruned.items() if item not in (None, "", [], {})}
    if isinstance(value, list | tuple):
        return [_tidied(item, redact) for item in value]
    return redact(value) if isinstance(value, str) else value
