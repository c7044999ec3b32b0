"""An outcome as the one JSON object that programs read."""

from collections.abc import Callable
from typing import Any

import msgspec

from rolemux.credentials import redactor
from rolemux.outcome import Advisory, Json, Outcome
from rolemux.tasks import limits


def envelope(outcome: Outcome[object], command: str) -> Json:
    cut: list[Advisory] = []
    result = _bounded(_public(msgspec.to_builtins(outcome.result)), cut)
    whole = {
        "ok": outcome.exit_code == 0,
        "command": command,
        "task": outcome.task,
        "result": result,
        "error": outcome.error,
        "advisories": [*outcome.advisories, *cut][-limits.NAMES_IN_A_RESULT :],
    }
    tidied: Json = _tidied(msgspec.to_builtins(whole), redactor())
    return tidied


def _public(result: Any) -> Any:
    """A result without the fields that only RoleMux's own faces read, whose names start with `_`."""
    if not isinstance(result, dict):
        return result
    return {key: value for key, value in result.items() if not key.startswith("_")}


def _bounded(value: Any, cut: list[Advisory]) -> Any:
    """A value with its lists cut to their limits.

    A list that is too long keeps its beginning, and its full length stands beside it.
    """
    if isinstance(value, list | tuple):
        return [_bounded(item, cut) for item in value]
    if not isinstance(value, dict):
        return value
    fields = dict(value)
    for key, items in value.items():
        if not items or not isinstance(items, list | tuple):
            continue
        most = limits.NAMES_IN_A_RESULT if isinstance(items[0], str) else limits.ROWS_IN_A_RESULT
        if len(items) > most:
            fields |= {key: items[:most], f"{key}_total": len(items)}
            cut.append(Advisory("LIST_CUT", f"`{key}` holds the first {most:,} of {len(items):,}."))
    return {key: _bounded(item, cut) for key, item in fields.items()}


def _tidied(value: Any, redact: Callable[[str], str]) -> Any:
    """A value without its empty fields and its credentials."""
    if isinstance(value, dict):
        pruned = {key: _tidied(item, redact) for key, item in value.items()}
        return {key: item for key, item in pruned.items() if item not in (None, "", [], {})}
    if isinstance(value, list | tuple):
        return [_tidied(item, redact) for item in value]
    return redact(value) if isinstance(value, str) else value
