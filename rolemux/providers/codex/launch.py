"""The flags and configuration of one Codex turn. A resumed turn repeats them all."""

import json
import os
import re
import shlex
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

from msgspec import Struct

from rolemux.providers.agent_cli import save_in_scratch
from rolemux.providers.agent_process import json_file
from rolemux.providers.briefing import instructions_with_rules
from rolemux.providers.mailbox import MESSAGES, Mailbox
from rolemux.providers.permissions import Permissions
from rolemux.providers.protocol import Turn
from rolemux.sandbox.shell import LAUNCHER
from rolemux.text import decode_leniently, encodable

Config = dict[str, Any]
BUILT_IN, KEY_VARIABLE = "openai", "CODEX_API_KEY"
ADMINISTRATORS_FOLDER = Path("/etc/codex")
# It still has apply_patch, which would otherwise have the rights that the user's settings give.
NO_TOOLS: Config = {
    "features.shell_tool": False,
    "features.view_image": False,
    "default_permissions": "rolemux",
    "permissions.rolemux.filesystem": {":root": "read"},
}
_GUARDED = ("--sandbox", "danger-full-access", "--dangerously-bypass-hook-trust")
_BLOCK = "{ echo 'RoleMux could not check this call.' >&2; exit 2; }"
_LONGER_THAN_ANY_TURN_SECONDS = 7 * 24 * 3600
_OWN_PROVIDER = "rolemux"
_LONGEST_ARGUMENT_BYTES = 100_000  # Linux takes 128 KiB.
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
            return cls(tomllib.loads(decode_leniently((codex_home() / "config.toml").read_bytes())))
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
    turn: Turn, permissions: Permissions, given: Config, images: list[Path]
) -> tuple[list[str], str]:
    """The arguments and the prompt."""
    config, prompt, profile = _LEAN | given, turn.prompt, turn.profile
    if profile.effort:
        config["model_reasoning_effort"] = profile.effort
    if speed_of(profile.speed) == "standard":
        config["features.fast_mode"] = False
    else:
        config |= {"features.fast_mode": True, "service_tier": profile.speed}
    instructions = instructions_with_rules(turn.instructions, permissions)
    if not permissions.scope:
        # Codex's own prompt is tuned for editing, so only a turn that edits keeps it.
        file = save_in_scratch(turn, "instructions.md", instructions.strip() or "Answer.")
        config |= {"model_instructions_file": file, "developer_instructions": ""}
    else:
        if len(_toml(instructions).encode()) > _LONGEST_ARGUMENT_BYTES:
            prompt, instructions = prompt if turn.session else f"{instructions}\n\n{prompt}", ""
        config["developer_instructions"] = instructions
    config["skills.config"] = [{"name": name, "enabled": False} for name in _skills_named_in(prompt)]
    arguments = ["exec", "--json", "--ignore-rules", "--skip-git-repo-check"]
    arguments += _GUARDED if permissions.shell else ()
    arguments += ["--cd", str(turn.root), "--model", profile.model]
    if turn.schema is not None:
        arguments += [
            "--output-schema",
            save_in_scratch(turn, "schema.json", json.dumps(strict(turn.schema))),
        ]
    for key, value in config.items():
        arguments += ["-c", f"{key}={_toml(value)}"]
    if turn.session and turn.is_on_a_copy:
        arguments += ["--ephemeral", "fork", turn.session]  # `--ephemeral resume` would still save it.
    elif turn.session:
        arguments += ["resume", turn.session]
    return [*arguments, *(f"--image={image}" for image in images), "-"], prompt


@contextmanager
def linked_images(turn: Turn) -> Iterator[list[Path]]:
    """Codex splits a path at each comma, and then drops the image in silence."""
    with TemporaryDirectory(prefix="rolemux-") if turn.images else nullcontext("") as folder:
        links = [Path(folder, f"{number}{each.file.suffix}") for number, each in enumerate(turn.images, 1)]
        for link, image in zip(links, turn.images, strict=True):
            link.symlink_to(image.file)
        yield links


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
    return encodable(json.dumps(value, ensure_ascii=False)).replace("\x7f", r"\u007f")


def guard_config(permissions: Permissions, user: UserConfig) -> Config:
    """Puts RoleMux's sandbox in the place of Codex's own, which can neither be nested nor meet its rules.

    Codex goes on when a hook fails or is not loaded, so each of those ways is closed here.
    """
    scratch = Path(permissions.scratch)
    command = f"{permissions.hook_command(f'{__package__}.guard', scratch)} || {_BLOCK}"
    hook = {"type": "command", "command": command, "timeout": _LONGER_THAN_ANY_TURN_SECONDS}
    backstop = _backstop(permissions, scratch)
    return {
        "features.hooks": True,
        "hooks.PreToolUse": [{"matcher": "^(Bash|apply_patch|view_image)$", "hooks": [hook]}],
        "hooks.state": {key: {"enabled": False} for key in _users_hooks(user.values, codex_home())},
        "shell_environment_policy.set": {"BASH_ENV": str(backstop), "ZDOTDIR": str(backstop.parent)},
        "include_permissions_instructions": False,  # They would say that nothing is confined.
    }


def mailbox_hooks(mailbox: Mailbox) -> Config:
    """They collect a person's messages after a tool call, and before the turn ends. The guard does so too."""
    answers = {
        "PostToolUse": {
            "hookSpecificOutput": {"hookEventName": "PostToolUse", "additionalContext": MESSAGES}
        },
        "Stop": {"decision": "block", "reason": MESSAGES},
    }
    config: Config = {}
    for event, answer in answers.items():
        config[f"hooks.{event}"] = [{"hooks": [{"type": "command", "command": mailbox.hook_command(answer)}]}]
    return config


def file_turning_hooks_off() -> Path | None:
    """The administrator's file that does so, if there is one. It beats any flag."""
    for file in (ADMINISTRATORS_FOLDER / name for name in ("requirements.toml", "managed_config.toml")):
        with suppress(OSError, ValueError):  # Codex itself reports a broken file.
            match tomllib.loads(decode_leniently(file.read_bytes())):
                case {"allow_managed_hooks_only": True} | {
                    "features": {"hooks": False} | {"codex_hooks": False}
                }:
                    return file
    return None


def _backstop(permissions: Permissions, scratch: Path) -> Path:
    """Writes a file that bash and zsh read first, so that they run nothing which the hook has not seen."""
    assert permissions.shell
    start = shlex.join([LAUNCHER, f"{permissions.shell.policy.commands}/"]).removesuffix("'")
    file = scratch / ".zshenv"
    file.write_text(
        f'case "$BASH_EXECUTION_STRING$ZSH_EXECUTION_STRING" in {shlex.quote(start)}*) ;;\n'
        "*) echo 'This command did not pass through the sandbox of RoleMux.' >&2; exit 126 ;; esac\n"
    )
    return file


def _users_hooks(user: dict[str, Any], home: Path) -> list[str]:
    """Each by the key that turns it off. One of them could otherwise rewrite a command after the guard."""
    tables = {"config.toml": user.get("hooks"), "hooks.json": json_file(home / "hooks.json").get("hooks")}
    return [
        f"{folder / name}:{re.sub('(?<=.)(?=[A-Z])', '_', event).lower()}:{place}:{number}"
        for name, table in tables.items()
        if isinstance(table, dict)
        for event, groups in table.items()
        if isinstance(groups, list)
        for place, group in enumerate(groups)
        if isinstance(group, dict)
        for number, _ in enumerate(group.get("hooks") or ())
        for folder in {home, home.resolve()}
    ]
