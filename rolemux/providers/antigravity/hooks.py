"""What Antigravity runs by itself: RoleMux's hooks, and other hooks and servers, which no flag turns off."""

import json
import shlex
from pathlib import Path

from rolemux.process.folders import make_folder
from rolemux.providers.agent_process import Json, json_file
from rolemux.providers.antigravity.stream import CONSULTED
from rolemux.providers.permissions import Permissions

_RUNS_COMMANDS = ("hooks.json", "mcp_config.json", "plugins", "plugins.json")
_HOOK_FILES = ("hooks.json", "plugins/*/hooks.json", "plugins/*/hooks/hooks.json")
_SERVER_FILES = ("mcp_config.json", "plugins/*/mcp_config.json")


def install_guard(permissions: Permissions) -> None:
    scratch = Path(permissions.scratch)
    command = permissions.hook_command(f"{__package__}.guard", scratch)
    hook = {"matcher": "*", "hooks": [{"type": "command", "command": command, "timeout": 120}]}
    _install(scratch, {"PreToolUse": [hook]})


def install_probe(folder: Path) -> None:
    """Installs a hook that shows that it was run, and then holds up the call of the model."""
    command = f"touch {shlex.quote(str(folder / CONSULTED))} && sleep 20"
    _install(folder, {"PreInvocation": [{"type": "command", "command": command}]})


def _install(folder: Path, hooks: Json) -> None:
    """Writes a plugin into a folder that joins the workspace."""
    plugin = folder / ".agents/plugins/rolemux-guard"
    make_folder(plugin)
    (plugin / "plugin.json").write_text(json.dumps({"name": "rolemux-guard", "version": "1.0.0"}))
    (plugin / "hooks.json").write_text(json.dumps({"rolemux-guard": hooks}))
    (folder / CONSULTED).unlink(missing_ok=True)


def repositorys_commands(root: Path) -> list[str]:
    """Its hooks, plugins and servers."""
    found = [f".agents/{name}" for name in _RUNS_COMMANDS if (root / ".agents" / name).exists()]
    if (root / ".gemini/config.json").exists():  # It can name another folder of them.
        found.append(".gemini/config.json")
    return found


def persons_commands() -> list[str]:
    """The files in the home folder with a hook or a local server that is on, or with plugins elsewhere."""
    found: list[Path] = []
    for folder in (Path.home() / ".gemini/config", Path.home() / ".gemini/antigravity-cli"):
        for pattern in _HOOK_FILES:
            found += filter(_may_hold_a_hook, folder.glob(pattern))
        for pattern in _SERVER_FILES:
            found += filter(_may_start_a_server, folder.glob(pattern))
        found += folder.glob("plugins.json")
    return [f"~/{file.relative_to(Path.home())}" for file in found]


def _may_hold_a_hook(file: Path) -> bool:
    if hooks := json_file(file):
        return not all(isinstance(hook, dict) and hook.get("enabled") is False for hook in hooks.values())
    return _is_obscure(file)


def _may_start_a_server(file: Path) -> bool:
    servers = json_file(file).get("mcpServers")
    if not isinstance(servers, dict):
        return _is_obscure(file)
    local = (server for server in servers.values() if isinstance(server, dict) and server.get("command"))
    return any(server.get("disabled") is not True for server in local)


def _is_obscure(file: Path) -> bool:
    """For a file in which RoleMux found nothing. Antigravity may understand what is not strict JSON."""
    return file.is_file() and bool(file.read_bytes().strip(b"{} \t\r\n"))
