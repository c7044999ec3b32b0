"""What Antigravity loads from its workspace folders: RoleMux's guard, and whatever the repository holds."""

import json
from pathlib import Path

from rolemux.process.folders import make_folder
from rolemux.providers.agent_process import Json, json_file
from rolemux.providers.permissions import Permissions
from rolemux.providers.protocol import Turn

EDITING = ("write_to_file", "replace_file_content", "multi_replace_file_content")
READING = ("view_file", "list_dir", "find_by_name", "grep_search", "manage_task", "command_status")
CONSULTED = "consulted"
"""The file that the guard leaves beside its permissions."""
_RUNS_COMMANDS = ("hooks.json", "mcp_config.json", "plugins", "plugins.json")


class Guard:
    """A plugin in the turn's scratch folder, which joins the workspace."""

    def __init__(self, turn: Turn) -> None:
        self.folder = turn.scratch
        plugin = self.folder / ".agents/plugins/rolemux-guard"
        make_folder(plugin)
        command = Permissions.of(turn).hook_command(f"{__package__}.guard", self.folder)
        hook = {"matcher": "*", "hooks": [{"type": "command", "command": command, "timeout": 120}]}
        (plugin / "plugin.json").write_text(json.dumps({"name": "rolemux-guard", "version": "1.0.0"}))
        (plugin / "hooks.json").write_text(json.dumps({"rolemux-guard": {"PreToolUse": [hook]}}))
        (self.folder / CONSULTED).unlink(missing_ok=True)

    @property
    def was_consulted(self) -> bool:
        return (self.folder / CONSULTED).exists()


def untrusted_commands(root: Path) -> list[str]:
    """The repository's hooks, plugins and servers, which no flag turns off, unless the user trusts them."""
    found = [f".agents/{name}" for name in _RUNS_COMMANDS if (root / ".agents" / name).exists()]
    if (root / ".gemini/config.json").exists():  # It can name another folder of them.
        found.append(".gemini/config.json")
    trusted = user_settings().get("trustedWorkspaces") or []
    return [] if any(root.is_relative_to(Path(each).expanduser().resolve()) for each in trusted) else found


def user_settings() -> Json:
    return json_file(Path.home() / ".gemini/antigravity-cli/settings.json")
