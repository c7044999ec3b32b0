"""Finds, reads and overlays the configuration files."""

import os
import re
import tomllib
import unicodedata
from pathlib import Path
from typing import Any

import msgspec

from rolemux.config.disk import checkout_root, home_folder, read_text
from rolemux.config.schema import Config, ConfigFile
from rolemux.config.trust import untrusted_keys, was_trusted_before_directions
from rolemux.config.validation import validated
from rolemux.errors import RoleMuxError

Table = dict[str, Any]
PROJECT_FILE_NAME = ".rolemux.toml"


def global_file() -> Path:
    return home_folder() / "config.toml"


def named_file() -> Path | None:
    """The file that ROLEMUX_CONFIG names, which then is the only one read and written."""
    name = os.environ.get("ROLEMUX_CONFIG")
    if not name:
        return None
    return Path(os.path.expanduser(name)).absolute()


def config_files(folder: Path) -> list[Path]:
    """The files that apply in `folder`, the weakest first. They need not exist."""
    if named := named_file():
        return [named]
    if root := checkout_root(folder):
        return [global_file(), root / PROJECT_FILE_NAME]
    return [global_file()]


def needs_trust(file: Path, folder: Path) -> bool:
    """Whether `file` lies in the checkout around `folder`, where somebody else may have written it."""
    root = checkout_root(folder)
    return root is not None and file != global_file() and file.parent.resolve().is_relative_to(root.resolve())


def parse_table(text: str, source: object) -> Table:
    """The validated settings in a TOML text. `source` names the text in an error."""
    try:
        table = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        hint = _paste_hint(text, error)
        message = f"{source} is not valid TOML: {error}.{hint} Correct it and run the command again."
        raise RoleMuxError("BAD_CONFIG", message) from None
    validated(table, ConfigFile, source)
    return table


def _paste_hint(text: str, error: tomllib.TOMLDecodeError) -> str:
    """Names what came along with a paste: a fence, or a character such as a no-break space."""
    place = re.search(r"line (\d+), column (\d+)\)$", str(error))
    if place is None:
        return ""
    line = text.split("\n")[int(place[1]) - 1]
    if line.startswith("```"):
        return " That line is a Markdown fence."
    character = line[int(place[2]) - 1 :][:1]
    if character.isascii():
        return ""
    return f" The character there is a {unicodedata.name(character, 'control character').lower()}."


def read_table(file: Path) -> Table:
    if not file.exists():
        return {}
    if file.name == PROJECT_FILE_NAME and not file.is_file():
        # A cloned link to a device would never finish reading.
        raise RoleMuxError("BAD_CONFIG", f"{file} is not a plain file. Remove it, or replace it with one.")
    return parse_table(read_text(file), file)


def own_table() -> Table:
    """The person's own settings, which a repository's file may only tighten."""
    return {} if named_file() else read_table(global_file())


def guarded_settings(file: Path, table: Table) -> Table:
    """The settings in a repository's file that take effect only with trust, by their dotted keys."""
    from rolemux.config.directions import looser_settings

    return looser_settings(table, own_table(), may_pick_programs=was_trusted_before_directions(file))


def load_config(folder: Path) -> Config:
    return overlaid({file: read_table(file) for file in config_files(folder)}, folder)


def overlaid(tables: dict[Path, Table], folder: Path | None) -> Config:
    """The configuration that results from laying each table over those before it.

    Without a `folder` trust is not judged, so the result may be checked but never acted on.
    """
    merged: Table = {}
    origins: dict[str, Path] = {}
    project_file, untrusted = None, frozenset[str]()
    for file, table in tables.items():
        if table and folder and needs_trust(file, folder):
            project_file, untrusted = file, untrusted_keys(file, guarded_settings(file, table))
            table = _without(table, untrusted)
        for role, profile in table.get("profiles", {}).items():
            origins[f"profiles.{role}"] = file
            if "provider" in profile:
                # The effort and speed of another model would not fit this one.
                merged.get("profiles", {}).pop(role, None)
        if table.get("panel"):
            origins["panel"] = file
        hidden = [path for each in (merged, table) for path in each.get("sandbox", {}).get("hidden", ())]
        merged = _merged(_merged(merged, table), {"sandbox": {"hidden": hidden}})
    for role, profile in merged.get("profiles", {}).items():
        if missing := [key for key in ("provider", "model") if key not in profile]:
            where = f"{origins[f'profiles.{role}']}: profiles.{role}"
            raise RoleMuxError("BAD_CONFIG", f"{where} has no {' or '.join(missing)}. Add it to that table.")
    return Config(msgspec.convert(merged, ConfigFile), origins, project_file, untrusted)


def _without(table: Table, dotted_keys: frozenset[str]) -> Table:
    kept = {}
    for key, value in table.items():
        if key in dotted_keys:
            continue
        if isinstance(value, dict):
            value = {name: item for name, item in value.items() if f"{key}.{name}" not in dotted_keys}
        kept[key] = value
    return kept


def _merged(below: Table, above: Table) -> Table:
    merged = dict(below)
    for key, value in above.items():
        if isinstance(value, dict):
            value = _merged(below.get(key, {}), value)
        merged[key] = value
    return merged
