"""Checks parsed settings against their schema, with errors that name the file, the key and the remedy."""

import re
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

import msgspec
from msgspec import inspect

from rolemux.errors import RoleMuxError
from rolemux.text import nearest

T = TypeVar("T")
# It takes many times as long as the check itself.
_type_info: Callable[[type], inspect.Type] = cache(inspect.type_info)


def validated(data: object, schema: type[T], source: object) -> T:
    """`data` as a `schema`. `source` names where it came from."""
    expected = _type_info(schema)
    top_keys = [field.encode_name for field in getattr(expected, "fields", ())]
    if problem := _problem(data, expected, "", top_keys):
        raise RoleMuxError("BAD_CONFIG", f"{source}: {problem} Correct it and run the command again.")
    return msgspec.convert(data, schema)


def _problem(value: Any, expected: inspect.Type, key: str, top_keys: list[str]) -> str | None:
    """The first thing that is wrong with the value at the dotted `key`, as a sentence."""
    if isinstance(expected, inspect.UnionType):
        if value is None and expected.includes_none:
            return None
        return _problem(value, expected.types[0], key, top_keys)
    if isinstance(expected, inspect.StructType | inspect.DictType):
        return _table_problem(value, expected, key, top_keys)
    if isinstance(expected, inspect.VarTupleType):
        if isinstance(value, dict) and isinstance(expected.item_type, inspect.StructType):
            return f"{key} is a list of tables, so each one's header is [[{key}]]."
        if not isinstance(value, list):
            return f"{key} must be a list in square brackets, not {_shown(value, key)}."
        for at, item in enumerate(value):
            if problem := _problem(item, expected.item_type, f"{key}[{at}]", top_keys):
                return problem
        return None
    if wanted := _unmet(value, expected):
        return f"{key} must be {wanted}, not {_shown(value, key)}.{_hint(value, expected)}"
    return None


def _hint(value: object, expected: inspect.Type) -> str:
    if isinstance(expected, inspect.LiteralType):
        return nearest(str(value), map(str, expected.values))
    is_quoted = isinstance(value, str) and re.fullmatch(r"true|false|[\d.]+", value)
    if is_quoted and isinstance(expected, inspect.BoolType | inspect.IntType | inspect.FloatType):
        return " Write it without quotes."
    return ""


def _table_problem(
    table: Any, expected: inspect.StructType | inspect.DictType, key: str, top_keys: list[str]
) -> str | None:
    if not isinstance(table, dict):
        return f"{key or 'the file'} must be a table of keys and values, not {_shown(table, key)}."
    prefix = f"{key}." if key else ""
    if isinstance(expected, inspect.StructType):
        known = {field.encode_name: field.type for field in expected.fields}
        required = [field.encode_name for field in expected.fields if field.required]
    else:
        names = getattr(expected.key_type, "values", table)
        known, required = dict.fromkeys(names, expected.value_type), []
    for name, value in table.items():
        if name not in known and ":" in str(name):
            # What follows the colon may be a key.
            return f"{prefix}{str(name).partition(':')[0]} runs into its value. Put a space after the colon."
        if name not in known and name in top_keys:
            return f"{name} is no key of {key}. It belongs at the top of the file, above the first table."
        if name not in known:
            hint = nearest(str(name), known) or f" The keys here are {', '.join(known)}."
            return f"unknown key {prefix}{name}.{hint}"
        if isinstance(expected, inspect.DictType) and (wanted := _unmet(name, expected.key_type)):
            return f"a name under {key} must be {wanted}, not {_shown(name, key)}."
        if problem := _problem(value, known[name], f"{prefix}{name}", top_keys):
            return problem
    for name in required:
        if name not in table:
            return f"{prefix}{name} is missing."
    return None


def _unmet(value: Any, expected: inspect.Type, described: str = "") -> str | None:
    """What a plain value should have been, when it is not that."""
    match expected:
        case inspect.Metadata(type=inner, extra_json_schema=notes):
            return _unmet(value, inner, (notes or {}).get("description", ""))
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
        case inspect.StrType() if not isinstance(value, str):
            return "text in quotes"
        case inspect.StrType() if not value and expected.min_length != 0:
            return described or "some text"
        case inspect.StrType(pattern=str(pattern)) if not re.search(pattern, value):
            return described or f"text of the form {pattern[1:-2]}"
        case inspect.StrType(max_length=int(longest)) if len(value) > longest:
            return f"at most {longest} characters"
    return None


def _shown(value: object, key: str) -> str:
    """How an error names a wrong value."""
    if isinstance(value, dict):
        return "a table"
    if isinstance(value, list):
        return "a list"
    # People paste a key where its variable's name belongs, and YAML reads any file as one long text.
    if not key or "key" in f"{key} {value}".lower():
        return "the value given"
    return repr(value) if isinstance(value, str) else str(value)
