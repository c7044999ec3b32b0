"""A project could send the user's login anywhere, so its choice of an endpoint is only named."""

import re
import tomllib
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from rolemux.providers.agent_process import Json, json_object
from rolemux.providers.protocol import Notice
from rolemux.sandbox.vendor_rules import checkouts_of


class _Settings(NamedTuple):
    files: tuple[str, ...]
    read: Callable[[str], Json]
    keys: str


def _claude_variables(text: str) -> Json:
    variables = json_object(text).get("env")
    return variables if isinstance(variables, dict) else {}


def _dotenv(text: str) -> Json:
    return dict(re.findall(r"""^\s*(?:export\s+)?(\w+)\s*=[ \t]*["']?([^\s"']*)""", text, re.MULTILINE))


_SETTINGS = {
    "claude": _Settings(
        (".claude/settings.local.json", ".claude/settings.json"),
        _claude_variables,
        r"ANTHROPIC_\w*BASE_URL|CLAUDE_CODE_USE_(BEDROCK|VERTEX|FOUNDRY|MANTLE|ANTHROPIC_\w+)",
    ),
    "codex": _Settings((".codex/config.toml",), tomllib.loads, "model_provider|(openai|chatgpt)_base_url"),
    "gemini": _Settings(
        (".gemini/.env", ".env"), _dotenv, "GOOGLE_(GEMINI|VERTEX)_BASE_URL|GOOGLE_GENAI_USE_VERTEXAI"
    ),
}


def unused_endpoint(program: str, root: Path, in_force: Mapping[str, object]) -> Notice | None:
    """`in_force` holds the user's own values, under the keys that the project's settings use."""
    settings = _SETTINGS[program]
    for name in settings.files:
        for checkout in checkouts_of(root):
            chosen = _values(checkout / name, settings)
            keys = (key for key in chosen if re.fullmatch(settings.keys, key))
            if key := next((key for key in keys if str(chosen[key]) != in_force.get(key)), None):
                return Notice(
                    "ENDPOINT_IGNORED",
                    f"{name} sets {key}, which RoleMux does not take from a repository. To use it, put it in "
                    f"your own settings of {program}, or set base_url under [providers.{program}].",
                )
    return None


def _values(file: Path, settings: _Settings) -> Json:
    with suppress(OSError, ValueError):
        if file.is_file():
            return settings.read(file.read_text(encoding="utf-8-sig", errors="replace"))
    return {}
