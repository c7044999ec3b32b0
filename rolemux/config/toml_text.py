"""Edits TOML text one statement at a time, so that every other line stays as it is and where it is.

tomlkit writes the values. It is not given the whole file, because it counts the comments above a header to
the table before it, and so parts them from their table or deletes them, and it misplaces dotted keys.
"""

import re
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import tomlkit
from msgspec import Struct

Keys = tuple[str, ...]


class _Statement(Struct):
    """A header, an assignment, a comment or a blank line, with the table that it stands in."""

    text: str
    table: Keys
    key: Keys = ()
    """Empty for a header, a comment or a blank line."""

    @property
    def keys(self) -> Keys:
        return self.table + self.key

    @property
    def is_remark(self) -> bool:
        return self.text.lstrip()[:1] in ("", "#")


def patched(table: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """`changes` laid over `table`, table by table. None removes a key."""
    result = dict(table)
    for key, value in changes.items():
        below = result.get(key)
        if not isinstance(below, dict):
            below = {}
        if value is None:
            result.pop(key, None)
        elif not isinstance(value, dict):
            result[key] = value
        elif (inner := patched(below, value)) or key in result:
            result[key] = inner
    return result


def rewritten(text: str, wanted: Mapping[str, Any]) -> str:
    """Valid TOML `text` with LF line ends, changed no more than it takes to hold `wanted`."""
    for keys, value in _differences(tomllib.loads(text), wanted, ()):
        if text and not text.endswith("\n"):
            text += "\n"
        text = _set_value(list(_statements(text)), keys, value)
    return text


def _differences(old: Mapping[str, Any], new: Mapping[str, Any], at: Keys) -> Iterator[tuple[Keys, Any]]:
    """Each key to set, with its value, or with None if it is to be removed."""
    for key, value in new.items():
        if isinstance(value, dict):
            old_table = old.get(key, {})
            if not isinstance(old_table, dict):
                yield (*at, key), None
                old_table = {}
            yield from _differences(old_table, value, (*at, key))
        elif repr(old.get(key)) != repr(value):  # True equals 1.
            yield (*at, key), value
    for key in old:
        if key not in new:
            yield (*at, key), None


def _statements(text: str) -> Iterator[_Statement]:
    table: Keys = ()
    lines = ""
    for line in re.findall(r"[^\n]*\n", text):
        lines += line
        try:
            parsed = tomllib.loads(lines)
        except tomllib.TOMLDecodeError:
            continue  # The value goes on.
        key: Keys = ()
        if lines.lstrip().startswith("["):
            table = _only_path(parsed)
        elif parsed:
            key = _key_of(lines)
        yield _Statement(lines, table, key)
        lines = ""


def _only_path(parsed: Any) -> Keys:
    """The keys that lead through nested tables of one key each."""
    if not (parsed and isinstance(parsed, dict)):
        return ()
    key = next(iter(parsed))
    return (key, *_only_path(parsed[key]))


def _key_of(assignment: str) -> Keys:
    for sign in re.finditer("=", assignment):
        with suppress(tomllib.TOMLDecodeError):  # A quoted key may hold an equals sign.
            return _only_path(tomllib.loads(assignment[: sign.end()] + "0"))
    return ()


def _set_value(statements: list[_Statement], keys: Keys, value: Any) -> str:
    """The text of `statements` with `value` at `keys`. None removes the key."""
    holder = _assignment_that_holds(statements, keys)
    if holder and len(holder.table) < len(keys) and (value is not None or holder.keys != keys):
        holder.text = _reassigned(holder, keys[len(holder.keys) :], value)
        return "".join(each.text for each in statements)
    kept, removed_at = [], []
    for at, statement in enumerate(statements):
        if not statement.is_remark and statement.keys[: len(keys)] == keys:
            removed_at.append(at)
        else:
            kept.append(statement)
    texts = [each.text for each in kept]
    if removed_at and _is_array_of_tables(value) and len(keys) == 1:
        texts.insert(removed_at[0], tomlkit.dumps({keys[0]: value}))
    elif value is not None:
        texts.insert(*_addition(kept, keys, value))
    return "".join(texts)


def _assignment_that_holds(statements: list[_Statement], keys: Keys) -> _Statement | None:
    """The assignment to `keys`, or to an inline table that `keys` lead into."""
    for statement in statements:
        if statement.key and keys[: len(statement.keys)] == statement.keys:
            return statement
    return None


def _reassigned(statement: _Statement, inner: Keys, value: Any) -> str:
    """The statement's text with a new value. `inner` leads into its value, if that is an inline table."""
    document = tomlkit.parse(statement.text)
    *parents, last = statement.key + inner
    table: Any = document
    for key in parents:
        if key not in table:
            table[key] = tomlkit.inline_table()
        table = table[key]
    if value is None:
        del table[last]
    else:
        table[last] = _inline(value)
    return tomlkit.dumps(document)


def _inline(value: Any) -> Any:
    # Within an array, tomlkit writes tables on one line.
    array = tomlkit.array()
    array.append(value)
    return array.item(0)


def _addition(statements: list[_Statement], keys: Keys, value: Any) -> tuple[int, str]:
    """Before which statement a new key goes, and its text."""
    parent = keys[:-1]
    real = [(at, each) for at, each in enumerate(statements) if not each.is_remark]
    if not _is_array_of_tables(value):
        # After the last statement of its table.
        for at, last in reversed(real):
            if len(last.table) <= len(parent) and last.keys[: len(parent)] == parent:
                indent = last.text.removesuffix(last.text.lstrip())
                return at + 1, indent + _assignment(keys[len(last.table) :], value)
        if not parent:
            return _first_top_key(statements, _assignment(keys, value))
    # In a new table, after the last one whose name starts alike.
    place = len(statements)
    for at, statement in real:
        if statement.table[:1] == keys[:1]:
            place = at + 1
    text = tomlkit.dumps({keys[-1]: value})
    if parent:
        text = f"[{tomlkit.key(parent).as_string()}]\n{text}"
    if place and statements[place - 1].text.strip():
        text = f"\n{text}"
    return place, text


def _first_top_key(statements: list[_Statement], assignment: str) -> tuple[int, str]:
    """Where the first key outside any table goes, and its text: above the first header and its comments."""
    for at, statement in enumerate(statements):
        if not statement.is_remark:
            while at and statements[at - 1].text.strip():
                at -= 1
            return at, assignment + "\n"
    return len(statements), assignment


def _is_array_of_tables(value: Any) -> bool:
    return isinstance(value, list) and any(isinstance(item, dict) for item in value)


def _assignment(key: Keys, value: Any) -> str:
    return f"{tomlkit.key(key).as_string()} = {_inline(value).as_string()}\n"
