"""Reads mrx's YAML configuration as it is."""

import ipaddress
import re
from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, structs

from rolemux.config.disk import read_text
from rolemux.config.schema import ChatMode, Text, ToolSettings, Url
from rolemux.config.validation import validated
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
    from ruamel.yaml import YAML
    from ruamel.yaml.error import YAMLError

    # An example copied from a web page brings no-break spaces along.
    text = read_text(file).replace("\N{NO-BREAK SPACE}", " ")
    try:
        data = YAML(typ="safe", pure=True).load(text)
    except (YAMLError, ValueError, TypeError) as error:
        message = f"{file} is not valid YAML{_fault(error)}. Correct it and run the command again."
        raise RoleMuxError("BAD_CONFIG", message) from None
    return validated(_without_blanks(data or {}), MrxFile, file)


def _fault(error: Exception) -> str:
    """Where and what. The parser's own message quotes the file, which may hold a key."""
    mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", None) or ""
    if "'\\t'" in problem:
        problem = "indent with spaces, not tabs"
    problem = re.sub(r" with value .*| '[^']{16,}'", "", problem, flags=re.DOTALL)
    return f" at line {mark.line + 1}: {problem}" if mark else ""


def _without_blanks(value: Any, depth: int = 3) -> Any:
    """A key with nothing after it, or with all its lines commented out, is not set."""
    if not isinstance(value, dict) or not depth:
        return value
    return {key: _without_blanks(item, depth - 1) for key, item in value.items() if not _is_blank(key, item)}


def _is_blank(key: object, value: object) -> bool:
    # `{apiKey:abc}`, with no space, is a name without a value: a mistake, and not a blank.
    return value in (None, "") and ":" not in str(key)


def is_loopback(url: str) -> bool:
    found = _PLAIN_HOST.match(url)
    host = (found[1] or found[2]).lower() if found else ""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def guarded_mrx_values(settings: MrxFile) -> dict[str, object]:
    """The values that run a command, redirect a request or choose a file to write. No key is among them."""
    tools = structs.asdict(settings.tools)
    values: dict[str, object] = {f"tools.{key}": True for key in ("shell", "web_fetch_private") if tools[key]}
    if settings.session_db_path != DEFAULT_DATABASE:
        values["session_db_path"] = settings.session_db_path
    for role, model in settings.models.items():
        if model.base_url and not is_loopback(model.base_url):
            # The provider decides which of the user's keys goes to that address.
            values[f"models.{role}.baseUrl"] = {"baseUrl": model.base_url, "provider": model.provider}
    return values


def foreign_mrx_file(folder: Path) -> Path | None:
    """The file in `folder` itself, which is somebody else's input unless it is the user's global one."""
    file = folder / FILE_NAME
    if not file.exists() or folder.resolve() == home_mrx_file().parent.resolve():
        return None
    if not file.is_file():
        # A cloned link to a device would never finish reading.
        raise RoleMuxError("BAD_CONFIG", f"{file} is not a plain file. Remove it, or replace it with one.")
    return file


def guarded_mrx_files(folder: Path) -> dict[Path, dict[str, object]]:
    """Each mrx file of `folder` that has values which need trust, with those values."""
    file = foreign_mrx_file(folder)
    values = guarded_mrx_values(read_mrx(file)) if file else {}
    return {file: values} if file and values else {}
