"""Brings a stored task of an earlier format up to today's. It is stored again only when it changes."""

import re
from typing import Any

import msgspec
from msgspec import Struct

from rolemux.tasks.task import Asking, AtGate, Gate, Halt, Idle, RoleName, Running, State

Fields = dict[str, Any]
_REVIEW_TEXT = re.compile(r"Review everything since (.*)\. No task was given")


class Format1Flags(Struct, frozen=True):
    """What format 2 stores as the one `state`."""

    running_since: str | None = None
    open_turns: tuple[RoleName, ...] = ()
    unfinished: bool = False
    halt: Halt | None = None
    question: str = ""


def migrated(fields: Fields) -> Fields:
    """Raises ValueError for a record that its own format does not allow."""
    if fields["format"] == 1:
        fields = _from_format_1(fields)
    return fields


def _from_format_1(fields: Fields) -> Fields:
    flags = msgspec.convert(fields, Format1Flags)
    gates = msgspec.convert(fields.get("gates", []), list[Gate])
    states: list[State] = []
    if flags.running_since:
        states.append(Running(flags.running_since, flags.open_turns))
    if flags.halt:
        states.append(flags.halt)
    if flags.question:
        states.append(Asking(flags.question))
    if gates and gates[-1].state == "open":
        states.append(AtGate())
    if len(states) > 1:
        raise ValueError("it is in more than one state at once")
    kept = {name: value for name, value in fields.items() if name not in Format1Flags.__struct_fields__}
    # Format 1 kept a review's base only in the text that it made for the reviewer.
    if fields.get("kind") == "review" and (base := _REVIEW_TEXT.match(fields["text"])):
        kept["base"] = base[1]
    state = states[0] if states else Idle(flags.unfinished)
    return kept | {"format": 2, "state": msgspec.to_builtins(state)}
