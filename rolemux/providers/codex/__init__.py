"""OpenAI's Codex, driven through `codex exec`."""

import tomllib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from rolemux.config.schema import ProviderSettings
from rolemux.errors import RoleMuxError
from rolemux.process.environment import agent_env, loopback_unproxied
from rolemux.providers.agent_cli import AgentCli, Billing
from rolemux.providers.agent_process import Json, json_object, run_agent
from rolemux.providers.codex import launch
from rolemux.providers.codex.stream import CodexStream, Rollout
from rolemux.providers.permissions import Permissions
from rolemux.providers.protocol import Events, Model, Provider, Turn
from rolemux.providers.vendor import ProjectEndpoints, Releases, Vendor
from rolemux.tasks.roles import Profile


def create(name: str, settings: ProviderSettings) -> Provider:
    return Codex(name, settings)


class Codex(AgentCli):
    vendor = Vendor(
        program="codex",
        title="Codex",
        install="Run `npm install -g @openai/codex`.",
        releases=Releases("@openai/codex", least="0.156.1", newest_tested="0.177.3"),
        login_arguments=("login",),
        speeds=None,
        copies_sessions=True,
        needs_shell=True,
        project_endpoints=ProjectEndpoints(
            files=(".codex/config.toml",),
            parse=tomllib.loads,
            keys="model_provider|(openai|chatgpt)_base_url",
            usual="openai",
        ),
    )

    def models(self) -> list[Model]:
        return [
            Model(
                model["slug"],
                model.get("display_name", ""),
                tuple(level["effort"] for level in model.get("supported_reasoning_levels", ())),
                tuple(launch.speed_of(tier["id"]) for tier in model.get("service_tiers", ())),
                (model.get("upgrade") or {}).get("model", ""),
            )
            for model in self._catalog()
            if model.get("visibility") == "list"
        ]

    def remembers(self, session: str, mark: str, transcripts: Path) -> bool:
        return Rollout(launch.codex_home(), session).has_message_with(mark)

    def proxiable_url(self) -> str | None:
        """Where its requests go; None when a proxy cannot stand in between."""
        user = launch.UserConfig.load()
        if url := self.settings.base_url or user.base_url:
            return url
        if user.provider_id != launch.BUILT_IN:
            return None
        subscribed = not self.api_key and self._billing() == "subscription"
        return "https://chatgpt.com/backend-api/codex" if subscribed else "https://api.openai.com/v1"

    def obstacle_to_confining(self) -> str | None:
        if file := launch.file_turning_hooks_off():
            return f"{file} turns off the hook that holds Codex to the sandbox."
        return None

    def _own_endpoint_settings(self) -> Mapping[str, object]:
        return launch.UserConfig.load().values

    def _run(self, turn: Turn, permissions: Permissions) -> Events:
        rollout, speed = Rollout(launch.codex_home(), turn.session), launch.speed_of(turn.profile.speed)
        # A resumed thread silently keeps its service tier, though it can do without one.
        kept = rollout.settings() if speed != "standard" else None
        if kept and launch.speed_of(kept.get("service_tier")) != speed:
            yield self.failed("SESSION_LOST", f"a session that began at another speed cannot turn {speed}")
            return
        env, user = self._environment(), launch.UserConfig.load()
        access = launch.guard_config(permissions, user) if permissions.shell else launch.NO_TOOLS
        if turn.mailbox and permissions.shell:
            access = access | launch.mailbox_hooks(turn.mailbox)
        if turn.base_url:
            env |= loopback_unproxied(env)
        route = user.route(turn.base_url or self.settings.base_url, bool(self.api_key), rollout.provider_id())
        config = user.switched_off(turn.root) | route | access | self._default_effort(turn.profile, user)
        with launch.linked_images(turn) as images:
            arguments, prompt = launch.invocation(turn, permissions, config, images)
            stream = CodexStream(self, turn, prompt, rollout, permissions.shell)
            yield from run_agent([*self.command, *arguments], turn, stream.converse, env=env)

    def _catalog(self) -> list[Json]:
        answer = self.ask("debug", "models")
        if not isinstance(models := json_object(answer.stdout).get("models"), list):
            raise self.no_models(answer)
        return models

    def _default_effort(self, profile: Profile, user: launch.UserConfig) -> launch.Config:
        """The user's own effort is meant for their own model, and Codex has no way to unset it."""
        if profile.effort or "model_reasoning_effort" not in user.values:
            return {}
        with suppress(RoleMuxError):  # The turn itself will say what is wrong with the program.
            for model in self._catalog():
                if model["slug"] == profile.model and model.get("default_reasoning_level"):
                    return {"model_reasoning_effort": model["default_reasoning_level"]}
        return {}

    def _environment(self) -> dict[str, str]:
        return agent_env({launch.KEY_VARIABLE: self.api_key} if self.api_key else None)

    def _billing(self) -> Billing | None:
        env, user = self._environment(), launch.UserConfig.load()
        # `codex login status` knows of neither a key in the environment nor a custom provider.
        if "env_key" in user.provider:
            return "api_key" if env.get(user.provider["env_key"]) else None
        if user.provider_id != launch.BUILT_IN and not user.provider.get("requires_openai_auth"):
            return "unknown"
        if env.get(launch.KEY_VARIABLE):
            return "api_key"
        status = self.ask("login", "status")
        if status.exit_code:
            return None
        return "subscription" if "using ChatGPT" in status.stderr + status.stdout else "api_key"
