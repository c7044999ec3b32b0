"""Claude Code, driven headless through its stream of JSON lines."""

import uuid
from pathlib import Path

from rolemux.config.schema import ProviderSettings
from rolemux.process.child import Child
from rolemux.providers.agent_cli import AgentCli, Billing
from rolemux.providers.agent_process import json_object, records_with, run_agent
from rolemux.providers.claude import launch
from rolemux.providers.claude.stream import ClaudeStream, control_request
from rolemux.providers.permissions import Permissions
from rolemux.providers.protocol import Events, Model, Provider, Turn, Waiting
from rolemux.providers.vendor import ProjectEndpoints, Releases, Vendor

_CLOUDS = ("CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_VERTEX", "CLAUDE_CODE_USE_FOUNDRY")


def create(name: str, settings: ProviderSettings) -> Provider:
    return ClaudeCode(name, settings)


class ClaudeCode(AgentCli):
    vendor = Vendor(
        program="claude",
        title="Claude Code",
        install="Run `npm install -g @anthropic-ai/claude-code`.",
        releases=Releases("@anthropic-ai/claude-code", least="2.1.291", newest_tested="2.1.358"),
        login_arguments=("auth", "login"),
        speeds=("standard", "fast"),
        copies_sessions=True,
        starts_early=True,
        project_endpoints=ProjectEndpoints(
            files=(".claude/settings.local.json", ".claude/settings.json"),
            parse=lambda text: launch.table_in(json_object(text), "env"),
            keys=r"ANTHROPIC_\w*BASE_URL|CLAUDE_CODE_USE_(BEDROCK|VERTEX|FOUNDRY|MANTLE|ANTHROPIC_\w+)",
            usual="https://api.anthropic.com",
        ),
    )

    def models(self) -> list[Model]:
        answer = self.ask(*launch.HEADLESS, "--tools", "", stdin=control_request("initialize"))
        for message in map(json_object, answer.stdout.split("\n")):
            if message.get("type") == "control_response":
                return [
                    Model(
                        model["value"],
                        model.get("description", "").partition(" · ")[0] or model.get("displayName", ""),
                        tuple(model.get("supportedEffortLevels", ())),
                        ("fast",) if model.get("supportsFastMode") else (),
                    )
                    for model in message["response"].get("response", {}).get("models", [])
                    if model["value"] != "default"  # It would follow the vendor's changes silently.
                ]
        raise self.no_models(answer)

    def remembers(self, session: str, mark: str, transcripts: Path) -> bool:
        """The file also logs a message that is only queued."""
        for file in launch.session_files(session, self._environment()):
            if any(record.get("type") in ("user", "attachment") for record in records_with(mark, file)):
                return True
        return False

    def proxiable_url(self) -> str | None:
        """Where its requests go; None when a proxy cannot stand in between."""
        env = self._environment()
        if any(env.get(cloud, "0") not in ("", "0", "false") for cloud in _CLOUDS):
            return None
        return env.get("ANTHROPIC_BASE_URL") or "https://api.anthropic.com"

    def _run(self, turn: Turn, permissions: Permissions) -> Events:
        session, own_key = turn.session or str(uuid.uuid4()), bool(self.api_key)
        arguments, env = launch.invocation(turn, permissions, session, self._environment(), own_key=own_key)

        def converse(child: Child) -> Events:
            ready = turn
            if turn.when_ready:
                yield Waiting(child)
                ready = turn.when_ready()
            yield from ClaudeStream(self, ready, permissions, session, env).converse(child)

        yield from run_agent([*self.command, *arguments], turn, converse, env=env)

    def _environment(self) -> dict[str, str]:
        return launch.environment(self.settings.base_url, self.api_key)

    def _billing(self) -> Billing | None:
        status = json_object(self.ask("auth", "status").stdout)
        if not status.get("loggedIn"):
            return None
        # A key wins over a subscription when there are both.
        if status.get("apiKeySource") or "api_key" in str(status.get("authMethod")):
            return "api_key"
        subscribed = status.get("subscriptionType") or status.get("authMethod") == "claude.ai"
        return "subscription" if subscribed else "unknown"
