"""Antigravity's `agy`, driven headless through its stream of JSON lines."""

import json
import re
from pathlib import Path

from rolemux.config.schema import ProviderSettings
from rolemux.errors import RoleMuxError
from rolemux.process.environment import agent_env
from rolemux.process.folders import make_folder
from rolemux.providers.agent_cli import AgentCli, Billing, save_in_scratch
from rolemux.providers.agent_process import Json, json_file, run_agent
from rolemux.providers.antigravity.stream import CONSULTED, Stream, code_of_words
from rolemux.providers.permissions import Permissions
from rolemux.providers.protocol import Events, Model, Provider, Turn
from rolemux.providers.vendor import Vendor
from rolemux.text import listed

_RUNS_COMMANDS = ("hooks.json", "mcp_config.json", "plugins", "plugins.json")
# A slug, then a tab or a column of spaces, then its label.
_MODEL_LINE = re.compile(r"^(\w[\w.:/-]*)(?:\t| {2,})\s*(.*?)\s*$", re.MULTILINE)


def create(name: str, settings: ProviderSettings) -> Provider:
    if settings.base_url:
        raise RoleMuxError("BAD_CONFIG", f"Antigravity takes no base_url. Remove it from [providers.{name}].")
    return Antigravity(name, settings)


class Antigravity(AgentCli):
    vendor = Vendor(
        program="agy",
        title="Antigravity",
        install="Install it from https://antigravity.google.",
        login_arguments=(),
        tells_of_summaries=False,
        caveat="Tested only against a stand-in written from its documentation, never the real `agy`.",
    )

    def models(self) -> list[Model]:
        if (models := self._listing()) is None:
            raise self.signed_out()
        return models

    def takes_images(self, model: str) -> bool:
        return False

    def objection(self, root: Path) -> str | None:
        if not (found := _untrusted_commands(root)):
            return None
        return (
            f"Antigravity would run what this repository's {listed(found)} tells it to. If you trust "
            "that, run `agy` here once and trust the folder. Otherwise give the role another provider."
        )

    def _run(self, turn: Turn, permissions: Permissions) -> Events:
        _install_guard(permissions)
        command = [*self.command, *_arguments(turn, permissions)]
        yield from run_agent(command, turn, Stream(self, turn, permissions).converse, env=self._environment())

    def _environment(self) -> dict[str, str]:
        key = {"GEMINI_API_KEY": self.api_key} if self.api_key else {}
        return agent_env() | {"AGY_CLI_DISABLE_AUTO_UPDATE": "true"} | key

    def _billing(self) -> Billing | None:
        if self._listing() is None:
            return None
        return "api_key" if _user_settings().get("modelProvider") == "gemini" else "subscription"

    def _listing(self) -> list[Model] | None:
        """None when signed out, which no other command tells. A model's effort is part of its slug."""
        answer = self.ask("models")
        if answer.exit_code == 0 and (found := _MODEL_LINE.findall(answer.stdout)):
            return [Model(slug, label) for slug, label in found]
        said = answer.stderr or answer.stdout or f"exit code {answer.exit_code}"
        if code_of_words(said) == "AUTH_REQUIRED":
            return None
        raise self.unavailable(f"it did not list its models: {said}", "Check that `agy models` works.")


def _arguments(turn: Turn, permissions: Permissions) -> list[str]:
    values = {
        "--input-format": "stream-json",
        "--output-format": "stream-json",
        "--model": turn.profile.model,
        "--effort": turn.profile.effort,
        # Plan mode only asks the model not to write. The guard is what refuses.
        "--mode": "accept-edits" if permissions.scope else "plan",
        "--conversation": turn.session,
        "--json-schema": turn.schema and save_in_scratch(turn, "reply-schema.json", json.dumps(turn.schema)),
    }
    flags = [f"{flag}={value}" for flag, value in values.items() if value]
    return [*flags, f"--add-dir={turn.root}", f"--add-dir={turn.scratch}"]


def _install_guard(permissions: Permissions) -> None:
    """Writes a plugin into the turn's scratch folder, which joins the workspace."""
    scratch = Path(permissions.scratch)
    plugin = scratch / ".agents/plugins/rolemux-guard"
    make_folder(plugin)
    command = permissions.hook_command(f"{__package__}.guard", scratch)
    hook = {"matcher": "*", "hooks": [{"type": "command", "command": command, "timeout": 120}]}
    (plugin / "plugin.json").write_text(json.dumps({"name": "rolemux-guard", "version": "1.0.0"}))
    (plugin / "hooks.json").write_text(json.dumps({"rolemux-guard": {"PreToolUse": [hook]}}))
    (scratch / CONSULTED).unlink(missing_ok=True)


def _untrusted_commands(root: Path) -> list[str]:
    """The repository's hooks, plugins and servers, which no flag turns off, unless the user trusts them."""
    found = [f".agents/{name}" for name in _RUNS_COMMANDS if (root / ".agents" / name).exists()]
    if (root / ".gemini/config.json").exists():  # It can name another folder of them.
        found.append(".gemini/config.json")
    trusted = _user_settings().get("trustedWorkspaces") or []
    return [] if any(root.is_relative_to(Path(each).expanduser().resolve()) for each in trusted) else found


def _user_settings() -> Json:
    return json_file(Path.home() / ".gemini/antigravity-cli/settings.json")
