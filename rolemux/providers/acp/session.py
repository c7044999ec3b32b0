"""The client's side of the Agent Client Protocol: its messages, and a session with its model and effort."""

import json
from collections.abc import Generator, Sequence
from itertools import count
from pathlib import Path
from typing import Protocol

from rolemux import __version__
from rolemux.process.child import Child
from rolemux.providers.agent_process import Json, json_lines
from rolemux.providers.protocol import Event, Events, Model, Output
from rolemux.text import listed

Answer = Generator[Event, None, Json]
MALFORMED = (AttributeError, KeyError, TypeError, ValueError)
"""What reading a message of the wrong shape raises."""
_METHOD_NOT_FOUND = -32601
PROTOCOL_VERSION = 1
SIGNED_OUT = -32000
OWN_MODEL = "default"
"""Stands for the model of an agent that offers no choice."""


class SessionLost(Exception):
    pass


class NotOffered(Exception):
    """A model or an effort."""


class AgentError(Exception):
    """An error reply or, with no `code`, an agent that cannot go on."""

    def __init__(self, message: str, code: int | None = None) -> None:
        super().__init__(message)
        self.code = code


class Listener(Protocol):
    def hear(self, notification: Json) -> Events: ...

    def permit(self, request: Json) -> Answer: ...


class Wire:
    """JSON-RPC with an agent: one object per line, and one request of ours at a time."""

    def __init__(self, child: Child) -> None:
        self._child = child
        self._messages = json_lines(child)
        self._ids = count(1)

    def ask(self, method: str, **params: object) -> Json:
        """Drops what comes before the result, such as the replay of a loaded session."""
        answer = self.follow(method, params, None)
        while True:
            try:
                next(answer)
            except StopIteration as end:
                result: Json = end.value
                return result

    def follow(self, method: str, params: Json, listener: Listener | None) -> Answer:
        """Yields what `listener` makes of the agent's messages, and returns the result."""
        asked = next(self._ids)
        self._send(id=asked, method=method, params=params)
        for output, message in self._messages:
            yield _without_envelope(message) or output
            incoming = message.get("method")
            if incoming is None and message.get("id") == asked:
                return _result(message)
            if listener and incoming == "session/update":
                yield from listener.hear(message.get("params") or {})
            elif listener and incoming == "session/request_permission":
                outcome = yield from listener.permit(message.get("params") or {})
                self._send(id=message.get("id"), result={"outcome": outcome})
            elif incoming and "id" in message:
                self._send(id=message["id"], error={"code": _METHOD_NOT_FOUND, "message": "Not offered"})
        raise AgentError(
            f"it exited with code {self._child.exit_code} before it answered {method}. {self._child.stderr}"
        )

    def _send(self, **message: object) -> None:
        self._child.send(json.dumps({"jsonrpc": "2.0", **message}) + "\n")


def _without_envelope(message: Json) -> Output | None:
    """A streamed token's envelope is many times its size, and would use up the output budget."""
    match message:
        case {"params": {"update": {"content": {"text": str(text)}}}} if text:
            return Output(len(text))
    return None


def _result(message: Json) -> Json:
    if error := message.get("error"):
        details = error["data"].get("details") if isinstance(error.get("data"), dict) else error.get("data")
        raise AgentError(
            ": ".join(map(str, filter(None, (error.get("message"), details)))), error.get("code", 0)
        )
    return message.get("result") or {}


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
