"""Reads mrx's YAML configuration as it is."""

import ipaddress
import re
from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from rolemux.config.disk import read_text
from rolemux.config.schema import ChatMode, Text, ToolSettings, Url
from rolemux.config.validation import validated
from rolemux.config.yaml_text import BadYaml, parse_yaml
from rolemux.errors import RoleMuxError
from rolemux.tasks.roles import ModelName, Positive, Temperature, Word

FILE_NAME = "mrx.config.yaml"
DEFAULT_DATABASE = "~/.mrx/sessions.db"
# Strict, so that no URL parser can read another host out of what this one calls loopback.
_PLAIN_HOST = re.compile(r"https?://(?:\[([0-9a-f:]+)\]|([\w.-]+))(?::\d+)?(?:/|\Z)", re.IGNORECASE)


class MrxModel(Struct, frozen=True, rename="camel"):
    provider: Word
    model: ModelName
    temperature: Temperature | None = None
    max_tokens: Positive | None = None
    api_key: Annotated[str, Meta(pattern=r"^[^\x00\ud800-\udfff]+\Z")] | None = None
    base_url: Url | None = None


class MrxDisplay(Struct, frozen=True):
    show_reasoning: bool = False
    stream: bool = True


class MrxFile(Struct, frozen=True):
    default_mode: ChatMode = "think_then_answer"
    session_memory: bool = False
    session_db_path: Text = DEFAULT_DATABASE
    models: dict[Literal["reasoner", "executor", "tool_caller"], MrxModel] = {}
    tools: ToolSettings = ToolSettings()
    display: MrxDisplay = MrxDisplay()


def home_mrx_file() -> Path:
    return Path.home() / ".mrx" / FILE_NAME


def read_mrx(file: Path) -> MrxFile:
    try:
        data = parse_yaml(read_text(file))
    except BadYaml as error:
        message = f"{file} is {error}. Correct it and run the command again."
        raise RoleMuxError("BAD_CONFIG", message) from None
    return validated(_without_blanks(data or {}), MrxFile, file)


def _without_blanks(value: Any, depth: int = 3) -> Any:
    """`value` without the keys that have nothing after them, or only lines that are commented out."""
    if not isinstance(value, dict) or not depth:
        return value
    kept = {}
    for key, item in value.items():
        if not _is_blank(key, item):
            kept[key] = _without_blanks(item, depth - 1)
    return kept


def _is_blank(key: object, value: object) -> bool:
    # `{apiKey:abc}`, with no space, is a name without a value: a mistake, and not a blank.
    return value in (None, "") and ":" not in str(key)


def is_loopback(url: str) -> bool:
    found = _PLAIN_HOST.match(url)
    if found is None:
        return False
    host = (found[1] or found[2]).lower()
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def foreign_mrx_file(folder: Path) -> Path | None:
    """The file in `folder` itself, which is somebody else's input unless it is the user's global one."""
    file = folder / FILE_NAME
    if not file.exists() or folder.resolve() == home_mrx_file().parent.resolve():
        return None
    if not file.is_file():
        # A cloned link to a device would never finish reading.
        raise RoleMuxError("BAD_CONFIG", f"{file} is not a plain file. Remove it, or replace it with one.")
    return file
