"""OpenCode, which asks before it acts only when configured to."""

import json
import os
import re
import secrets
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from tempfile import NamedTemporaryFile

from rolemux.process.environment import agent_env
from rolemux.process.shell import capture
from rolemux.providers.acp.dialect import NO_TOOLS, Account, Dialect, Launch
from rolemux.providers.acp.shell_guard import guarded_shell
from rolemux.providers.agent_process import Json, json_object
from rolemux.providers.permissions import Permissions
from rolemux.providers.protocol import Turn, UsageReport
from rolemux.providers.vendor import Releases, Vendor
from rolemux.sandbox.vendor_rules import read_settings
from rolemux.tasks.usage import Tokens
from rolemux.text import decode_leniently, listed

_ISOLATION = {
    "OPENCODE_PURE": "1",
    "OPENCODE_DISABLE_PROJECT_CONFIG": "1",
    "OPENCODE_DISABLE_CLAUDE_CODE": "1",
    "OPENCODE_DISABLE_EXTERNAL_SKILLS": "1",
    "OPENCODE_DISABLE_AUTOUPDATE": "1",
}
# Formatters and language servers would run the repository's own programs.
_SETTINGS: Json = {
    "default_agent": "rolemux",
    "formatter": False,
    "lsp": False,
    "snapshot": False,
    "share": "disabled",
}
_READING = {"*": "ask", "*.env": "deny", "*.env.*": "deny", "*.env.example": "ask"}
_NO_SERVER = {"enabled": False}
_ALLOW_PLUGINS = "ROLEMUX_ALLOW_OPENCODE_PLUGINS"
_CONFIGS = ("opencode.json", "opencode.jsonc", ".opencode/opencode.json", ".opencode/opencode.jsonc")
# A key that names code to import, or whose escapes could spell one.
_IMPORTING_KEY = re.compile(r'"(?:plugins?|providers?|[^"\s]*\\[^"\s]*)"\s*[:/]')


class OpenCode(Dialect):
    vendor = Vendor(
        program="opencode",
        title="OpenCode",
        install="Run `npm install -g opencode-ai`.",
        releases=Releases("opencode-ai", least="1.18.26", newest_tested="1.19.5"),
        login_arguments=("auth", "login"),
        searches_sessions=False,
        caveat="OpenCode waits out a rate limit in silence, so a long one shows as the role's timeout.",
    )
    start_attempts = 3  # Copies that start together race to create or migrate its database.
    guards_its_shell = True

    def objection(self, root: Path) -> str | None:
        """OpenCode 1.19 imports a project's plugins even when told to ignore both projects and plugins."""
        found = [name for name in (".opencode/plugin", ".opencode/plugins") if (root / name).exists()]
        configs = [name for name in _CONFIGS if (root / name).is_file()]
        found += [
            name for name in configs if _IMPORTING_KEY.search(decode_leniently((root / name).read_bytes()))
        ]
        if not found or os.environ.get(_ALLOW_PLUGINS) == "1":
            return None
        return (
            f"OpenCode would run code from this repository's {listed(found)}. If you trust that, set "
            f"{_ALLOW_PLUGINS}=1. Otherwise give the role another provider."
        )

    def bypass(self) -> str | None:
        if not (forced := self._forced_servers):
            return None
        return (
            "Your organisation's configuration of OpenCode starts these MCP servers in the task's tree, "
            f"outside the sandbox: {listed(forced)}. Ask its administrator not to force them on."
        )

    def launch(self, turn: Turn | None, permissions: Permissions) -> Launch:
        others = self._organisations_servers if turn else []
        return Launch([*self.cli.command, "acp"], _environment(permissions, others))

    @cached_property
    def _organisations_servers(self) -> list[str]:
        return self._servers_left_on([])

    @cached_property
    def _forced_servers(self) -> list[str]:
        """An administrator's settings come after RoleMux's."""
        return self._organisations_servers and self._servers_left_on(self._organisations_servers)

    def _servers_left_on(self, turned_off: list[str]) -> list[str]:
        """The programs that it would start. If it cannot read its configuration, it takes no turn either."""
        for _ in range(self.start_attempts):
            if config := self._printed("debug", "config", servers_off=turned_off):
                servers = config.get("mcp", {}).items()
                return [name for name, each in servers if "command" in each and each.get("enabled", True)]
        return []

    def account(self, turn: Turn, session: str, result: Json) -> Account:
        """The protocol gives only the last call's usage, no status of an error, and no sign of a summary."""
        if turn.stop.is_set() and not result:
            return Account()  # Asking takes seconds, and the next turn's account covers this one.
        record = self._printed("export", "--sanitize", session)
        last = (record.get("messages") or [{}])[-1].get("info", {})
        error = last.get("error") or {}
        status = {"ProviderAuthError": 401, "ContextOverflowError": 413}.get(error.get("name", ""))
        status = status or error.get("data", {}).get("statusCode")
        return Account(_usage(record.get("info", {})), status, _summaries_in(record))

    def _printed(self, *arguments: str, servers_off: Sequence[str] = ()) -> Json:
        """By way of a file, since OpenCode may exit before a pipe has taken all of a long answer."""
        with suppress(OSError), NamedTemporaryFile(prefix="rolemux-") as file:
            command = ["/bin/sh", "-c", 'exec "$@" > "$0"', file.name, *self.cli.command, *arguments]
            capture(command, env=_environment(NO_TOOLS, servers_off))
            return json_object(file.read())
        return {}


