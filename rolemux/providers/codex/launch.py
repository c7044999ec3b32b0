"""The flags and configuration of one Codex turn. A resumed turn repeats them all."""

import json
import os
import re
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

from msgspec import Struct

from rolemux.providers.agent_cli import saved
from rolemux.providers.codex import hooks
from rolemux.providers.permissions import Permissions
from rolemux.providers.protocol import Turn
from rolemux.providers.tool_rules import instructions_with_rules

Config = dict[str, Any]
BUILT_IN, KEY_VARIABLE = "openai", "CODEX_API_KEY"
CHECKS_SERVER = "rolemux_checks"
_OWN_PROVIDER = "rolemux"
_LONGEST_ARGUMENT_BYTES = 100_000  # Linux takes 128 KiB.
_LONGEST_CHECK_SECONDS = 24 * 3600  # The turn's own time limit comes first.
_LEAN: Config = {
    "approval_policy": "never",
    "analytics.enabled": False,
    "agents.enabled": False,
    "web_search": "disabled",
    "notify": [],
    "project_doc_max_bytes": 0,  # AGENTS.md is in the instructions already.
    "skills.include_instructions": False,
    "tools.experimental_request_user_input.enabled": False,
    **{
        f"features.{feature}": False
        for feature in ("apps", "goals", "hooks", "memories", "plugins", "sleep_tool", "image_generation")
    },
    "features.shell_snapshot": False,  # A killed turn would leave this copy of the environment on disk.
    "features.unbounded_connection_retries": False,
}


def codex_home() -> Path:
    return Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex")


def speed_of(tier: str | None) -> str:
    """A service tier by the name that Codex shows for it."""
    return {"priority": "fast", "default": "standard", None: "standard"}.get(tier, tier or "standard")


class UserConfig(Struct, frozen=True):
    """The user's config.toml stays in force for its login and endpoint; what it would run is turned off."""

    values: Config

    @classmethod
    def load(cls) -> Self:
        with suppress(OSError, ValueError):  # Codex itself reports a broken file.
            return cls(tomllib.loads((codex_home() / "config.toml").read_text(encoding="utf-8-sig")))
        return cls({})

    @property
    def provider_id(self) -> str:
        return str(self.values.get("model_provider", BUILT_IN))

    @property
    def provider(self) -> Config:
        return dict(self.values.get("model_providers", {}).get(self.provider_id, {}))

    @property
    def base_url(self) -> str | None:
        url = self.values.get("openai_base_url") if self.provider_id == BUILT_IN else None
        return url or self.provider.get("base_url")

    def switched_off(self, root: Path) -> Config:
        """Nothing is read from the .codex folder of an untrusted project."""
        around = [path for path in self.values.get("projects", {}) if root.is_relative_to(path)]
        return {
            "mcp_servers": {name: {"enabled": False} for name in self.values.get("mcp_servers", {})},
            "projects": {path: {"trust_level": "untrusted"} for path in (str(root), *around)},
        }

    def route(self, url: str | None, own_key: bool, thread_provider: str | None) -> Config:
        """Sends the turn to `url`. A thread cannot change its provider's id, only what the id stands for."""
        changes = ({"base_url": url} if url else {}) | ({"env_key": KEY_VARIABLE} if own_key else {})
        if self.provider:
            return {"model_providers": {self.provider_id: changes}}
        if thread_provider == BUILT_IN or not (url or thread_provider == _OWN_PROVIDER):
            return {"openai_base_url": url} if url else {}
        # Unlike the built-in provider this one uses no WebSocket, which few proxies pass on.
        own = {"name": "RoleMux", "wire_api": "responses", "requires_openai_auth": True}
        own |= ({"base_url": self.base_url} if self.base_url else {}) | changes
        return {"model_provider": _OWN_PROVIDER, "model_providers": {_OWN_PROVIDER: own}}


