"""Changes a configuration file in place, and trusts what the change itself wrote."""

import os
import re
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Literal

import msgspec

from rolemux.config import files
from rolemux.config.disk import editing, project_root, read_text, replace_text, require_inside
from rolemux.config.schema import Config, ConfigFile
from rolemux.config.toml_text import patched, rewritten
from rolemux.config.trust import guarded_values, record_trust, untrusted_keys
from rolemux.config.validation import validated
from rolemux.errors import RoleMuxError

Level = Literal["global", "project"]
_BOM = "\ufeff"


def file_to_edit(level: Level, folder: Path) -> Path:
    file = files.named_file() or (
        files.global_file() if level == "global" else project_root(folder) / files.PROJECT_FILE_NAME
    )
    if files.needs_trust(file, folder):
        require_inside(file, project_root(folder))
    if file.exists() and not (file.is_file() and os.access(file, os.W_OK)):
        raise RoleMuxError("BAD_CONFIG", f"{file} is not a file that you may write. Check its permissions.")
    return file


def preview(file: Path, changes: files.Table, folder: Path) -> Config:
    """What `file` and the files below it would say after `changes`."""
    return files.overlaid(_up_to(file, _changed(_stored(file), changes, file), folder), folder)


def merge_into(file: Path, changes: files.Table, folder: Path, check: Callable[[Config], None]) -> bool:
    """Merges `changes` into `file`, or writes nothing if the result is invalid or fails `check`.

    A profile that names a provider and another model replaces the stored one. None removes a key.
    Returns whether the file changed.
    """
    with editing("config"):
        before = _stored(file)
        after = _changed(before, changes, file)
        check(_judged(_up_to(file, after, folder)))
        trusted = _own_values(file, before, changes, after) if files.needs_trust(file, folder) else {}
        original = file.read_bytes().decode() if file.exists() else ""
        text = rewritten(re.sub("\r(?!\n)", "\n", original.removeprefix(_BOM)), after)
        if msgspec.convert(files.parse_table(text, file), ConfigFile) != msgspec.convert(after, ConfigFile):
            raise RoleMuxError("BAD_CONFIG", f"{file} is laid out in a way that needs editing by hand.")
        text = _BOM + text if original.startswith(_BOM) else text
        if text != original:
            replace_text(file, text)
        record_trust(file, trusted)
        return text != original


def review_choices(table: files.Table) -> files.Table:
    """The values that need no trust, yet decide who reviews and for how long, by their dotted keys."""
    plain = ("panel", "review_max_rounds", "task_max_tokens", "provider_turn_timeout_seconds", "pxpipe")
    by_role = {
        f"{key}.{role}": value
        for key in ("profiles", "budgets")
        for role, value in table.get(key, {}).items()
    }
    return {key: table[key] for key in plain if key in table} | by_role


def _judged(tables: dict[Path, files.Table]) -> Config:
    try:
        return files.overlaid(tables, None)
    except RoleMuxError as error:
        raise RoleMuxError(error.code, f"Nothing was written. With these changes, {error.message}") from None


def _stored(file: Path) -> files.Table:
    """A file with a bad value may be edited, since the edit may be what corrects it."""
    text = read_text(file) if file.exists() else ""
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError:
        return files.parse_table(text, file)


def _changed(before: files.Table, changes: files.Table, file: Path) -> files.Table:
    after = patched(before, changes)
    for role, profile in changes.get("profiles", {}).items():
        stored = before["profiles"].get(role) if isinstance(before.get("profiles"), dict) else None
        if profile and isinstance(stored, dict) and _is_another_model(profile, stored):
            kept = {"fallback": stored["fallback"]} if "fallback" in stored else {}
            after["profiles"][role] = patched(kept, profile)
    validated(after, ConfigFile, file)
    return after


def _is_another_model(profile: files.Table, stored: files.Table) -> bool:
    named = {key: profile[key] for key in ("provider", "model") if key in profile}
    return "provider" in named and any(stored.get(key) != value for key, value in named.items())


def _up_to(file: Path, table: files.Table, folder: Path) -> dict[Path, files.Table]:
    every = files.config_files(folder)
    return {each: files.read_table(each) for each in every[: every.index(file)]} | {file: table}


def _own_values(file: Path, before: files.Table, changes: files.Table, after: files.Table) -> files.Table:
    """A table that also holds somebody else's untrusted key stays untrusted."""
    given, stored = guarded_values(changes), guarded_values(after)
    # A malformed table that the edit corrected vouches for nothing.
    tables = {key: value for key, value in before.items() if isinstance(value, dict)}
    foreign = untrusted_keys(file, guarded_values(tables))
    chosen = {key: value for key, value in review_choices(after).items() if key in review_choices(changes)}
    return chosen | {
        key: stored[key]
        for key in given
        if key in stored and (key not in foreign or given[key] == stored[key])
    }
