"""OpenCode, which asks before it acts only when configured to."""

import json
import os
import re
import secrets
from pathlib import Path

from rolemux.process.environment import agent_env
from rolemux.process.shell import capture
from rolemux.providers.acp.dialect import NO_TOOLS, Account, Dialect, Launch
from rolemux.providers.acp.shell_guard import guarded_shell
from rolemux.providers.agent_process import Json, json_object
from rolemux.providers.permissions import Permissions
from rolemux.providers.protocol import Turn, UsageReport
from rolemux.providers.vendor import Releases, Vendor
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

    def launch(self, turn: Turn | None, permissions: Permissions) -> Launch:
        return Launch([*self.cli.command, "acp"], _environment(permissions))

    def account(self, turn: Turn, session: str, result: Json) -> Account:
        """Over the protocol, usage covers only the last model call and an error has no status."""
        try:
            command = [*self.cli.command, "export", "--sanitize", session]
            export = capture(command, env=_environment(NO_TOOLS))
        except OSError:
            return Account()
        record = json_object(export.stdout)
        last = (record.get("messages") or [{}])[-1].get("info", {})
        error = last.get("error") or {}
        status = {"ProviderAuthError": 401, "ContextOverflowError": 413}.get(error.get("name", ""))
        return Account(
            _usage(record.get("info", {})), http_status=status or error.get("data", {}).get("statusCode")
        )


def _environment(permissions: Permissions) -> dict[str, str]:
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
    config["experimental"] = config.get("experimental", {}) | {"continue_loop_on_deny": True}
    if permissions.shell:
        config["shell"] = str(guarded_shell(permissions))
    # It also listens on a local port, where anyone could otherwise answer for RoleMux.
    return env | {
        "OPENCODE_CONFIG_CONTENT": json.dumps(config),
        "OPENCODE_SERVER_PASSWORD": secrets.token_hex(),
    }


def _usage(session: Json) -> UsageReport | None:
    if not (tokens := session.get("tokens")):
        return None
    read, written = (tokens.get("cache", {}).get(kind, 0) for kind in ("read", "write"))
    given, made, thought = (tokens.get(kind, 0) for kind in ("input", "output", "reasoning"))
    spent = Tokens(
        given + read + written, read, written, made + thought, thought, session.get("cost") or None
    )
    return UsageReport(spent, cumulative=True)
