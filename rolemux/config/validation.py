"""Checks parsed settings against their schema, with errors that name the file, the key and the remedy."""

import re
from typing import Any, TypeVar

import msgspec
from msgspec import inspect

from rolemux.errors import RoleMuxError
from rolemux.text import nearest

T = TypeVar("T")


def validated(data: object, schema: type[T], source: object) -> T:
    """`data` as a `schema`. `source` names where it came from."""
    if problem := _problem(data, inspect.type_info(schema), ""):
        raise RoleMuxError("BAD_CONFIG", f"{source}: {problem} Correct it and run the command again.")
    return msgspec.convert(data, schema)


def _problem(value: Any, expected: inspect.Type, key: str) -> str | None:
    if isinstance(expected, inspect.UnionType):
        return None if value is None and expected.includes_none else _problem(value, expected.types[0], key)
    if isinstance(expected, inspect.StructType | inspect.DictType):
        return _table_problem(value, expected, key)
    if isinstance(expected, inspect.VarTupleType):
        if not isinstance(value, list):
            return f"{key} must be a list in square brackets, not {_shown(value, key)}."
        problems = (_problem(item, expected.item_type, f"{key}[{at}]") for at, item in enumerate(value))
        return next(filter(None, problems), None)
    if wanted := _unmet(value, expected):
        close = nearest(str(value), map(str, expected.values)) if hasattr(expected, "values") else ""
        return f"{key} must be {wanted}, not {_shown(value, key)}.{close}"
    return None


def _table_problem(table: Any, expected: inspect.StructType | inspect.DictType, key: str) -> str | None:
    if not isinstance(table, dict):
        return f"{key or 'the file'} must be a table of keys and values, not {_shown(table, key)}."
    prefix = f"{key}." if key else ""
    if isinstance(expected, inspect.StructType):
        known = {field.encode_name: field.type for field in expected.fields}
        required = [field.encode_name for field in expected.fields if field.required]
    else:
        allowed = [name for name in table if not _unmet(name, expected.key_type)]
        known, required = (
            dict.fromkeys(getattr(expected.key_type, "values", allowed), expected.value_type),
            [],
        )
    for name, value in table.items():
        if name not in known and ":" in str(name):
            # What follows the colon may be a key.
            return f"{prefix}{str(name).partition(':')[0]} runs into its value. Put a space after the colon."
        if name not in known:
            hint = nearest(str(name), known) or f" The keys here are {', '.join(known)}."
            return f"unknown key {prefix}{name}.{hint}"
        if problem := _problem(value, known[name], f"{prefix}{name}"):
            return problem
    return next((f"{prefix}{name} is missing." for name in required if name not in table), None)


def _unmet(value: Any, expected: inspect.Type) -> str | None:
    """What a plain value should have been, when it is not that."""
    match expected:
        case inspect.LiteralType(values=values) if value not in values:
            return f"one of {', '.join(map(str, values))}"
        case inspect.BoolType() if not isinstance(value, bool):
            return "true or false"
        case inspect.IntType(ge=low) if type(value) is not int or value < (low or 0):
            return f"a whole number, {low or 0} or more"
        case inspect.FloatType(ge=low, le=high) if (
            type(value) not in (int, float) or not low <= value <= high
        ):
            return f"a number from {low} to {high}"
        case inspect.StrType() if not isinstance(value, str) or not value:
            return "text in quotes"
        case inspect.StrType(pattern=str(pattern)) if not re.search(pattern, value):
            return f"text of the form {pattern[1:-2]}"
        case inspect.StrType(max_length=int(longest)) if len(value) > longest:
            return f"at most {longest} characters"
    return None


def _shown(value: object, key: str) -> str:
    if isinstance(value, dict | list):
        return "a table" if isinstance(value, dict) else "a list"
    # People paste a key where its variable's name belongs, and YAML reads any file as one long text.
    return "the value given" if not key or "key" in f"{key} {value}".lower() else repr(value)
