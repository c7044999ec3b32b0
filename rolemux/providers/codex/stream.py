"""Turns the output of one `codex exec`, and the rollout that it writes, into neutral events."""

import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path

from rolemux.process.child import Child
from rolemux.providers.agent_cli import AgentCli
from rolemux.providers.agent_process import Json, json_object, records_with, text_in
from rolemux.providers.protocol import (
    AnsweredBy,
    Compacted,
    Events,
    Failed,
    FailureCode,
    FileWritten,
    ModelTurn,
    Output,
    Reply,
    Said,
    SessionKnown,
    TextDelta,
    ToolCall,
    ToolResult,
    Turn,
    UsageReport,
)
from rolemux.sandbox.shell import Shell
from rolemux.tasks.usage import Tokens

_TOOLS = {"command_execution": "shell", "file_change": "apply_patch"}
# Codex gives a failure as text only. These match its own errors, never what a model said.
_FAILURES: tuple[tuple[FailureCode, str], ...] = (
    ("SESSION_LOST", r"no rollout found|thread not loaded|Cannot change this thread's model provider"),
    ("AUTH_REQUIRED", r"status:? 401|Missing environment variable|sign in again|access token could not be"),
    ("RATE_LIMITED", r"status:? 429|usage limit|Quota exceeded|rate limit|out of credits"),
    ("TOO_LARGE", r"ran out of room|exceeds the maximum length|status:? 413"),
    ("MODEL_MISMATCH", r"model_not_found|model \S+ does not exist|model is not supported|reasoning\.effort"),
)
# Codex gives no status for these, which also come in the middle of a stream.
_STATUS_OF_WORDS = {"Selected model is at capacity": 503, "rate limit exceeded:": 429}
_UNHOOKED = (
    "it started a command without RoleMux's hook, so the turn was stopped. Update Codex, or if an "
    "administrator has turned hooks off, give the role another provider"
)
_OVERRULED = re.compile(
    r"`(permission_profile|sandbox_mode)` is disallowed|requirements do not allow `sandbox_mode"
)
_OVERRULED_FAILURE = Failed(
    "PROVIDER_UNAVAILABLE",
    "Codex: an administrator's requirements.toml overrules the permissions that RoleMux gives this role, so "
    "the turn was stopped. Give the role another provider with `rolemux amend`.",
)
_REROUTED = re.compile(r"model rerouted: \S+ -> (\S+)")
_RESET = re.compile(r"try again at (?:(\w{3} \d+)\w\w(, \d{4}) )?(\d+:\d\d [AP]M)", re.IGNORECASE)


class Rollout:
    """The file in which Codex records a thread. Only there does it report each request and its tokens.

    It reads as empty when the file cannot be found, as with a Codex that runs in a container.
    """

    def __init__(self, home: Path, thread: str | None) -> None:
        self._sessions = home / "sessions"
        self.thread = thread
        self._path: Path | None = None
        self._offset = 0

    def provider_id(self) -> str | None:
        """The model provider with which the thread began."""
        provider: str | None = json_object(next(self._lines(), b"")).get("payload", {}).get("model_provider")
        return provider

    def settings(self) -> Json | None:
        """What the thread last ran with."""
        records = (json_object(line) for line in self._lines() if b'"thread_settings_applied"' in line)
        settings = [record.get("payload", {}).get("thread_settings") for record in records]
        return next(filter(None, reversed(settings)), None)

    def has_message_with(self, mark: str) -> bool:
        path = self._find()
        for record in records_with(mark, path) if path else ():
            match record:
                case {"type": "response_item", "payload": {"role": "user" | "developer"}}:
                    return True
        return False

    def skip_earlier_turns(self) -> None:
        with suppress(OSError):
            if path := self._find():
                self._offset = path.stat().st_size

    def new_records(self) -> Iterator[Json]:
        with suppress(OSError):
            if path := self._find():
                with path.open("rb") as file:
                    file.seek(self._offset)
                    written = file.read()
                whole = written[: written.rfind(b"\n") + 1]
                self._offset += len(whole)
                return map(json_object, whole.splitlines())
        return iter(())

    def _lines(self) -> Iterator[bytes]:
        with suppress(OSError):
            if path := self._find():
                with path.open("rb") as file:
                    yield from file

    def _find(self) -> Path | None:
        if self.thread and not self._path:
            days = sorted(self._sessions.glob("*/*/*"), reverse=True)
            self._path = next((path for day in days for path in day.glob(f"*-{self.thread}.jsonl")), None)
        return self._path


