"""Antigravity's `agy`, driven headless through its stream of JSON lines."""

import json
import re
from pathlib import Path

from msgspec import structs

from rolemux.config.schema import ProviderSettings
from rolemux.errors import RoleMuxError
from rolemux.process.environment import agent_env
from rolemux.providers.agent_cli import AgentCli, Billing, saved
from rolemux.providers.agent_process import run_agent
from rolemux.providers.antigravity.stream import Stream, code_of_words
from rolemux.providers.antigravity.workspace import Guard, untrusted_commands, user_settings
from rolemux.providers.permissions import Permissions
from rolemux.providers.protocol import Auth, Events, Model, Provider, Turn
from rolemux.text import listed

_CAVEAT = "Tested only against a stand-in written from Antigravity's documentation, never the real `agy`."
# A slug, then a tab or a column of spaces, then its label.
_MODEL_LINE = re.compile(r"^(\w[\w.:/-]*)(?:\t| {2,})\s*(.*?)\s*$", re.MULTILINE)


def create(name: str, settings: ProviderSettings) -> Provider:
    if settings.base_url:
        raise RoleMuxError("BAD_CONFIG", f"Antigravity takes no base_url. Remove it from [providers.{name}].")
    return Antigravity(name, settings)


class Antigravity(AgentCli):
    program = "agy"
    title = "Antigravity"
    install = "Install it from https://antigravity.google."
    login_arguments = ()

    def models(self) -> list[Model]:
        if (models := self._listing()) is None:
            raise self.signed_out()
        return models

    def takes_images(self, model: str) -> bool:
        return False

    def auth(self) -> Auth:
        return structs.replace(super().auth(), caveat=_CAVEAT)

    def objection(self, root: Path) -> str | None:
        if not (found := untrusted_commands(root)):
            return None
        return (
            f"Antigravity would run what this repository's {listed(found)} tells it to. If you trust "
            "that, run `agy` here once and trust the folder. Otherwise give the role another provider."
        )

    def _run(self, turn: Turn) -> Events:
        guard = Guard(turn)
        command = [*self.command, *_arguments(turn, guard)]
        yield from run_agent(command, turn, Stream(self, turn, guard).converse, env=self._environment())

    def _environment(self) -> dict[str, str]:
        key = {"GEMINI_API_KEY": self.api_key} if self.api_key else {}
        return agent_env() | {"AGY_CLI_DISABLE_AUTO_UPDATE": "true"} | key

    def _billing(self) -> Billing | None:
        if self._listing() is None:
            return None
        return "api_key" if user_settings().get("modelProvider") == "gemini" else "subscription"

    def _listing(self) -> list[Model] | None:
        """None when signed out, which no other command tells. A model's effort is part of its slug."""
        answer = self.ask("models")
        if answer.exit_code == 0 and (found := _MODEL_LINE.findall(answer.stdout)):
            return [Model(slug, label) for slug, label in found]
        said = answer.stderr or answer.stdout or f"exit code {answer.exit_code}"
        if code_of_words(said) == "AUTH_REQUIRED":
            return None
        raise self.unavailable(f"it did not list its models: {said}", "Check that `agy models` works.")


def _arguments(turn: Turn, guard: Guard) -> list[str]:
    values = {
        "--input-format": "stream-json",
        "--output-format": "stream-json",
        "--model": turn.profile.model,
        "--effort": turn.profile.effort,
        # Plan mode only asks the model not to write. The guard is what refuses.
        "--mode": "accept-edits" if Permissions.of(turn).scope else "plan",
        "--conversation": turn.session,
        "--json-schema": turn.schema and saved(turn, "reply-schema.json", json.dumps(turn.schema)),
    }
    flags = [f"{flag}={value}" for flag, value in values.items() if value]
    return [*flags, f"--add-dir={turn.root}", f"--add-dir={guard.folder}"]