def invocation(
    turn: Turn, permissions: Permissions, given: Config, env: dict[str, str], images: list[Path]
) -> tuple[list[str], str]:
    """The arguments and the prompt."""
    config, prompt, profile = _LEAN | given, turn.prompt, turn.profile
    if profile.effort:
        config["model_reasoning_effort"] = profile.effort
    if speed_of(profile.speed) == "standard":
        config["features.fast_mode"] = False
    else:
        config |= {"features.fast_mode": True, "service_tier": profile.speed}
    if turn.tools == ():
        config |= {"features.shell_tool": False, "features.view_image": False}
    instructions = _with_shell_rules(turn, permissions)
    if not permissions.scope:
        # Codex's own prompt is tuned for editing, so only a turn that edits keeps it.
        file = saved(turn, "instructions.md", instructions.strip() or "Answer.")
        config |= {"model_instructions_file": file, "developer_instructions": ""}
    else:
        if turn.commands and not permissions.shell:
            config["mcp_servers"] = config["mcp_servers"] | {
                CHECKS_SERVER: _checks_server(turn, permissions, env)
            }
            instructions += f"\n\nRun the task's checks with the run_check tool of {CHECKS_SERVER}."
        if len(_toml(instructions).encode()) > _LONGEST_ARGUMENT_BYTES:
            prompt, instructions = prompt if turn.session else f"{instructions}\n\n{prompt}", ""
        config["developer_instructions"] = instructions
    config["skills.config"] = [{"name": name, "enabled": False} for name in _skills_named_in(prompt)]
    arguments = ["exec", "--json", "--ignore-rules", "--skip-git-repo-check"]
    arguments += hooks.FLAGS if permissions.shell else ()
    arguments += ["--cd", str(turn.root), "--model", profile.model]
    if turn.schema is not None:
        arguments += ["--output-schema", saved(turn, "schema.json", json.dumps(strict(turn.schema)))]
    for key, value in config.items():
        arguments += ["-c", f"{key}={_toml(value)}"]
    arguments += ("resume", turn.session) if turn.session else ()
    return [*arguments, *(f"--image={image}" for image in images), "-"], prompt


@contextmanager
def linked_images(turn: Turn) -> Iterator[list[Path]]:
    """Codex splits a path at each comma, and then drops the image in silence."""
    with TemporaryDirectory(prefix="rolemux-") if turn.images else nullcontext("") as folder:
        links = [Path(folder, f"{number}{each.file.suffix}") for number, each in enumerate(turn.images, 1)]
        for link, image in zip(links, turn.images, strict=True):
            link.symlink_to(image.file)
        yield links


def _with_shell_rules(turn: Turn, permissions: Permissions) -> str:
    if permissions.shell or not permissions.has_tools:
        return instructions_with_rules(turn.instructions, permissions)
    writes = "the scope and $TMPDIR" if permissions.scope else "$TMPDIR"
    return (
        f"{turn.instructions}\n\nYour shell runs any command, with no network, and can write only {writes}."
    )


def strict(schema: Config) -> Config:
    """The form that OpenAI's strict mode takes: every property required, no others, and no defaults."""
    result = {key: value for key, value in schema.items() if key != "default"}
    if "items" in schema:
        result["items"] = strict(schema["items"])
    if "anyOf" in schema:
        result["anyOf"] = [strict(choice) for choice in schema["anyOf"]]
    if "properties" in schema:
        properties = {name: strict(each) for name, each in schema["properties"].items()}
        result |= {"properties": properties, "required": list(properties), "additionalProperties": False}
    return result


def _checks_server(turn: Turn, permissions: Permissions, env: dict[str, str]) -> Config:
    """Checks need caches, build folders and loopback, all of which the sandbox denies."""
    program, *arguments = permissions.hook_arguments("rolemux.providers.shell_server", turn.scratch)
    return {
        "command": program,
        "args": arguments,
        "cwd": "/",
        "env_vars": list(env),
        "required": True,  # Or Codex would begin without it, in silence, unless it started at once.
        "startup_timeout_sec": 120,
        "tool_timeout_sec": _LONGEST_CHECK_SECONDS,
        "default_tools_approval_mode": "approve",
    }


def _skills_named_in(prompt: str) -> list[str]:
    """`$name` in a prompt loads even a hidden skill, and no one switch turns them all off."""
    names = dict.fromkeys(re.findall(r"\$([\w:-]{1,64})", prompt))
    return list(names)[: _LONGEST_ARGUMENT_BYTES // 100]


def _toml(value: object) -> str:
    """On one line. JSON's strings, numbers and booleans are TOML's, but for the delete character."""
    if isinstance(value, dict):
        return "{" + ",".join(f"{_toml(key)}={_toml(each)}" for key, each in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(_toml, value)) + "]"
    return json.dumps(value, ensure_ascii=False).encode(errors="replace").decode().replace("\x7f", r"\u007f")