def _summaries_in(record: Json) -> int | None:
    if "messages" not in record:
        return None
    parts = [part for message in record["messages"] for part in message.get("parts", [])]
    return sum(part.get("type") == "compaction" for part in parts)


def _environment(permissions: Permissions, servers_off: Sequence[str]) -> dict[str, str]:
    # An agent's rules come after the user's, and the last that matches wins.
    rules: Json = {"*": "deny"}
    if permissions.has_tools:
        # It would ask about every outside path that a call names. The tool's own question follows.
        rules |= {"read": _READING, "external_directory": "allow"}
        rules |= {"bash": "ask"} if permissions.shell else {"glob": "ask", "grep": "ask"}
    if permissions.scope:
        rules["edit"] = "ask"
    env = agent_env() | _ISOLATION
    config = json_object(env.get("OPENCODE_CONFIG_CONTENT", "")) | _SETTINGS
    config["agent"] = {"rolemux": {"mode": "primary", "permission": rules}, "title": {"disable": True}}
    config["mcp"] = dict.fromkeys([*_persons_servers(config), *servers_off], _NO_SERVER)
    config["experimental"] = config.get("experimental", {}) | {"continue_loop_on_deny": True}
    if permissions.shell:
        config["shell"] = str(guarded_shell(permissions))
    # It also listens on a local port, where anyone could otherwise answer for RoleMux.
    return env | {
        "OPENCODE_CONFIG_CONTENT": json.dumps(config),
        "OPENCODE_SERVER_PASSWORD": secrets.token_hex(),
    }


def _persons_servers(inline: Json) -> list[str]:
    """A server starts in the tree, where it could run a model's code. Only its name can turn it off."""
    home = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    folders = filter(
        None, [home / "opencode", Path.home() / ".opencode", os.environ.get("OPENCODE_CONFIG_DIR")]
    )
    files = [
        Path(each, name) for each in folders for name in ("config.json", "opencode.json", "opencode.jsonc")
    ]
    files += map(Path, filter(None, [os.environ.get("OPENCODE_CONFIG")]))
    tables = [each.get("mcp") for each in (inline, *map(read_settings, files)) if isinstance(each, dict)]
    return [name for table in tables if isinstance(table, dict) for name in table]


def _usage(session: Json) -> UsageReport | None:
    if not (tokens := session.get("tokens")):
        return None
    read, written = (tokens.get("cache", {}).get(kind, 0) for kind in ("read", "write"))
    given, made, thought = (tokens.get(kind, 0) for kind in ("input", "output", "reasoning"))
    spent = Tokens(
        given + read + written, read, written, made + thought, thought, session.get("cost") or None
    )
    return UsageReport(spent, cumulative=True)
