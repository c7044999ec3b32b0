"""JSON-RPC with an agent: one object per line, and one request of ours at a time."""

import json
from collections.abc import Generator
from itertools import count
from typing import Protocol

from rolemux.process.child import Child
from rolemux.providers.agent_process import Json, json_lines
from rolemux.providers.protocol import Event, Events, Output

Answer = Generator[Event, None, Json]
MALFORMED = (AttributeError, KeyError, TypeError, ValueError)
"""What reading a message of the wrong shape raises."""
_METHOD_NOT_FOUND = -32601


class AgentError(Exception):
    """An error reply or, with no `code`, an agent that cannot go on."""

    def __init__(self, message: str, code: int | None = None) -> None:
        super().__init__(message)
        self.code = code


class Listener(Protocol):
    def hear(self, notification: Json) -> Events: ...

    def permit(self, request: Json) -> Answer: ...


class Wire:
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
