"""OpenAI's Codex, driven through `codex exec`."""

from rolemux.config.schema import ProviderSettings
from rolemux.process.environment import loopback_unproxied, worker_env
from rolemux.providers.agent_cli import AgentCli, Billing
from rolemux.providers.agent_process import json_object, run_agent
from rolemux.providers.codex import hooks, launch
from rolemux.providers.codex.rollout import Rollout
from rolemux.providers.codex.sandbox import Sandbox, placeholders_removed, sandbox_of
from rolemux.providers.codex.stream import CodexStream
from rolemux.providers.permissions import Permissions
from rolemux.providers.protocol import Events, Model, Provider, Turn


def create(name: str, settings: ProviderSettings) -> Provider:
    return Codex(name, settings)


class Codex(AgentCli):
    program = "codex"
    title = "Codex"
    install = "Run `npm install -g @openai/codex`."
    login_arguments = ("login",)
    speeds = None

    def models(self) -> list[Model]:
        answer = self.ask("debug", "models")
        if "models" not in (catalog := json_object(answer.stdout)):
            raise self.no_models(answer)
        return [
            Model(
                model["slug"],
                model.get("display_name", ""),
                tuple(level["effort"] for level in model.get("supported_reasoning_levels", ())),
                tuple(launch.speed_of(tier["id"]) for tier in model.get("service_tiers", ())),
            )
            for model in catalog["models"]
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
        config = user.switched_off(turn.root) | route | access
        with placeholders_removed(sandbox), launch.linked_images(turn) as images:
            arguments, prompt = launch.invocation(turn, permissions, config, env, images)
            stream = CodexStream(self, turn, prompt, rollout, permissions.shell)
            yield from run_agent([*self.command, *arguments], turn, stream.converse, env=env)

    def _environment(self) -> dict[str, str]:
        return worker_env({launch.KEY_VARIABLE: self.api_key} if self.api_key else None)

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
