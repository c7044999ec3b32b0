"""One turn with an agent, from its start to the account of what it used."""

from collections.abc import Generator
from dataclasses import dataclass, field

from rolemux.credentials import redacted
from rolemux.process.child import Child
from rolemux.providers.acp.dialect import SHELL_SERVER, Account, Dialect
from rolemux.providers.acp.session import (
    MALFORMED,
    SIGNED_OUT,
    AgentError,
    Answer,
    NotOffered,
    Session,
    SessionLost,
    Wire,
    greet,
)
from rolemux.providers.agent_cli import AgentCli, code_of_status
from rolemux.providers.agent_process import Json, run_agent, text_in
from rolemux.providers.briefing import message_of, note_briefed
from rolemux.providers.permissions import Permissions
from rolemux.providers.protocol import (
    AnsweredBy,
    Event,
    Events,
    Failed,
    FailureCode,
    FileWritten,
    ModelTurn,
    Reply,
    Said,
    SessionKnown,
    TextDelta,
    ToolCall,
    ToolResult,
    Turn,
)
from rolemux.providers.summaries import ContextGauge, tell_of_new_summaries, tell_of_summary
from rolemux.text import one_line

_USE_THE_SERVER = f" Your shell is the `shell` tool of {SHELL_SERVER}; any other is refused."
_READING = ("read", "think")
_WRITING = ("edit", "delete", "move")


class Prompt:
    def __init__(self, cli: AgentCli, dialect: Dialect, turn: Turn, permissions: Permissions) -> None:
        self._cli, self._dialect, self._turn, self._permissions = cli, dialect, turn, permissions
        self._greeted = False
        self._prompted = ""
        self._result: Json | None = None
        self._error: AgentError | None = None
        self._reply = ""
        self._context = ContextGauge()

    def events(self) -> Events:
        turn, launch = self._turn, self._dialect.launch(self._turn, self._permissions)
        for _ in range(self._dialect.start_attempts):
            self._error = None
            yield from run_agent(launch.command, turn, self._converse, env=launch.env, cwd=launch.cwd)
            if self._greeted or not self._error:
                break
        account = Account()
        if self._prompted:
            account = self._dialect.account(turn, self._prompted, self._result or {})
        if self._reply:
            note_briefed(turn, self._prompted)
            yield from self._summaries(account)  # Before the reply, which a kill would leave standing.
            yield from (Said(self._reply), Reply(self._reply))
        if self._error:
            yield self._failure(self._error, account)
        if account.usage:
            yield account.usage

    def _summaries(self, account: Account) -> Events:
        if self._cli.tells_of_summaries:
            yield from tell_of_new_summaries(self._turn, self._prompted, account.summaries)
        elif self._context.has_fallen:
            yield from tell_of_summary(self._turn, self._prompted)

    def _converse(self, child: Child) -> Events:
        turn, wire = self._turn, Wire(child)
        try:
            agent, self._greeted = greet(wire), True
            servers = self._dialect.servers(self._permissions)
            session = Session(wire, agent, turn.root, turn.session, servers)
            session.ask_before_acting()
            session.choose_model(turn.profile.model)
            if turn.profile.effort:
                session.choose_effort(turn.profile.effort)
            yield SessionKnown(session.id)
            yield from self._prompt(wire, session.id)
        except SessionLost as lost:
            yield self._cli.failed("SESSION_LOST", str(lost))
        except NotOffered as missing:
            yield self._cli.failed("MODEL_MISMATCH", str(missing))
        except AgentError as error:
            self._error = error
        except MALFORMED as error:
            self._error = AgentError(f"it sent a message that breaks the protocol ({error!r})")

    def _prompt(self, wire: Wire, session: str) -> Events:
        turn, self._prompted = self._turn, session
        progress = _Progress(turn, self._permissions, session, self._dialect, self._context)
        hint = _USE_THE_SERVER if self._dialect.lacks_a_shell(self._permissions) else ""
        images = [
            {"type": "image", "mimeType": each.media_type, "data": each.encoded()} for each in turn.images
        ]
        request = {
            "sessionId": session,
            "prompt": [{"type": "text", "text": message_of(turn, self._permissions, hint)}, *images],
        }
        self._result = yield from wire.follow("session/prompt", request, progress)
        asked, used = turn.profile.model, self._dialect.models_used(self._result)
        checked = [] if self._dialect.is_a_choice(asked) else used
        others = [each for each in checked if self._cli.substitution(asked, each)]
        yield from map(AnsweredBy, others[:1] or used[-1:])
        if others:
            yield self._cli.other_model(asked, others[0])
        elif (reason := self._result.get("stopReason")) != "end_turn":
            code: FailureCode = "TOO_LARGE" if reason == "max_tokens" else "PROVIDER_UNAVAILABLE"
            yield self._cli.failed(code, f"it ended the turn early, with {reason}")
        elif progress.last_message.strip():
            self._reply = progress.last_message

    def _failure(self, error: AgentError, account: Account) -> Failed:
        status = account.http_status or self._dialect.status_of(error)
        code: FailureCode = "AUTH_REQUIRED" if status == SIGNED_OUT else code_of_status(status)
        if error.code is None:  # Not the agent's reply, so it may quote what the model wrote.
            return self._cli.failed(code, str(error), status=status)
        return self._cli.request_failed(code, str(error), status=status)


