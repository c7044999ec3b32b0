"""The flags, settings and environment of one Claude Code turn. A resumed turn repeats them all."""

import json
import os
import re
from pathlib import Path

from rolemux.process.environment import loopback_unproxied, worker_env
from rolemux.providers.agent_cli import saved
from rolemux.providers.agent_process import Json, json_file
from rolemux.providers.permissions import Permissions
from rolemux.providers.protocol import Turn

# The last three leave out every settings file, hook, MCP server and skill, the user's and the repository's.
HEADLESS = (
    *("-p", "--verbose", "--input-format", "stream-json", "--output-format", "stream-json"),
    *("--restricted", "--strict-mcp-config", "--disable-slash-commands"),
)
_FIXED = {
    "CLAUDE_CODE_NO_MODEL_FALLBACK": "1",
    "CLAUDE_CODE_DISABLE_LEGACY_MODEL_REMAP": "1",
    "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",
    # The paths of a shell command are judged from the root, so no `cd` may last.
    "CLAUDE_BASH_MAINTAIN_PROJECT_WORKING_DIR": "1",
}
# A check may take longer than the ten minutes that Claude Code grants a command at most.
_DEFAULTS = {"CLAUDE_CODE_MAX_RETRIES": "2", "BASH_MAX_TIMEOUT_MS": str(3600 * 1000)}
_LOGIN_COMMANDS = ("apiKeyHelper", "awsAuthRefresh", "awsCredentialExport", "gcpAuthRefresh")
_PLAIN_COMMAND = re.compile(r"[\w./-]+( [\w./=:,@+-]+)*")


def environment(base_url: str | None, api_key: str | None) -> dict[str, str]:
    """The `env` of the user's settings goes here, not into a file: it often holds credentials."""
    env = _DEFAULTS | worker_env(
        {name: str(value) for name, value in _table(_user_settings(), "env").items()}
    )
    if base_url:
        env["ANTHROPIC_BASE_URL"] = base_url
    if api_key:
        env.pop("ANTHROPIC_AUTH_TOKEN", None)
        env["ANTHROPIC_API_KEY"] = api_key
    return env | _FIXED


def invocation(
    turn: Turn, session: str, env: dict[str, str], *, own_key: bool
) -> tuple[list[str], dict[str, str]]:
    """The arguments and the environment. `own_key` says that the user's login is not to be used."""
    user, profile, permissions = _user_settings(), turn.profile, Permissions.of(turn)
    env = dict(env)
    settings: Json = {
        "fastMode": profile.speed == "fast",
        "modelOverrides": _table(user, "modelOverrides"),
        "permissions": {"allow": _command_rules(turn), "deny": _table(user, "permissions").get("deny", [])},
    }
    for key in () if own_key else _LOGIN_COMMANDS:
        if isinstance(user.get(key), str):
            # By way of a variable, since such a command may hold the key itself.
            env[f"ROLEMUX_{key.upper()}"] = user[key]
            settings[key] = f'eval "$ROLEMUX_{key.upper()}"'
    if turn.base_url:
        env |= {"ANTHROPIC_BASE_URL": turn.base_url, **loopback_unproxied(env)}
    if profile.speed != "fast":  # Fast mode may have to ask whether the account has it.
        env.setdefault("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1")
    if profile.effort:
        env["CLAUDE_CODE_EFFORT_LEVEL"] = profile.effort  # The variable would beat the flag.
    if profile.max_tokens:
        env["CLAUDE_CODE_MAX_OUTPUT_TOKENS"] = str(profile.max_tokens)
    arguments = [
        *HEADLESS,
        "--include-partial-messages",
        *("--model", profile.model, "--resume" if turn.session else "--session-id", session),
        *("--settings", saved(turn, "claude-settings.json", json.dumps(settings))),
        *(("--effort", profile.effort) if profile.effort else ()),
        *(("--json-schema", json.dumps(turn.schema)) if turn.schema is not None else ()),
        # In a linked worktree, the rest of a diff too large for the prompt lies outside the root.
        *(("--add-dir", str(turn.scratch)) if permissions.has_tools else ()),
        *_access(turn, permissions),
    ]
    return arguments, env


def _access(turn: Turn, permissions: Permissions) -> list[str]:
    if permissions.scope:
        # Claude Code's own prompt is tuned for editing, so it stays. It asks RoleMux before each write.
        instructions = saved(turn, "instructions.md", f"{turn.instructions}\n\n{permissions.shell_rules}")
        return [
            *("--append-system-prompt-file", instructions, "--system-prompt-snapshot", "off"),
            *("--permission-mode", "manual", "--permission-prompt-tool", "stdio"),
            *("--tools", "Read,Grep,Glob,Edit,Write,Bash"),
        ]
    place = f"\n\nThe working directory is {turn.root}." if permissions.has_tools else ""
    return [
        *("--system-prompt-file", saved(turn, "instructions.md", turn.instructions + place or "Answer.")),
        *("--permission-mode", "dontAsk", "--tools", "Read,Grep,Glob" if permissions.has_tools else ""),
    ]


def _command_rules(turn: Turn) -> list[str]:
    """With a rule, Claude Code also lets a plain check take more arguments, or be piped into `tail`."""
    commands = turn.commands if turn.write_scope else ()
    return [f"Bash({command} *)" for command in commands if _PLAIN_COMMAND.fullmatch(command)]


def _user_settings() -> Json:
    folder = os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude"
    return json_file(Path(folder, "settings.json"))


def _table(settings: Json, key: str) -> Json:
    return value if isinstance(value := settings.get(key), dict) else {}
