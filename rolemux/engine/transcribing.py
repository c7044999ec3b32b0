"""Writes one turn's events into its task's transcript."""

import json
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from rolemux.providers import protocol as events
from rolemux.tasks.task import Task
from rolemux.workspace.transcript import TranscriptLine, note
from rolemux.workspace.workspace import Workspace


class Transcriber:
    def __init__(self, workspace: Workspace, task: Task, role: str) -> None:
        self._note = partial(note, workspace, task.id, role)
        self._note("turn", task.profile(role).label)
        self._words = ""
        self._reasons: list[str] = []
        self._calls: dict[str, TranscriptLine] = {}

    def take(self, event: events.Event) -> None:
        match event:
            case events.Said(text) if text.strip():
                self._release_words()
                self._words = text
            case events.ToolCall(name, detail, call_id):
                self._release_words()
                line = self._note("call", f"{name} {detail}".strip())
                if call_id:
                    self._calls[call_id] = line
            case events.Refused(what, reason):
                self._release_words()
                self._reasons.append(reason)
                self._note("refusal", f"{what}\n{reason}")
            case events.ToolResult(text, call_id):
                self._take_result(text, self._calls.pop(call_id, None))
            case events.Reply(text):
                self._release_words(unless=text)
                self._note("reply", _readable(text))
            case events.Failed(code, message):
                self._release_words()
                self._note("failure", f"{code}: {message}")

    def _take_result(self, text: str, call: TranscriptLine | None) -> None:
        """A refused call's result only repeats the reason."""
        if reason := next((each for each in self._reasons if each in text), None):
            self._reasons.remove(reason)
        elif text.strip():
            self._note("result", text, under=call)

    def _release_words(self, unless: str = "") -> None:
        """Notes the words that were held back.

        They wait for the next event, since some providers give their last words as the reply too.
        """
        if self._words.strip() not in ("", unless.strip()):
            self._note("words", _readable(self._words))
        self._words = ""


def _readable(reply: str) -> str:
    with suppress(ValueError, RecursionError):
        if isinstance(fields := json.loads(reply), dict):
            return "\n".join(_lines(fields))
    return reply


def _lines(fields: dict[str, object]) -> Iterator[str]:
    for name, value in fields.items():
        for item in value if isinstance(value, list) else [value]:
            if isinstance(item, dict):
                yield f"{name}:"
                yield from (f"  {line}" for line in _lines(item))
            elif item not in (None, ""):
                yield from f"{name}: {item}".replace("\n", "\n  ").split("\n")
