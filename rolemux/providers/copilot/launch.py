"""Copilot's command line and environment. A resumed turn repeats them all."""

import json
import os
from pathlib import Path

from rolemux.process.environment import agent_env
from rolemux.providers.agent_process import json_file
from rolemux.providers.permissions import Permissions
from rolemux.providers.protocol import Turn

_ALWAYS = (
    "--output-format=json",
    "--no-auto-update",
    "--no-ask-user",
    "--no-custom-instructions",
    "--disable-builtin-mcps",
)
_WRITING_TOOLS = ("create", "edit", "apply_patch")
_SHELL_TOOLS = ("bash", "read_bash", "stop_bash")
# These approve tools, load the repository's hooks and servers, or send another model's name than --model's.
_DROPPED = (
    "COPILOT_ALLOW_ALL",
    "COPILOT_ASSISTED_APPROVAL",
    "GITHUB_COPILOT_PROMPT_MODE_",
    "COPILOT_PROVIDER_WIRE_MODEL",
)


def environment() -> dict[str, str]:
    kept = {name: value for name, value in agent_env().items() if not name.startswith(_DROPPED)}
    return kept | {"COPILOT_PLUGIN_DIR_ONLY": "true", "COPILOT_DISABLE_RESUME_AUTO_CD": "1"}


def arguments(turn: Turn, session: str, usage_file: Path) -> list[str]:
    return [
        *_ALWAYS,
        f"--model={turn.profile.model}",
        *([f"--reasoning-effort={turn.profile.effort}"] if turn.profile.effort else []),
        # --session-id would start afresh, in silence, if the session were gone.
        f"--resume={session}" if turn.session else f"--session-id={session}",
        f"--add-dir={turn.scratch}",
        *(f"--attachment={image.file}" for image in turn.images),
        f"--usage-output-file={usage_file}",
        *(f"--disable-mcp-server={name}" for name in _mcp_servers(turn.root)),
        *_access(turn),
    ]


def _access(turn: Turn) -> list[str]:
    permissions = Permissions.of(turn)
    if not permissions.has_tools:
        # An empty list would offer every tool.
        return ["--available-tools=none", "--deny-tool=write", "--deny-tool=shell"]
    tools, denied = ["view", "glob", *(("grep", "rg") if permissions.may_search else ())], []
    if permissions.scope:
        tools += _WRITING_TOOLS
    else:
        denied.append("--deny-tool=write")
    if permissions.scope or permissions.shell:
        tools += _SHELL_TOOLS
    else:
        denied.append("--deny-tool=shell")
    plugin = turn.scratch / "copilot-guard"
    plugin.mkdir(exist_ok=True)
    guard = {
        "type": "command",
        "bash": permissions.hook_command(f"{__package__}.guard", plugin),
        "timeoutSec": 120,
    }
    manifest = {"name": "rolemux-guard", "version": "1.0.0", "hooks": "hooks.json"}
    (plugin / "plugin.json").write_text(json.dumps(manifest))
    (plugin / "hooks.json").write_text(json.dumps({"version": 1, "hooks": {"preToolUse": [guard]}}))
    return [f"--available-tools={','.join(tools)}", f"--plugin-dir={plugin}", *denied]


def _mcp_servers(root: Path) -> list[str]:
    """Copilot can only be told to leave a server alone by its name."""
    home = Path(os.environ.get("COPILOT_HOME") or Path.home() / ".copilot")
    files = (home / "mcp-config.json", root / ".mcp.json", root / ".github/mcp.json")
    tables = [config.get("mcpServers", config) for config in map(json_file, files)]
    return [name for table in tables if isinstance(table, dict) for name in table if name.isprintable()]
