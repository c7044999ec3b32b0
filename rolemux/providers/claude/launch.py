"""The flags, settings and environment of one Claude Code turn. A resumed turn repeats them all."""

import json
import os
import re
from collections.abc import Mapping
from pathlib import Path

from rolemux.process.environment import agent_env, loopback_unproxied
from rolemux.providers.agent_cli import saved
from rolemux.providers.agent_process import Json, json_file
from rolemux.providers.claude.bash import guarded_bash
from rolemux.providers.permissions import Permissions
from rolemux.providers.protocol import Turn
from rolemux.providers.tool_rules import instructions_with_rules
from rolemux.sandbox.vendor_rules import checkouts_of, claude_denials

_STREAMING = ("-p", "--verbose", "--input-format", "stream-json", "--output-format", "stream-json")
_NO_EXTRAS = ("--strict-mcp-config", "--disable-slash-commands")
# Either leaves out every settings file and hook. The first also holds the file tools to the repository.
_RESTRICTED, _NO_SETTINGS = ("--restricted",), ("--setting-sources", "")
HEADLESS = (*_STREAMING, *_RESTRICTED, *_NO_EXTRAS)
_ASKING_ROLEMUX = ("--permission-mode", "manual", "--permission-prompt-tool", "stdio")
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
_COMMAND_MILLISECONDS = 120_000
SAVED_OUTPUTS = "tool-results"
_LOGIN_COMMANDS = ("apiKeyHelper", "awsAuthRefresh", "awsCredentialExport", "gcpAuthRefresh")
_PLAIN_COMMAND = re.compile(r"[\w./-]+( [\w./=:,@+-]+)*")


def environment(base_url: str | None, api_key: str | None) -> dict[str, str]:
    """The `env` of the user's settings goes here, not into a file: it often holds credentials."""
    env = _DEFAULTS | agent_env({name: str(value) for name, value in _table(_user_settings(), "env").items()})
    if base_url:
        env["ANTHROPIC_BASE_URL"] = base_url
    if api_key:
        env.pop("ANTHROPIC_AUTH_TOKEN", None)
        env["ANTHROPIC_API_KEY"] = api_key
    return env | _FIXED


