"""Changes a configuration file in place, and trusts what the change itself wrote."""

import os
import tomllib
from codecs import BOM_UTF8
from collections.abc import Callable
from pathlib import Path
from typing import Literal

import msgspec

from rolemux.config import files
from rolemux.config.directions import settings_in
from rolemux.config.disk import editing, project_root, read_text, replace_bytes, require_inside
from rolemux.config.schema import Config, ConfigFile
from rolemux.config.toml_text import patched, rewritten
from rolemux.config.trust import record_trust, untrusted_keys
from rolemux.config.validation import validated
from rolemux.errors import RoleMuxError

Level = Literal["global", "project"]


def file_to_edit(level: Level, folder: Path) -> Path:
    if named := files.named_file():
        file = named
    elif level == "global":
        file = files.global_file()
    else:
        file = project_root(folder) / files.PROJECT_FILE_NAME
    if files.needs_trust(file, folder):
        require_inside(file, project_root(folder))
    if file.exists() and not (file.is_file() and os.access(file, os.W_OK)):
        raise RoleMuxError("BAD_CONFIG", f"{file} is not a file that you may write. Check its permissions.")
    return file


def preview(file: Path, changes: files.Table, folder: Path) -> Config:
    """What `file` and the files below it would say after `changes`."""
    return files.overlaid(
        _tables_up_to(file, _changed(_parse_to_edit(_text_of(file), file), changes, file), folder), folder
    )


def merge_into(file: Path, changes: files.Table, folder: Path, check: Callable[[Config], None]) -> bool:
    """Merges `changes` into `file`, or writes nothing if the result is invalid or fails `check`.

    A profile that names a provider and another model replaces the stored one. None removes a key.
    Returns whether the file changed.
    """
    with editing("config"):
        old_text = _text_of(file)
        before = _parse_to_edit(old_text, file)
        after = _changed(before, changes, file)
        check(_overlay_or_refuse(_tables_up_to(file, after, folder)))
        trusted = {}
        if files.needs_trust(file, folder):
            trusted = _values_to_trust(file, before, changes, after)
        text = rewritten(old_text, after)
        if msgspec.convert(files.parse_table(text, file), ConfigFile) != msgspec.convert(after, ConfigFile):
            raise RoleMuxError("BAD_CONFIG", f"{file} is laid out in a way that needs editing by hand.")
        if text != old_text:
            _save(file, text)
        record_trust(file, trusted)
        return text != old_text


def _save(file: Path, text: str) -> None:
    """Writes `text` as UTF-8. A file that had CRLF line ends or UTF-8's byte-order mark keeps them."""
    old = file.read_bytes() if file.exists() else b""
    data = text.encode(errors="backslashreplace")
    if old.partition(b"\n")[0].endswith(b"\r") and b"\n" in old:
        data = data.replace(b"\n", b"\r\n")
    if old.startswith(BOM_UTF8):
        data = BOM_UTF8 + data
    replace_bytes(file, data)


def _overlay_or_refuse(tables: dict[Path, files.Table]) -> Config:
    try:
        return files.overlaid(tables, None)
    except RoleMuxError as error:
        raise RoleMuxError(error.code, f"Nothing was written. With these changes, {error.message}") from None


def _text_of(file: Path) -> str:
    return read_text(file) if file.exists() else ""


def _parse_to_edit(text: str, file: Path) -> files.Table:
    """The table in `text`, even if it holds a bad value, since the edit may be what corrects it."""
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError:
        return files.parse_table(text, file)  # Raises the error that names the file.


def _changed(before: files.Table, changes: files.Table, file: Path) -> files.Table:
    after = patched(before, changes)
    stored_profiles = before.get("profiles")
    if not isinstance(stored_profiles, dict):
        stored_profiles = {}
    for role, profile in changes.get("profiles", {}).items():
        stored = stored_profiles.get(role)
        if profile and isinstance(stored, dict) and _is_another_model(profile, stored):
            kept = {"fallback": stored["fallback"]} if "fallback" in stored else {}
            after["profiles"][role] = patched(kept, profile)
    validated(after, ConfigFile, file)
    return after


def _is_another_model(profile: files.Table, stored: files.Table) -> bool:
    if "provider" not in profile:
        return False
    if profile["provider"] != stored.get("provider"):
        return True
    return "model" in profile and profile["model"] != stored.get("model")


def _tables_up_to(file: Path, table: files.Table, folder: Path) -> dict[Path, files.Table]:
    """The tables of the files that are weaker than `file`, and then `table` as its own."""
    every = files.config_files(folder)
    tables = {}
    for weaker in every[: every.index(file)]:
        tables[weaker] = files.read_table(weaker)
    tables[file] = table
    return tables


def _values_to_trust(
    file: Path, before: files.Table, changes: files.Table, after: files.Table
) -> files.Table:
    """The settings that this edit wrote, but for a table that keeps somebody else's looser value."""
    given, stored = settings_in(changes), settings_in(after)
    foreign = untrusted_keys(file, settings_in(before))
    kept_and_looser = files.guarded_settings(file, _untouched(after, changes))
    trusted = {}
    for key in given.keys() & stored.keys():
        if key not in foreign or key not in kept_and_looser:
            trusted[key] = stored[key]
    return trusted


def _untouched(table: files.Table, changes: files.Table) -> files.Table:
    """`table` without the values that `changes` gives."""
    kept = {}
    for key, value in table.items():
        if key not in changes:
            kept[key] = value
        elif isinstance(value, dict) and (rest := _untouched(value, changes[key])):
            kept[key] = rest
    return kept