class CodexStream:
    def __init__(self, cli: AgentCli, turn: Turn, prompt: str, rollout: Rollout, shell: Shell | None) -> None:
        self._shell = shell
        self._cli, self._turn, self._prompt, self._rollout = cli, turn, prompt, rollout
        self._spent = Tokens()
        self._recording = False
        self._calls: set[str] = set()
        self._message = ""
        self._has_spoken = False
        self._error = ""
        self._resets_at: float | None = None
        self._began = False
        self._completed = False

    def converse(self, child: Child) -> Events:
        for event in self._events(child):
            yield event
            if isinstance(event, Failed):
                return

    def _events(self, child: Child) -> Events:
        self._rollout.skip_earlier_turns()
        child.send(self._prompt, last=True)
        for line in child.lines(idling=True):
            yield from self._recorded()
            if line:
                yield Output(len(line))
                yield from self._translate(json_object(line))
        yield from self._recorded()
        if self._completed and not self._recording:
            # With no rollout to read, count one request for each tool call and one for the reply.
            yield from (ModelTurn() for _ in range(len(self._calls) + 1))
        if self._completed:
            return
        if self._error:
            yield self._failure(self._error)
        elif child.exit_code:
            ending = f"it exited with code {child.exit_code}."
            if self._began:  # From then on its log quotes what the model wrote.
                yield self._cli.failed("PROVIDER_UNAVAILABLE", f"{ending} {child.stderr[-300:]}")
            else:
                yield self._failure(f"{ending} {child.stderr.rpartition('Error: ')[2]}")

    def _translate(self, line: Json) -> Events:
        match line:
            case {"type": "thread.started", "thread_id": str(thread)} if not self._turn.is_on_a_copy:
                if self._turn.session not in (None, thread):
                    yield self._cli.failed("SESSION_LOST", f"it did not resume {self._turn.session}")
                self._rollout.thread = thread
                yield SessionKnown(thread)
            case {"type": "item.started" | "item.completed" as stage, "item": dict(item)}:
                yield from self._tool_call(item)
                if stage == "item.completed":
                    yield from self._outcome(item)
            case {"type": "turn.started"}:
                self._began = True
            case {"type": "turn.failed", "error": {"message": str(message)}}:
                self._error = message
            case {"type": "turn.completed"}:
                self._completed = True
                if self._message:
                    yield Reply(self._message)
                yield from self._count(line.get("usage", {}))

    def _tool_call(self, item: Json) -> Events:
        if item.get("type") in _TOOLS and item["id"] not in self._calls:
            self._calls.add(item["id"])
            # Under a schema even a remark before a tool call has the reply's form, verdict and all.
            self._message = ""
            paths = [each["path"] for each in item.get("changes", ())]
            command = item.get("command")
            if self._shell and item["type"] == "command_execution":
                command = self._shell.command_in(_script_of(str(command)))
                if command is None:
                    yield self._cli.failed("PROVIDER_UNAVAILABLE", _UNHOOKED)
            yield ToolCall(_TOOLS[item["type"]], str(command or ", ".join(paths)), item["id"])

    def _outcome(self, item: Json) -> Events:
        if item.get("type") in _TOOLS:
            yield ToolResult(_result_of(item), item["id"])
        match item:
            case {"type": "file_change", "status": "completed", "changes": list(changes)}:
                yield from (FileWritten(change["path"]) for change in changes)
            case {"type": "agent_message", "text": str(text)}:
                if self._turn.schema is None:
                    yield TextDelta(f"\n\n{text}" if self._has_spoken else text)
                self._message, self._has_spoken = text, True
                yield Said(text)
            case {"type": "reasoning", "text": str(text)} if self._turn.schema is None:
                yield TextDelta(text, reasoning=True)
            case {"type": "error", "message": str(text)}:
                yield from self._warning(text)

    def _warning(self, text: str) -> Events:
        if rerouted := _REROUTED.match(text):
            yield AnsweredBy(rerouted[1])
            if other := self._cli.substitution(self._turn.profile.model, rerouted[1]):
                yield other
        elif text.startswith(("model rerouted", "Configured service tier")):
            yield self._cli.failed("MODEL_MISMATCH", text)
        elif _OVERRULED.search(text):
            yield _OVERRULED_FAILURE

    def _recorded(self) -> Events:
        for record in self._rollout.new_records():
            if record.get("type") == "compacted":
                yield Compacted()
            match record.get("payload"):
                case {"thread_token_usage": dict(usage)} if record.get("type") == "token_usage_record":
                    self._recording = True
                    yield ModelTurn()
                    yield from self._count(usage)
                case {"sandbox_policy": {"type": kind}} if self._shell and kind != "danger-full-access":
                    yield _OVERRULED_FAILURE  # With no warning. RoleMux's sandbox cannot run inside Codex's.
                case {"type": "token_count", "rate_limits": dict(limits)}:
                    windows = [limits.get(name) or {} for name in ("primary", "secondary")]
                    full = [
                        each.get("resets_at") or 0 for each in windows if each.get("used_percent", 0) >= 100
                    ]
                    self._resets_at = max(full, default=None)

    def _count(self, usage: Json) -> Events:
        total = Tokens(
            input_tokens=usage.get("input_tokens", 0),
            cached_input_tokens=usage.get("cached_input_tokens", 0),
            cache_write_tokens=usage.get("cache_write_input_tokens", 0),
            output_tokens=usage.get("output_tokens", 0),
            reasoning_tokens=usage.get("reasoning_output_tokens", 0),
        )
        if total.total_tokens >= max(self._spent.total_tokens, 1):
            self._spent = total
            yield UsageReport(total, cumulative=True)

    def _failure(self, error: str) -> Failed:
        if _OVERRULED.search(error):
            return _OVERRULED_FAILURE
        matching = (code for code, pattern in _FAILURES if re.search(pattern, error, re.IGNORECASE))
        code: FailureCode = next(matching, "PROVIDER_UNAVAILABLE")
        retry_at = self._resets_at or _reset_time(error)
        return self._cli.request_failed(code, error, retry_at, status=_status_in(error))


def _status_in(error: str) -> int | None:
    if found := re.search(r"status:? (\d{3})", error):
        return int(found[1])
    return next((status for words, status in _STATUS_OF_WORDS.items() if error.startswith(words)), None)


def _result_of(item: Json) -> str:
    text = text_in([item.get(key) for key in ("aggregated_output", "error")])
    return f"Exit code {item['exit_code']}\n{text}" if item.get("exit_code") else text


def _script_of(command: str) -> str:
    """Codex shows a command as `/bin/bash -lc SCRIPT`."""
    with suppress(ValueError, IndexError):
        return shlex.split(command)[-1]
    return ""


def _reset_time(error: str) -> float | None:
    """From `try again at 7:29 PM` or `at Dec 28th, 2026 3:07 AM`: local time, cut to the minute."""
    if found := _RESET.search(error):
        day = found[1] + found[2] if found[1] else f"{datetime.now():%b %d, %Y}"
        with suppress(ValueError):
            moment = datetime.strptime(f"{day} {found[3]}", "%b %d, %Y %I:%M %p")
            return (moment + timedelta(minutes=1)).timestamp()
    return None
