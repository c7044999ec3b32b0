"""The flags, settings and environment of one Claude Code turn. A resumed turn repeats them all."""

import json
import os
import re
import shlex
import shutil
from collections.abc import Mapping
from pathlib import Path

from rolemux.process.environment import agent_env, loopback_unproxied
from rolemux.providers.agent_cli import save_in_scratch
from rolemux.providers.agent_process import Json, json_file
from rolemux.providers.briefing import instructions_with_rules
from rolemux.providers.permissions import Permissions
from rolemux.providers.protocol import Turn
from rolemux.sandbox.policy import Policy
from rolemux.sandbox.shell import LAUNCHER, SCRIPT_ENDING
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
    # A relative path of a file tool is judged from the root, so no `cd` may last.
    "CLAUDE_BASH_MAINTAIN_PROJECT_WORKING_DIR": "1",
}
# A check may take longer than the ten minutes that Claude Code grants a command at most.
_DEFAULTS = {"CLAUDE_CODE_MAX_RETRIES": "2", "BASH_MAX_TIMEOUT_MS": str(3600 * 1000)}
_COMMAND_MILLISECONDS = 120_000
WRITING_TOOLS = ("Edit", "Write", "NotebookEdit")
SAVED_OUTPUTS = "tool-results"
_LOGIN_COMMANDS = ("apiKeyHelper", "awsAuthRefresh", "awsCredentialExport", "gcpAuthRefresh")
_NOT_ASKED = "RoleMux was not asked about this command, so it did not run."


def environment(base_url: str | None, api_key: str | None) -> dict[str, str]:
    """The `env` of the user's settings goes here, not into a file: it often holds credentials."""
    env = _DEFAULTS | agent_env(
        {name: str(value) for name, value in table_in(_user_settings(), "env").items()}
    )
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
        "modelOverrides": table_in(user, "modelOverrides"),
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
    elif permissions.shell:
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
        *(("--fork-session", "--no-session-persistence") if turn.is_on_a_copy else ()),
        *("--settings", save_in_scratch(turn, "claude-settings.json", json.dumps(settings))),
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
    """The flags for its prompt and its tools. It asks RoleMux before each call."""
    text = instructions_with_rules(turn.instructions, permissions)
    if not permissions.has_tools:
        file = save_in_scratch(turn, "instructions.md", text or "Answer.")
        return ["--system-prompt-file", file, "--permission-mode", "dontAsk", "--tools", ""]
    if policy := permissions.confinement:
        text += f" The file tools know a scratch file only as {policy.temporary}/NAME, not as /tmp/NAME."
    tools = ["Read", "Bash"] if permissions.shell else ["Read", "Grep", "Glob"]
    if permissions.scope:
        tools += WRITING_TOOLS
        # Claude Code's own prompt is tuned for editing, so it stays.
        flag = "--append-system-prompt-file"
    else:
        text += f"\n\nThe working directory is {turn.root}."
        flag = "--system-prompt-file"
    prompt = [flag, save_in_scratch(turn, "instructions.md", text), "--system-prompt-snapshot", "off"]
    return [*prompt, *_ASKING_ROLEMUX, "--tools", ",".join(tools)]


def _permission_rules(permissions: Permissions) -> Json:
    if permissions.policy is None:
        return {}
    root, forbidden = Path(permissions.root), permissions.policy.forbidden
    deny = [rule for checkout in checkouts_of(root) for rule in claude_denials(checkout)]
    # Spelt out again, since a rule's leading slash meant the folder of the file that it came from.
    for tool, patterns in (("Read", forbidden.reads), ("Edit", forbidden.writes)):
        deny += [f"{tool}(/{re.sub(r'([][])', _escaped, pattern)})" for pattern in patterns]
    # Unasked, it would read all of the root, and run outside the sandbox what it deems harmless.
    return {"ask": ["Bash", "Read", "Grep", "Glob"], "deny": list(dict.fromkeys(deny))}


def _escaped(character: re.Match[str]) -> str:
    return "\\" + character[0]


def saved_outputs(session: str, env: Mapping[str, str]) -> list[Path]:
    """The folders where Claude Code keeps a session's long results, and tells the model to read them."""
    return list(_home(env).glob(f"projects/*/{session}/{SAVED_OUTPUTS}"))


def session_files(session: str, env: Mapping[str, str]) -> list[Path]:
    return list(_home(env).glob(f"projects/*/{session}.jsonl"))


def _home(env: Mapping[str, str]) -> Path:
    return Path(env.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude")


def _user_settings() -> Json:
    return json_file(_home(os.environ) / "settings.json")


def table_in(settings: Json, key: str) -> Json:
    return value if isinstance(value := settings.get(key), dict) else {}


def guarded_bash(policy: Policy) -> str:
    """Writes a program that takes the place of Claude Code's bash, and returns its path.

    The real one would run the user's start-up files. This one starts only the line that RoleMux answered
    with, which it finds in whatever Claude Code puts around it.
    """
    program, commands = _vacated(policy), shlex.quote(str(policy.commands))
    lines = (
        f"#!{LAUNCHER}",
        'whole="$*"',
        f'start="${{whole%{SCRIPT_ENDING}*}}"',
        f'[ "$start" = "$whole" ] || . {commands}/"${{start##*/}}"{SCRIPT_ENDING} </dev/null',
        f"echo '{_NOT_ASKED}' >&2; exit 126\n",
    )
    program.write_bytes(os.fsencode("\n".join(lines)))
    program.chmod(0o700)
    return str(program)


def wraps_commands(settings: Json, env: Mapping[str, str]) -> bool:
    """Whether a person has Claude Code put a program of theirs around each command."""
    match settings:
        case {"sandbox": {"enabled": True}} | {"env": {"CLAUDE_CODE_SHELL_PREFIX": _}}:
            return True
    return bool(env.get("CLAUDE_CODE_SHELL_PREFIX"))


def restore_bash(policy: Policy) -> None:
    _vacated(policy).symlink_to(shutil.which("bash") or LAUNCHER)


def _vacated(policy: Policy) -> Path:
    program = Path(policy.scratch, "claude-shell/bash")
    program.parent.mkdir(exist_ok=True)
    program.unlink(missing_ok=True)  # It may be a link to the real one, which must not be written.
    return program
