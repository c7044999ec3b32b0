"""Opens an agent's session, and sets its model and effort."""

from collections.abc import Sequence
from pathlib import Path

from rolemux import __version__
from rolemux.providers.acp.wire import AgentError, Wire
from rolemux.providers.agent_process import Json
from rolemux.providers.protocol import Model
from rolemux.text import listed

PROTOCOL_VERSION = 1
SIGNED_OUT = -32000
OWN_MODEL = "default"
"""Stands for the model of an agent that offers no choice."""


class SessionLost(Exception):
    pass


class NotOffered(Exception):
    """A model or an effort."""


def greet(wire: Wire) -> Json:
    client = {"name": "rolemux", "version": __version__}
    agent = wire.ask("initialize", protocolVersion=PROTOCOL_VERSION, clientCapabilities={}, clientInfo=client)
    if (version := agent.get("protocolVersion")) != PROTOCOL_VERSION:
        raise AgentError(f"it speaks version {version} of the Agent Client Protocol, not {PROTOCOL_VERSION}.")
    return agent


class Session:
    def __init__(
        self, wire: Wire, agent: Json, folder: Path, resume: str | None = None, servers: Sequence[Json] = ()
    ) -> None:
        self._wire = wire
        prompts = (agent.get("agentCapabilities") or {}).get("promptCapabilities") or {}
        self.takes_images = bool(prompts.get("image"))
        place = {"cwd": str(folder), "mcpServers": list(servers)}
        self._state = self._reopen(agent, resume, place) if resume else wire.ask("session/new", **place)
        self.id: str = self._state.get("sessionId") or resume or ""
        if resume and self.id != resume:
            raise SessionLost("it opened another session instead")
        if not self.id:
            raise AgentError("it gave its new session no id.")

    def ask_before_acting(self) -> None:
        """The user's settings may have opened the session in a mode that approves everything."""
        modes = self._state.get("modes") or {}
        offered = [mode.get("id") for mode in modes.get("availableModes", [])]
        if "default" in offered and modes.get("currentModeId") != "default":
            self._wire.ask("session/set_mode", sessionId=self.id, modeId="default")

    def models(self) -> list[Model]:
        """Efforts show only once their model is chosen, so this leaves the session on any model."""
        if option := self._option("model"):
            return [Model(model, label, self._efforts(model)) for model, label in _choices(option).items()]
        known = (self._state.get("models") or {}).get("availableModels") or [{"modelId": OWN_MODEL}]
        return [Model(model["modelId"], model.get("name", "")) for model in known]

    def choose_model(self, model: str) -> None:
        if self._option("model"):
            return self._choose("model", model)
        if model == (self._state.get("models") or {}).get("currentModelId", OWN_MODEL):
            return None
        if model not in (offered := [each.id for each in self.models()]):
            raise NotOffered(f"its models are {listed(offered)}")
        self._set("session/set_model", modelId=model)
        return None

    def choose_effort(self, effort: str) -> None:
        self._choose("thought_level", effort)

    def _reopen(self, agent: Json, session: str, place: Json) -> Json:
        abilities = agent.get("agentCapabilities") or {}
        resumes = (abilities.get("sessionCapabilities") or {}).get("resume") is not None
        if not (resumes or abilities.get("loadSession")):
            raise SessionLost("it cannot resume sessions")
        try:
            return self._wire.ask("session/resume" if resumes else "session/load", sessionId=session, **place)
        except AgentError as error:
            # Agents have no common code for an unknown session.
            if error.code in (None, SIGNED_OUT):
                raise
            raise SessionLost(str(error)) from None

    def _efforts(self, model: str) -> tuple[str, ...]:
        try:
            self._choose("model", model)
        except NotOffered:
            return ()
        return tuple(_choices(self._option("thought_level")))

    def _option(self, category: str) -> Json:
        options = self._state.get("configOptions") or []
        return next((each for each in options if category in (each.get("category"), each.get("id"))), {})

    def _choose(self, category: str, value: str) -> None:
        option, noun = self._option(category), "model" if category == "model" else "effort"
        if option.get("currentValue") == value:
            return
        if value not in (offered := _choices(option)):
            raise NotOffered(f"it has no {noun} {value!r}, and offers {listed(offered) or 'none'}")
        self._state |= self._set("session/set_config_option", configId=option["id"], value=value)
        if (current := self._option(category).get("currentValue")) != value:
            raise NotOffered(f"it kept the {noun} {current!r}")

    def _set(self, method: str, **params: str) -> Json:
        try:
            return self._wire.ask(method, sessionId=self.id, **params)
        except AgentError as error:
            if error.code in (None, SIGNED_OUT):
                raise
            raise NotOffered(str(error)) from None


def _choices(option: Json) -> dict[str, str]:
    """Each value with its label. Choices may come in groups."""
    choices = [choice for group in option.get("options", []) for choice in group.get("options", [group])]
    return {choice["value"]: choice.get("name", "") for choice in choices}
