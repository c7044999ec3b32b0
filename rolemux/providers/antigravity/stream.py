"""Reads Antigravity's stream of events."""

import json
import re
import time

from rolemux.credentials import redacted
from rolemux.process.child import Child
from rolemux.providers.agent_cli import AgentCli, code_of_status
from rolemux.providers.agent_process import Json, json_lines, json_object, text_in
from rolemux.providers.briefing import message_of, note_briefed
from rolemux.providers.permissions import Permissions
from rolemux.providers.protocol import (
    Events,
    Failed,
    FailureCode,
    FileWritten,
    ModelTurn,
    Notice,
    Reply,
    Said,
    SessionKnown,
    TextDelta,
    ToolCall,
    ToolResult,
    Turn,
    UsageReport,
)
from rolemux.providers.summaries import ContextGauge, tell_of_summary
from rolemux.tasks.usage import Tokens
from rolemux.text import one_line

EDITING = ("write_to_file", "replace_file_content", "multi_replace_file_content")
CONSULTED = "consulted"
"""The file that the guard leaves in the scratch folder."""
_UNGUARDED = Failed(
    "PROVIDER_UNAVAILABLE",
    "Antigravity used a tool without consulting RoleMux's hook, so the turn was stopped. Nothing held that "
    "call to the role's access. Update `agy`, or give the role another provider.",
)
# Antigravity's own words, in a result's error or on stderr. A model's text reaches neither.
_CODE_OF_WORDS: dict[str, FailureCode] = {
    "invalid model selection": "MODEL_MISMATCH",
    "authentication required": "AUTH_REQUIRED",
    "please sign in": "AUTH_REQUIRED",
    "unauthenticated": "AUTH_REQUIRED",
    "resource_exhausted": "RATE_LIMITED",
}


def send_message(child: Child, text: str) -> None:
    child.send(json.dumps({"event": "user", "message": {"content": text}}) + "\n", last=True)


class Stream:
    def __init__(self, cli: AgentCli, turn: Turn, permissions: Permissions) -> None:
        self._cli, self._turn, self._permissions = cli, turn, permissions
        self._session = ""
        self._tools_seen: set[object] = set()
        self._tool_ran = False
        self._words = self._model = ""
        self._spent = Tokens()
        self._context = ContextGauge()

    def converse(self, child: Child) -> Events:
        send_message(child, message_of(self._turn, self._permissions))
        result: Json = {}
        for output, event in json_lines(child):
            yield output
            if event.get("event") == "init":
                self._session = event.get("conversation_id", "")
                if failure := self._wrong_start(event.get("init") or {}):
                    yield failure
                    return
                yield SessionKnown(self._session)
            elif event.get("event") == "step_update":
                yield from self._step(event.get("step_update") or {})
                if self._tool_ran and not (self._turn.scratch / CONSULTED).exists():
                    yield _UNGUARDED
                    return
            elif event.get("event") == "result":
                result = event.get("result") or {}
        yield from self._end(result, child)

    def _wrong_start(self, init: Json) -> Failed | None:
        turn = self._turn
        if turn.session and self._session != turn.session:
            return self._cli.failed("SESSION_LOST", "it started another conversation instead")
        if not self._session:
            return self._cli.failed("PROVIDER_UNAVAILABLE", "it gave its conversation no id")
        self._model = init.get("model", "")
        return self._cli.substitution(turn.profile.model, self._model)

    def _step(self, step: Json) -> Events:
        if step.get("step_type") == "agent_response":
            if step.get("text_delta") and self._turn.schema is None:
                yield TextDelta(step["text_delta"])
            self._words += step.get("text_delta") or ""
            if step.get("state") == "DONE":
                yield from (ModelTurn(self._model), Said(self._words))
                self._words = ""
                self._context.read(_tokens(step.get("usage") or {}).input_tokens)
        elif step.get("step_type") == "tool":
            yield from self._tool(step)
        if step.get("usage") and step.get("state") != "ACTIVE":
            self._spent += _tokens(step["usage"])
            yield UsageReport(self._spent)

    def _tool(self, step: Json) -> Events:
        info = step.get("tool_info") or {}
        name, given = step.get("tool_name") or info.get("name", ""), info.get("parameters") or {}
        if step.get("step_index") not in self._tools_seen:
            self._tools_seen.add(step.get("step_index"))
            subject = given.get("CommandLine") or given.get("TargetFile") or given.get("AbsolutePath") or ""
            yield ToolCall(name, str(subject), str(step.get("step_index")))
        if step.get("state") != "ACTIVE":
            yield ToolResult(text_in(info.get("error") or info.get("output")), str(step.get("step_index")))
        if step.get("state") == "DONE" and not info.get("error"):
            self._tool_ran |= name != "finish"
            if name in EDITING and given.get("TargetFile"):
                yield FileWritten(given["TargetFile"])

    def _end(self, result: Json, child: Child) -> Events:
        turn = self._turn
        if denied := result.get("denied_actions"):
            yield Notice(
                "TOOL_DENIED",
                f"Antigravity withheld approval for {one_line(redacted(json.dumps(denied)), 200)}. "
                "If the role needs that, allow it in ~/.gemini/antigravity-cli/settings.json.",
            )
        if result.get("status") != "SUCCESS" or result.get("finished_reason") or not self._session:
            yield failure_of(self._cli, result, child)
        elif answer := _answer(turn, result):
            note_briefed(turn, self._session)
            if self._context.has_fallen:
                yield from tell_of_summary(turn, self._session)
            yield Reply(answer)
        # The steps' sum is surely this turn's; the result's total may or may not span earlier processes.
        if not self._spent.total_tokens and (total := _tokens(result.get("usage") or {})).total_tokens:
            yield UsageReport(total, cumulative=True)


def _answer(turn: Turn, result: Json) -> str:
    structured = result.get("structured_output") if turn.schema else None
    return json.dumps(structured) if structured else str(result.get("response") or "").strip()


def _tokens(usage: Json) -> Tokens:
    """Its input leaves out cache reads, and its output holds the thinking."""
    cached = usage.get("cache_read_tokens", 0)
    return Tokens(
        input_tokens=usage.get("input_tokens", 0) + cached,
        cached_input_tokens=cached,
        output_tokens=usage.get("output_tokens", 0),
        reasoning_tokens=usage.get("thinking_tokens", 0),
    )


def failure_of(cli: AgentCli, result: Json, child: Child) -> Failed:
    lines = re.findall(r"^AGY_ERROR: (.*)$", child.stderr, re.MULTILINE)
    error = json_object(lines[-1]) if lines else {}
    ending = result.get("finished_reason") or result.get("status") or f"exit code {child.exit_code}"
    detail = str(error.get("short_error") or result.get("error") or child.stderr or f"it ended with {ending}")
    code = code_of_words(f"{error.get('status', '')} {detail}") or code_of_status(error.get("error_code"))
    retry_at = _reset_time(f"{detail} {result.get('error')}")
    return cli.request_failed(code, detail, retry_at, status=error.get("error_code"))


def code_of_words(said: str) -> FailureCode | None:
    return next((code for words, code in _CODE_OF_WORDS.items() if words in said.lower()), None)


def _reset_time(said: str) -> float | None:
    if not (wait := re.search(r"Resets in (?=\d+[hms])(?:(\d+)h)?(?:(\d+)m)?(?:(\d+)s)?", said)):
        return None
    hours, minutes, seconds = map(int, wait.groups("0"))
    return time.time() + hours * 3600 + minutes * 60 + seconds
