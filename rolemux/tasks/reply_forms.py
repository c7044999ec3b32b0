"""The form of each role's reply, and the check that a text has that form."""

import json
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from typing import Annotated, Any, Literal, TypeVar, get_args, get_origin

import msgspec
from msgspec import Meta, Struct

from rolemux.tasks.limits import REPLY_BYTES, size_of
from rolemux.tasks.plan import Complexity
from rolemux.tasks.roles import Role
from rolemux.tasks.task import Judgement, Severity
from rolemux.tasks.turns import BadReply

# Is given a text and whether it is a shell command, and returns what may be stored of it.
Scrub = Callable[[str, bool], str]
MOST_PROBLEMS = 8
_NO_NUL = r"^[^\x00]*$"
_COMMANDS = ("checks", "generate", "commands", "repro")
_TRIMMED = (*_COMMANDS, "objective", "reason", "message", "winner")
_ONE_FENCED_BLOCK = re.compile(r"(?:(?!```).)*```(?:json)?\s*(\{.*\})\s*```(?:(?!```).)*", re.DOTALL)

Words = Annotated[str, Meta(min_length=1, pattern=_NO_NUL)]


class Needed(Struct):
    paths: list[str] = []
    commands: list[Words] = []
    ports: list[int] = []
    readable: list[Words] = []


class AuthorReply(Struct, kw_only=True):
    question: str = ""
    needs: Needed | None = None
    summary: str = ""
    title: str = ""


class PlannedUnit(Struct, kw_only=True):
    id: str
    objective: Words
    instructions: str = ""
    scope: list[str]
    depends_on: list[str] = []
    context_group: str = ""
    context_files: list[str] = []
    symbols: list[str] = []
    estimated_minutes: Annotated[int, Meta(ge=0)] | Annotated[float, Meta(ge=0, le=sys.float_info.max)] = 5
    acceptance: list[str] = []
    checks: list[Words] = []
    generate: list[Words] = []


class PlannerReply(AuthorReply):
    status: Literal["ready", "needs_input"]
    complexity: Complexity | None = None
    units: list[PlannedUnit] = []
    checks: list[Words] = []


class Dispute(Struct):
    id: str
    reason: Words


class ImplementerReply(AuthorReply):
    status: Literal["done", "needs_input"]
    description: str = ""
    caveats: list[str] | None = None
    disputed: list[Dispute] = []


class NewFinding(Struct, kw_only=True):
    severity: Severity
    path: str | None = None
    line: Annotated[int, Meta(lt=2**31)] | None = None
    message: Words
    repro: Annotated[str, Meta(pattern=_NO_NUL)] = ""


class ReviewerReply(Struct):
    verdict: Judgement
    summary: str = ""
    resolved: list[str] = []
    findings: list[NewFinding] = []


class JudgeReply(Struct):
    winner: Words
    summary: str = ""


R = TypeVar("R", bound=Struct)
_SHAPES: dict[Role, type[Struct]] = {"planner": PlannerReply, "implementer": ImplementerReply}


def reply_problem(role: Role, text: str | None) -> str:
    """Why `text` lacks the form of this role's reply, or nothing."""
    try:
        parsed(text, _SHAPES.get(role, ReviewerReply), lambda words, _: words)
    except BadReply as bad:
        return str(bad)
    return ""


def parsed(text: str | None, shape: type[R], scrub: Scrub) -> R:
    if not text or not text.strip():
        raise BadReply("There was no reply.")
    if size_of(text) > REPLY_BYTES:
        raise BadReply(f"The reply is larger than {REPLY_BYTES:,} bytes.")
    fenced = None if text.lstrip().startswith("{") else _ONE_FENCED_BLOCK.fullmatch(text)
    try:
        data = _unwrapped(_decoded(fenced[1] if fenced else text), shape)
        if not isinstance(data, dict):
            raise BadReply("The reply is not one JSON object.")
        data = _cleaned("", data, scrub)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        raise BadReply("The reply is not one JSON object.") from None
    try:
        return msgspec.convert(data, shape, strict=False)
    except msgspec.ValidationError:
        raise BadReply(" ".join(islice(_problems(data, shape, ()), MOST_PROBLEMS))) from None


def unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """A JSON object's pairs as a table. A parser would drop the first of two values in silence."""
    table: dict[str, Any] = {}
    for key, value in pairs:
        if key in table and table[key] != value:
            raise BadReply(f"It has the key {key[:80]!r} twice in one object. Give it once.")
        table[key] = value
    return table


def _decoded(text: str) -> Any:
    value = msgspec.json.decode(text)  # Unlike `json`, it refuses NaN and half a surrogate pair.
    json.loads(text, object_pairs_hook=unique_keys, parse_int=str)
    return value


def _unwrapped(value: Any, kind: Any) -> Any:
    """`value` with each list or object read that was written as a string of JSON, as small models do."""
    if type(None) in get_args(kind):
        kind = get_args(kind)[0]
    is_object = isinstance(kind, type) and issubclass(kind, Struct)
    is_list = get_origin(kind) is list
    if isinstance(value, str) and (is_object or is_list):
        with suppress(msgspec.DecodeError):
            value = _decoded(value)
    if is_object and isinstance(value, dict):
        kinds = {field.name: field.type for field in msgspec.structs.fields(kind)}
        return {name: _unwrapped(each, kinds.get(name)) for name, each in value.items()}
    if is_list and isinstance(value, list):
        return [_unwrapped(each, get_args(kind)[0]) for each in value]
    return value


def _cleaned(key: str, value: Any, scrub: Scrub) -> Any:
    """Also takes null for missing, as a strict schema makes models write it."""
    if isinstance(value, dict):
        return {name: _cleaned(name, each, scrub) for name, each in value.items() if each is not None}
    if isinstance(value, list):
        return [_cleaned(key, each, scrub) for each in value]
    if isinstance(value, str):
        scrubbed = scrub(value, key in _COMMANDS)
        return scrubbed.strip() if key in _TRIMMED else scrubbed
    return value


def _problems(value: Any, kind: Any, place: tuple[str, ...]) -> Iterator[str]:
    """All of them, since a role gets one chance to repair its reply and msgspec stops at the first."""
    if type(None) in get_args(kind):
        kind = get_args(kind)[0]
    if isinstance(value, dict) and isinstance(kind, type) and issubclass(kind, Struct):
        for field in msgspec.structs.fields(kind):
            if field.name in value:
                yield from _problems(value[field.name], field.type, (*place, field.name))
            elif field.required:
                yield f"{'.'.join((*place, field.name))}: It is missing."
    elif isinstance(value, list) and get_origin(kind) is list:
        for number, each in enumerate(value):
            yield from _problems(each, get_args(kind)[0], (*place, str(number)))
    else:
        try:
            msgspec.convert(value, kind, strict=False)
        except msgspec.ValidationError as invalid:
            choices = ", ".join(get_args(kind)) if get_origin(kind) is Literal else ""
            yield f"{'.'.join(place)}: {f'It must be one of {choices}' if choices else invalid}."
