"""Follows one prompt: turns the agent's updates into events, and answers its requests for permission."""

from collections.abc import Generator
from dataclasses import dataclass, field

from rolemux.credentials import redacted
from rolemux.providers.acp.dialect import SHELL_SERVER, Dialect
from rolemux.providers.acp.wire import Answer
from rolemux.providers.agent_process import Json, text_in
from rolemux.providers.permissions import Permissions
from rolemux.providers.protocol import (
    Event,
    Events,
    FileWritten,
    ModelTurn,
    Notice,
    Said,
    TextDelta,
    ToolCall,
    ToolResult,
    Turn,
)
from rolemux.providers.refusals import note_refusal
from rolemux.text import one_line

_READING = ("read", "think")
_WRITING = ("edit", "delete", "move")


@dataclass
class _Call:
    """All that the agent has said of one tool call; each message holds only a part."""

    fields: Json = field(default_factory=dict)
    paths: list[str] = field(default_factory=list)
    allowed: bool | None = None
    ended: bool = False

    def learn(self, news: Json) -> None:
        inputs = [each.get("rawInput") for each in (self.fields, news)]
        self.fields |= {key: value for key, value in news.items() if value is not None}
        self.fields["rawInput"] = {k: v for each in inputs if isinstance(each, dict) for k, v in each.items()}
        places = [*(news.get("locations") or []), *(news.get("content") or [])]
        self.paths = list(
            dict.fromkeys([*self.paths, *(place["path"] for place in places if place.get("path"))])
        )

    @property
    def kind(self) -> str:
        return str(self.fields.get("kind", "other"))


class Progress:
    def __init__(self, turn: Turn, session: str, dialect: Dialect) -> None:
        self._session, self._dialect = session, dialect
        self._permissions = Permissions.of(turn)
        self._streams = turn.schema is None
        self._calls: dict[str, _Call] = {}
        self._text: list[str] = []
        self._message_id: object = None
        self._answering = False

    @property
    def last_message(self) -> str:
        return "".join(self._text)

    def hear(self, notification: Json) -> Events:
        if notification.get("sessionId", self._session) != self._session:
            return
        update = notification.get("update") or {}
        match update.get("sessionUpdate"):
            case "agent_message_chunk" | "agent_thought_chunk" as kind:
                yield from self._chunk(update, reasoning=kind == "agent_thought_chunk")
            case "tool_call" | "tool_call_update":
                call = yield from self._call(update)
                if update.get("status") in ("completed", "failed") and not call.ended:
                    yield from self._end(call, completed=update["status"] == "completed")
            case "usage_update" if self._dialect.marks_model_turns:
                self._answering = False
                yield ModelTurn()

    def permit(self, request: Json) -> Answer:
        call = yield from self._call(request.get("toolCall") or {})
        # Never "always", which would outlast this turn.
        refusal = self._refusal(call)
        note_refusal(self._permissions.scratch, self._subject(call) or call.fields.get("title"), refusal)
        wanted = "reject_once" if refusal else "allow_once"
        chosen = next((option for option in request.get("options", []) if option.get("kind") == wanted), None)
        call.allowed = chosen is not None and wanted == "allow_once"
        return {"outcome": "selected", "optionId": chosen["optionId"]} if chosen else {"outcome": "cancelled"}

    def _subject(self, call: _Call) -> str:
        if call.kind == "execute":
            return self._dialect.command_and_folder(call.fields)[0]
        return ", ".join(call.paths)

    def _refusal(self, call: _Call) -> str | None:
        if self._dialect.lacks_a_shell(self._permissions):
            if call.kind == "execute":
                return "Its own shell cannot be confined."
            if call.kind == "other" and SHELL_SERVER in str(call.fields.get("title")):
                return None
        if call.kind == "search":
            folders = [*call.paths, str(call.fields["rawInput"].get("path") or "")]
            return next(filter(None, map(self._permissions.refusal_to_search, folders)), None)
        if call.kind in _READING:
            return self._permissions.refusal_to_read(call.paths)
        if call.kind in _WRITING:
            return self._permissions.refusal_to_write(call.paths)
        if call.kind == "execute":
            return self._permissions.refusal_to_run(*self._dialect.command_and_folder(call.fields))
        return "No role needs this tool."

    def _answer_begins(self) -> Events:
        """The protocol has no event for a model call. One begins with what follows the last tool's end."""
        if not self._answering:
            self._answering, self._text = True, []
            if not self._dialect.marks_model_turns:
                yield ModelTurn()

    def _chunk(self, update: Json, *, reasoning: bool) -> Events:
        yield from self._answer_begins()
        text = (update.get("content") or {}).get("text", "")
        if not reasoning:
            if update.get("messageId") != self._message_id or (update.get("_meta") or {}).get("reset"):
                self._message_id, self._text = update.get("messageId"), []
            self._text.append(text)
        if text and self._streams:
            yield TextDelta(text, reasoning)

    def _call(self, news: Json) -> Generator[Event, None, _Call]:
        is_new = (name := str(news.get("toolCallId"))) not in self._calls
        call = self._calls.setdefault(name, _Call())
        call.learn(news)
        if is_new:
            yield from self._answer_begins()
            yield Said(self.last_message)
            self._text = []
            yield ToolCall(call.kind, str(news.get("title", "")))
        return call

    def _end(self, call: _Call, *, completed: bool) -> Events:
        call.ended = True
        # A call is announced before its arguments are known, so they come with its result.
        yield ToolResult(text_in([self._subject(call), call.fields.get("content")]))
        self._answering = not all(each.ended for each in self._calls.values())
        if completed and call.kind in _WRITING and call.allowed is not False:
            yield from map(FileWritten, call.paths)
        unchecked = call.kind == "execute" and call.allowed is None and not self._dialect.guards_its_shell
        if completed and unchecked and self._refusal(call):
            command = one_line(redacted(self._dialect.command_and_folder(call.fields)[0]))
            yield Notice("UNCONFINED", f"{self._dialect.cli.title} ran a command without asking: {command}")