@dataclass
class _Call:
    """All that the agent has said of one tool call; each message holds only a part."""

    id: str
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


class _Progress:
    """Follows one prompt: turns the agent's updates into events, and answers its requests for permission."""

    def __init__(
        self, turn: Turn, permissions: Permissions, session: str, dialect: Dialect, context: ContextGauge
    ) -> None:
        self._session, self._dialect, self._context = session, dialect, context
        self._permissions = permissions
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
            case "usage_update":
                self._context.read(int(update.get("used") or 0))
                if self._dialect.marks_model_turns:
                    self._answering = False
                    yield ModelTurn()

    def permit(self, request: Json) -> Answer:
        call = yield from self._call(request.get("toolCall") or {})
        # Never "always", which would outlast this turn.
        refusal = self._refusal(call)
        self._permissions.note_refusal(self._subject(call) or call.fields.get("title"), refusal)
        wanted = "reject_once" if refusal else "allow_once"
        chosen = next((option for option in request.get("options", []) if option.get("kind") == wanted), None)
        call.allowed = chosen is not None and wanted == "allow_once"
        return {"outcome": "selected", "optionId": chosen["optionId"]} if chosen else {"outcome": "cancelled"}

    def _subject(self, call: _Call) -> str:
        if call.kind == "execute":
            return self._dialect.command_of(call.fields)
        return ", ".join(call.paths)

    def _refusal(self, call: _Call) -> str | None:
        if self._dialect.lacks_a_shell(self._permissions):
            if call.kind == "execute":
                return "Its own shell cannot be confined."
            if call.kind == "other" and SHELL_SERVER in str(call.fields.get("title")):
                return None
        if call.kind == "search":
            folders = [str(call.fields["rawInput"].get("path") or ""), *call.paths]
            return next(filter(None, map(self._permissions.refusal_to_search, folders)), None)
        if call.kind in _READING:
            return self._permissions.refusal_to_read(call.paths)
        if call.kind in _WRITING:
            return self._permissions.prepare_write(call.paths)
        if call.kind == "execute":
            return self._permissions.refusal_to_run(self._dialect.command_of(call.fields))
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
        call = self._calls.setdefault(name, _Call(name))
        call.learn(news)
        if is_new:
            yield from self._answer_begins()
            yield Said(self.last_message)
            self._text = []
            yield ToolCall(call.kind, str(news.get("title", "")), name)
        return call

    def _end(self, call: _Call, *, completed: bool) -> Events:
        call.ended = True
        # A call is announced before its arguments are known, so they come with its result.
        yield ToolResult(text_in([self._subject(call), call.fields.get("content")]), call.id)
        self._answering = not all(each.ended for each in self._calls.values())
        if completed and call.kind in _WRITING and call.allowed is not False:
            yield from map(FileWritten, call.paths)
        unchecked = call.kind == "execute" and call.allowed is None and not self._dialect.guards_its_shell
        if completed and unchecked and self._refusal(call):
            command = one_line(redacted(self._dialect.command_of(call.fields)))
            raise AgentError(f"it ran a command without asking, so the turn was stopped: {command}")