def invocation(
    turn: Turn, permissions: Permissions, session: str, env: dict[str, str], *, own_key: bool
) -> tuple[list[str], dict[str, str]]:
    """The arguments and the environment. `own_key` says that the user's login is not to be used."""
    user, profile = _user_settings(), turn.profile
    env = dict(env)
    settings: Json = {
        "attribution": {"commit": "", "pr": ""},  # Or the model is told to sign its description.
        "crossSessionInbound": "refuse",  # Or the host could steer a reviewer, off the record.
        "fastMode": profile.speed == "fast",
        "includeGitInstructions": False,  # They teach it to commit, which no role may.
        "modelOverrides": _table(user, "modelOverrides"),
        "permissions": _permission_rules(permissions),
    }
    for key in () if own_key else _LOGIN_COMMANDS:
        if isinstance(user.get(key), str):
            # By way of a variable, since such a command may hold the key itself.
            env[f"ROLEMUX_{key.upper()}"] = user[key]
            settings[key] = f'eval "$ROLEMUX_{key.upper()}"'
    if policy := permissions.confinement:
        env["CLAUDE_CODE_SHELL"] = guarded_bash(policy)
        # Its socket and its copies of commands' output then need no cover, and go with the turn.
        env["CLAUDE_CODE_TMPDIR"] = policy.folder
        # It would start a sandbox in which RoleMux's, which hides the keys too, cannot start.
        env.pop("CLAUDE_CODE_SUBPROCESS_ENV_SCRUB", None)
    elif permissions.scope or permissions.shell:
        # Where an administrator's sandbox cannot start, Claude Code would run commands without it.
        settings["sandbox"] = {"failIfUnavailable": True}
    if turn.base_url:
        env |= {"ANTHROPIC_BASE_URL": turn.base_url, **loopback_unproxied(env)}
    if profile.speed != "fast":  # Fast mode may have to ask whether the account has it.
        env.setdefault("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1")
    if profile.effort:
        env["CLAUDE_CODE_EFFORT_LEVEL"] = profile.effort  # The variable would beat the flag.
    if profile.max_tokens:
        env["CLAUDE_CODE_MAX_OUTPUT_TOKENS"] = str(profile.max_tokens)
    arguments = [
        *(*_STREAMING, *(_NO_SETTINGS if permissions.shell else _RESTRICTED), *_NO_EXTRAS),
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


def milliseconds_for(asked: object, env: Mapping[str, str], most_seconds: int) -> float:
    """A command's time limit: the model's wish or Claude Code's default, within RoleMux's own limit."""
    default = env.get("BASH_DEFAULT_TIMEOUT_MS", "")
    if not (isinstance(asked, int | float) and asked > 0):
        asked = int(default) if default.isdecimal() and int(default) else _COMMAND_MILLISECONDS
    return min(asked, most_seconds * 1000)


def _access(turn: Turn, permissions: Permissions) -> list[str]:
    in_a_role = turn.schema is not None or permissions.scope or permissions.shell
    text = instructions_with_rules(turn.instructions, permissions) if in_a_role else turn.instructions
    if policy := permissions.confinement:
        text += f" The file tools know a scratch file only as {policy.temporary}/NAME, not as /tmp/NAME."
    if permissions.scope:
        # Claude Code's own prompt is tuned for editing, so it stays. It asks RoleMux before each write.
        return [
            *("--append-system-prompt-file", saved(turn, "instructions.md", text)),
            *("--system-prompt-snapshot", "off", *_ASKING_ROLEMUX),
            *("--tools", "Read,Grep,Glob,Edit,Write,NotebookEdit,Bash"),
        ]
    place = f"\n\nThe working directory is {turn.root}." if permissions.has_tools else ""
    prompt = ["--system-prompt-file", saved(turn, "instructions.md", text + place or "Answer.")]
    if permissions.shell:
        # Like plain Claude Code, it searches with the shell.
        return [*prompt, "--system-prompt-snapshot", "off", *_ASKING_ROLEMUX, "--tools", "Read,Bash"]
    return [
        *prompt,
        "--permission-mode",
        "dontAsk",
        "--tools",
        "Read,Grep,Glob" if permissions.has_tools else "",
    ]


def _permission_rules(permissions: Permissions) -> Json:
    root = Path(permissions.root)
    deny = [rule for checkout in checkouts_of(root) for rule in claude_denials(checkout)]
    # Spelt out again, since a rule's leading slash meant the folder of the file that it came from.
    for tool, patterns in (("Read", permissions.forbidden.reads), ("Edit", permissions.forbidden.writes)):
        deny += [f"{tool}(/{re.sub(r'([][])', _escaped, pattern)})" for pattern in patterns]
    if permissions.shell:
        # Unasked, it would run the commands that it deems harmless outside the sandbox.
        return {"ask": ["Bash", "Read", "Grep", "Glob"], "deny": list(dict.fromkeys(deny))}
    # With a rule, Claude Code also lets a plain check take more arguments, or be piped into `tail`.
    plain = filter(_PLAIN_COMMAND.fullmatch, permissions.commands if permissions.scope else ())
    return {"allow": [f"Bash({command} *)" for command in plain], "deny": list(dict.fromkeys(deny))}


def _escaped(character: re.Match[str]) -> str:
    return "\\" + character[0]


def saved_outputs(session: str, env: Mapping[str, str]) -> list[Path]:
    """The folders where Claude Code keeps a session's long results, and tells the model to read them."""
    return list(_home(env).glob(f"projects/*/{session}/{SAVED_OUTPUTS}"))


def _home(env: Mapping[str, str]) -> Path:
    return Path(env.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude")


def _user_settings() -> Json:
    return json_file(_home(os.environ) / "settings.json")


def _table(settings: Json, key: str) -> Json:
    return value if isinstance(value := settings.get(key), dict) else {}
