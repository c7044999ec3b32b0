"""Changes a configuration file in place, keeping its comments and order."""

from collections.abc import Callable, Mapping, MutableMapping
from pathlib import Path
from typing import Any, Literal

import tomlkit

from rolemux.config import files
from rolemux.config.disk import checkout_root, editing, read_text, replace_text
from rolemux.config.schema import Config
from rolemux.config.trust import guarded_values, record_trust, refuse_in_worker, untrusted_keys
from rolemux.errors import RoleMuxError

Level = Literal["global", "project"]


def file_to_edit(level: Level, folder: Path) -> Path:
    if named := files.named_file():
        return named
    if level == "global":
        return files.global_file()
    if (root := checkout_root(folder)) is None:
        raise RoleMuxError(
            "NOT_A_REPOSITORY", "--project needs a git checkout. Go into one, or use --global."
        )
    file = root / files.PROJECT_FILE_NAME
    if not file.resolve().is_relative_to(root.resolve()):
        message = (
            f"{file} is a link that leads out of the repository. Replace it with a file, or use --global."
        )
        raise RoleMuxError("BAD_CONFIG", message)
    return file


def merge_into(file: Path, changes: files.Table, folder: Path, check: Callable[[Config], None]) -> None:
    """Merges `changes` into `file`, or writes nothing if the result is invalid or fails `check`.

    A profile that names its provider replaces the stored one. None removes a key.
    """
    refuse_in_worker()
    with editing("config"):
        text = read_text(file) if file.exists() else ""
        before = _parsed(text, file)
        document = tomlkit.parse(text)
        for role, profile in changes.get("profiles", {}).items():
            if profile and "provider" in profile:
                stored = before.get("profiles", {}).get(role, {})
                _merge(document, {"profiles": {role: dict.fromkeys(stored.keys() - profile.keys())}})
        _merge(document, changes)
        edited = tomlkit.dumps(document)
        after = files.parse_table(edited, file)
        weaker = files.config_files(folder)[: files.config_files(folder).index(file)]
        check(files.overlaid({each: files.read_table(each) for each in weaker} | {file: after}, folder))
        uses_crlf = file.exists() and b"\r\n" in file.read_bytes()
        replace_text(file, edited.replace("\n", "\r\n") if uses_crlf else edited)
        if files.needs_trust(file, folder):
            record_trust(file, _written_by_the_user(file, before, changes, after))


def _parsed(text: str, file: Path) -> files.Table:
    """A file with a bad value may be edited, since the edit may be what corrects it."""
    try:
        return tomlkit.parse(text).unwrap()
    except ValueError:
        return files.parse_table(text, file)


def _written_by_the_user(
    file: Path, before: files.Table, changes: files.Table, after: files.Table
) -> files.Table:
    """A table that also holds somebody else's untrusted key stays untrusted."""
    foreign = untrusted_keys(file, guarded_values(before))
    given = guarded_values(changes)
    stored = guarded_values(after).items()
    return {
        key: value for key, value in stored if key in given and (key not in foreign or given[key] == value)
    }


def _merge(table: MutableMapping[str, Any], changes: Mapping[str, Any]) -> None:
    for key, value in changes.items():
        if value is None:
            table.pop(key, None)
        elif isinstance(value, Mapping):
            if not isinstance(table.get(key), Mapping):
                table[key] = tomlkit.table(is_super_table=key in ("profiles", "budgets", "providers"))
            _merge(table[key], value)
        elif table.get(key) != value:
            table[key] = value
