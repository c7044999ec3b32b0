"""One role's turn in a conversation: a provider's events in, the conversation's events out."""

import re
import time
from collections.abc import Generator
from contextlib import closing
from datetime import datetime

from rolemux.chat.messages import ChatEvent, Message, Request
from rolemux.chat.setup import Assignment, ChatRole
from rolemux.credentials import redacted
from rolemux.errors import EXIT_FAILED, RoleMuxError
from rolemux.outcome import RetryAt
from rolemux.process.ticking import ticking
from rolemux.providers import protocol
from rolemux.providers.naming import recorded_name
from rolemux.providers.protocol import TextDelta, ToolCall, Turn
from rolemux.tasks.budgets import exceeded
from rolemux.tasks.roles import Budget
from rolemux.tasks.turns import Tally

# The end of a chunk that could be the start of a credential, or half of a CRLF.
_UNFINISHED = re.compile(r"[\w./+=-]{0,256}\r?\Z", re.ASCII)


class CleanStream:
    """Streamed text, let through only once it is known to hold no credential."""

    def __init__(self, *, reasoning: bool) -> None:
        self._reasoning = reasoning
        self._held = ""
        self.pieces: list[str] = []

    def add(self, text: str) -> list[TextDelta]:
        text = self._held + text
        tail = _UNFINISHED.search(text, max(len(text) - 257, 0))
        self._held = ""
        if tail:
            text, self._held = text[: tail.start()], tail[0]
        return self._release(text)

    def flush(self) -> list[TextDelta]:
        ready, self._held = self._held, ""
        return self._release(ready)

    def _release(self, text: str) -> list[TextDelta]:
        if not text:
            return []
        self.pieces.append(redacted(text))
        return [TextDelta(self.pieces[-1], self._reasoning)]


def run_turn(assignment: Assignment, turn: Turn, request: Request) -> Generator[ChatEvent, None, None]:
    """Ends with the role's `Message`, or raises RoleMuxError."""
    text, thoughts = CleanStream(reasoning=False), CleanStream(reasoning=True)
    calls: list[ToolCall] = []
    reply, used, model = "", Tally(), turn.profile.model
    provider, began = assignment.open(), time.monotonic()

    def stop_when_late() -> None:
        used.seconds = time.monotonic() - began
        if exceeded(assignment.budget, used):
            turn.stop.set()

    with ticking(stop_when_late), closing(provider.run(turn)) as events:
        for event in events:
            match event:
                case TextDelta(piece, reasoning=True):
                    yield from thoughts.add(piece)
                case TextDelta(piece):
                    yield from thoughts.flush() + text.add(piece)
                case ToolCall():
                    used.tool_calls += 1
                    _require_room(request, assignment.budget, used)
                    calls.append(event)
                    yield from thoughts.flush() + text.flush()
                    yield event
                case protocol.Output():
                    used.output_bytes += event.size
                    _require_room(request, assignment.budget, used)
                case protocol.ModelTurn() | protocol.AnsweredBy():
                    model = recorded_name(event.model) or model
                case protocol.Reply():
                    reply = redacted(event.text).strip()
                case protocol.Failed():
                    raise error_of(event, request.role, assignment)
                case protocol.UsageReport() | protocol.Notice():
                    yield event
    yield from thoughts.flush() + text.flush()
    thought = "".join(thoughts.pieces).strip()
    if turn.stop.is_set() and not reply:
        _require_room(request, assignment.budget, used)
        raise cancelled()
    if request.is_reasoning and not reply:
        # A thinking model may leave all of its reasoning there, and a step may be all tool calls.
        reply, thought = thought or ("The tools were called, with no report." if calls else ""), ""
    if not reply:
        message = (
            f"The {request.role}, {turn.profile.label}, gave no answer. Try again, or raise its max_tokens."
        )
        raise RoleMuxError("BAD_REPLY", message, exit_code=EXIT_FAILED, retryable=True)
    yield Message("assistant", reply, model, request.role, request.is_reasoning, tuple(calls), thought)


def cancelled() -> RoleMuxError:
    return RoleMuxError("INTERRUPTED", "Cancelled.", exit_code=EXIT_FAILED, retryable=True)


def _require_room(request: Request, budget: Budget, used: Tally) -> None:
    if (overrun := exceeded(budget, used)) is None:
        return
    message = (
        f"The {request.role} was stopped at its limit, {overrun.limit} = {overrun.allowed}. "
        f"Ask for less, or raise it under [budgets.{request.role}] in RoleMux's configuration."
    )
    raise RoleMuxError("BUDGET_EXHAUSTED", message, exit_code=EXIT_FAILED)


def error_of(failed: protocol.Failed, role: ChatRole, assignment: Assignment) -> RoleMuxError:
    message, result = f"The {role} failed. {assignment.explained(failed.message)}", None
    if failed.retry_at:
        when = datetime.fromtimestamp(failed.retry_at).astimezone().isoformat(timespec="seconds")
        message, result = f"{message} The limit lifts at {when}.", RetryAt(when)
    retryable = failed.code in ("RATE_LIMITED", "PROVIDER_UNAVAILABLE")
    return RoleMuxError(failed.code, message, exit_code=EXIT_FAILED, retryable=retryable, result=result)
