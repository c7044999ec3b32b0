"""Antigravity's `agy`, driven headless through its stream of JSON lines."""

import json
import re
import threading
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec.structs import replace

from rolemux.config.schema import ProviderSettings
from rolemux.errors import RoleMuxError
from rolemux.process.child import Child
from rolemux.process.environment import agent_env
from rolemux.process.ticking import ticking
from rolemux.providers.agent_cli import AgentCli, Billing, save_in_scratch
from rolemux.providers.agent_process import Json, json_file, json_lines, run_agent
from rolemux.providers.antigravity.hooks import (
    install_guard,
    install_probe,
    persons_commands,
    repositorys_commands,
)
from rolemux.providers.antigravity.stream import CONSULTED, Stream, code_of_words, failure_of, send_message
from rolemux.providers.permissions import Permissions
from rolemux.providers.protocol import Events, Failed, Model, Provider, Turn
from rolemux.providers.vendor import Vendor
from rolemux.sandbox.vendor_rules import checkouts_of
from rolemux.text import listed

_NO_HOOKS = Failed(
    "PROVIDER_UNAVAILABLE",
    "Antigravity does not run RoleMux's hook, so nothing would hold it to the role's access, and it was not "
    "given the task. Update `agy`, or give the role another provider.",
)
_STREAMS = ("--input-format=stream-json", "--output-format=stream-json")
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
        # The turn's scratch folder lies in the checkout, so Antigravity looks there too.
        found = sorted({name for each in checkouts_of(root) for name in repositorys_commands(each)})
        if not found:
            return None
        return (
            f"Antigravity would run what this repository's {listed(found)} tells it to, outside the "
            "sandbox. Give the role another provider."
        )

    def bypass(self) -> str | None:
        if not (found := persons_commands()):
            return None
        return (
            f"Antigravity would start the hooks or servers of {listed(found)} in the task's tree, where "
            "they could run a model's code outside the sandbox. "
            'Give each hook `"enabled": false` and each server `"disabled": true`, or move the file away.'
        )

    def _run(self, turn: Turn, permissions: Permissions) -> Events:
        if failure := self._failure_to_run_hooks(turn):
            yield failure
        if failure or turn.stop.is_set():
            return
        install_guard(permissions)
        command = [*self.command, *_arguments(turn, permissions)]
        yield from run_agent(command, turn, Stream(self, turn, permissions).converse, env=self._environment())

    def _failure_to_run_hooks(self, turn: Turn) -> Failed | None:
        """Tries a hook in an empty workspace first, since Antigravity does not say which it has loaded."""
        probe, trial = turn.scratch / "probe", replace(turn, stop=threading.Event())
        install_probe(probe)

        def stop_once_settled() -> None:
            if (probe / CONSULTED).exists() or turn.stop.is_set():
                trial.stop.set()

        with TemporaryDirectory(prefix="rolemux-") as empty, ticking(stop_once_settled):
            command = [*self.command, *_STREAMS, f"--model={turn.profile.model}", "--mode=plan"]
            command += [f"--add-dir={empty}", f"--add-dir={probe}"]
            events = run_agent(command, trial, self._greet, env=self._environment(), cwd=Path(empty))
            failures = [event for event in events if isinstance(event, Failed)]
        if (probe / CONSULTED).exists() or turn.stop.is_set():
            return None
        return failures[0] if failures else _NO_HOOKS

    def _greet(self, child: Child) -> Events:
        send_message(child, "Answer with the word OK, and use no tool.")
        results = [event["result"] for _, event in json_lines(child) if event.get("result")]
        result = results[-1] if results else {}
        if result.get("status") != "SUCCESS":
            yield failure_of(self, result, child)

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
        "--model": turn.profile.model,
        "--effort": turn.profile.effort,
        # Plan mode only asks the model not to write. The guard is what refuses.
        "--mode": "accept-edits" if permissions.scope else "plan",
        "--conversation": turn.session,
        "--json-schema": turn.schema and save_in_scratch(turn, "reply-schema.json", json.dumps(turn.schema)),
    }
    flags = [f"{flag}={value}" for flag, value in values.items() if value]
    return [*_STREAMS, *flags, f"--add-dir={turn.root}", f"--add-dir={turn.scratch}"]


def _user_settings() -> Json:
    return json_file(Path.home() / ".gemini/antigravity-cli/settings.json")
