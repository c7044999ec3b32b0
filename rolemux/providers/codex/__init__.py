"""OpenAI's Codex, driven through `codex exec`."""

from contextlib import suppress
from pathlib import Path

from rolemux.config.schema import ProviderSettings
from rolemux.errors import RoleMuxError
from rolemux.process.environment import agent_env, loopback_unproxied
from rolemux.providers.agent_cli import AgentCli, Billing
from rolemux.providers.agent_process import Json, json_object, run_agent
from rolemux.providers.codex import hooks, launch
from rolemux.providers.codex.rollout import Rollout
from rolemux.providers.codex.sandbox import Sandbox, placeholders_removed, sandbox_of
from rolemux.providers.codex.stream import CodexStream
from rolemux.providers.permissions import Permissions
from rolemux.providers.project_endpoints import unused_endpoint
from rolemux.providers.protocol import Events, Model, Notice, Provider, Turn
from rolemux.tasks.roles import Profile


def create(name: str, settings: ProviderSettings) -> Provider:
    return Codex(name, settings)


class Codex(AgentCli):
    program = "codex"
    title = "Codex"
    install = "Run `npm install -g @openai/codex`."
    login_arguments = ("login",)
    speeds = None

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

    def proxiable_url(self) -> str | None:
        """Where its requests go; None when a proxy cannot stand in between."""
        user = launch.UserConfig.load()
        if url := self.settings.base_url or user.base_url:
            return url
        if user.provider_id != launch.BUILT_IN:
            return None
        subscribed = not self.api_key and self._billing() == "subscription"
        return "https://chatgpt.com/backend-api/codex" if subscribed else "https://api.openai.com/v1"

    def ignored_endpoint(self, root: Path) -> Notice | None:
        return unused_endpoint("codex", root, launch.UserConfig.load().values)

    def _run(self, turn: Turn) -> Events:
        rollout, speed = Rollout(launch.codex_home(), turn.session), launch.speed_of(turn.profile.speed)
        # A resumed thread silently keeps its service tier, though it can do without one.
        kept = rollout.settings() if speed != "standard" else None
        if kept and launch.speed_of(kept.get("service_tier")) != speed:
            yield self.failed("SESSION_LOST", f"a session that began at another speed cannot turn {speed}")
            return
        env, user, sandbox = self._environment(), launch.UserConfig.load(), Sandbox({})
        if (permissions := Permissions.of(turn)).shell:
            access = hooks.guarded(permissions, turn.scratch, user.values, launch.codex_home())
        else:
            sandbox = sandbox_of(turn, permissions)
            access = sandbox.config
        if turn.base_url:
            env |= loopback_unproxied(env)
        route = user.route(turn.base_url or self.settings.base_url, bool(self.api_key), rollout.provider_id())
        config = user.switched_off(turn.root) | route | access | self._default_effort(turn.profile, user)
        with placeholders_removed(sandbox), launch.linked_images(turn) as images:
            arguments, prompt = launch.invocation(turn, permissions, config, env, images)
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
