"""GitHub Copilot CLI, driven headless through its stream of JSON lines."""

import uuid
from functools import partial

from rolemux.config.schema import ProviderSettings
from rolemux.providers.agent_cli import AgentCli, Billing
from rolemux.providers.agent_process import Json, run_agent
from rolemux.providers.copilot import launch, queries, stream
from rolemux.providers.protocol import Events, Model, Provider, Turn


def create(name: str, settings: ProviderSettings) -> Provider:
    return Copilot(name, settings)


class Copilot(AgentCli):
    program = "copilot"
    title = "Copilot CLI"
    install = "Run `npm install -g @github/copilot`."
    login_arguments = ("login",)
    # As in a turn. Without the flag it would answer from a newer copy in its cache.
    version_arguments = ("--no-auto-update", "--version")

    def models(self) -> list[Model]:
        if self._has_own_endpoint:
            raise self.unavailable("it cannot list a custom endpoint's models", "Name one with --model.")
        login, listing = self._query("auth.getStatus", "models.list")
        if not login.get("result", {}).get("isAuthenticated"):
            raise self.signed_out()
        if "error" in listing:
            raise self.unavailable(
                f"it did not list its models: {listing['error'].get('message')}", "Try again."
            )
        return [
            Model(model["id"], model.get("name", ""), tuple(model.get("supportedReasoningEfforts") or ()))
            for model in listing["result"].get("models", [])
            if (model.get("policy") or {}).get("state") != "disabled"
        ]

    def _run(self, turn: Turn) -> Events:
        session, usage_file = turn.session or str(uuid.uuid4()), turn.scratch / "copilot-usage.json"
        usage_file.unlink(missing_ok=True)
        command = [*self.command, *launch.arguments(turn, session, usage_file)]
        yield from run_agent(
            command, turn, partial(stream.converse, self, turn, session), env=self._environment()
        )
        yield from stream.usage_in(usage_file)

    def _environment(self) -> dict[str, str]:
        env = launch.environment()
        if self.settings.base_url:
            env["COPILOT_PROVIDER_BASE_URL"] = self.settings.base_url
        if self.api_key and env.get("COPILOT_PROVIDER_BASE_URL"):
            for rival in ("COPILOT_PROVIDER_API_KEY_COMMAND", "COPILOT_PROVIDER_BEARER_TOKEN"):
                env.pop(rival, None)
            env["COPILOT_PROVIDER_API_KEY"] = self.api_key
        elif self.api_key:
            env["COPILOT_GITHUB_TOKEN"] = self.api_key
        return env

    def _billing(self) -> Billing | None:
        if self._has_own_endpoint:
            return "api_key"
        [login] = self._query("auth.getStatus")
        return "subscription" if login.get("result", {}).get("isAuthenticated") else None

    @property
    def _has_own_endpoint(self) -> bool:
        return bool(self._environment().get("COPILOT_PROVIDER_BASE_URL"))

    def _query(self, *methods: str) -> list[Json]:
        try:
            return queries.ask(self.command, self._environment(), methods)
        except OSError as error:
            raise self.unavailable(str(error)) from None
