"""Reads Copilot's events and its usage file."""

from pathlib import Path
from typing import Any

from rolemux.process.child import Child
from rolemux.providers.agent_cli import AgentCli, code_of_status
from rolemux.providers.agent_process import Json, json_file, json_lines, text_in
from rolemux.providers.briefing import message_of, note_briefed
from rolemux.providers.copilot.session_log import SessionLog
from rolemux.providers.permissions import Permissions, patched_paths
from rolemux.providers.protocol import (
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
from rolemux.tasks.usage import Tokens

_CODE_OF_TYPE: dict[object, FailureCode] = {
    "authentication": "AUTH_REQUIRED",
    "authorization": "AUTH_REQUIRED",
    "rate_limit": "RATE_LIMITED",
    "quota": "RATE_LIMITED",
    "context_limit": "TOO_LARGE",
}
# Copilot's own words, in an error event or on stderr. A model's text reaches neither.
_CODE_OF_WORDS: dict[str, FailureCode] = {
    "No authentication information found": "AUTH_REQUIRED",
    "No session, task, or name matched": "SESSION_LOST",
    "exceeds the model's prompt budget": "TOO_LARGE",
    "from --model flag is not available": "MODEL_MISMATCH",
    "requested model is not supported": "MODEL_MISMATCH",
    "not support reasoning effort": "MODEL_MISMATCH",
    "for '--reasoning-effort": "MODEL_MISMATCH",
}
_USAGE_KEYS = ("inputTokens", "cacheReadTokens", "cacheWriteTokens", "outputTokens", "reasoningTokens")
_REWRITTEN = (
    " Your history shows each command as a script's path, with the command as its description. "
    "Go on writing the commands themselves."
)


def converse(
    cli: AgentCli, turn: Turn, permissions: Permissions, session: str, log: SessionLog, child: Child
) -> Events:
    child.send(message_of(turn, permissions, _REWRITTEN if permissions.shell else ""), last=True)
    answer = ""
    error: Json = {}
    writing: dict[str, list[str]] = {}
    for output, event in json_lines(child):
        data = event.get("data") or {}
        # A streamed token's envelope is many times its size, and would use up the output budget.
        delta = data.get("deltaContent") or data.get("inputDelta")
        yield Output(len(delta)) if delta else output
        match event.get("type"):
            case "user.message":
                yield SessionKnown(session)
            case "assistant.message_delta" | "assistant.reasoning_delta" as kind if turn.schema is None:
                yield TextDelta(data.get("deltaContent", ""), kind == "assistant.reasoning_delta")
            case "assistant.message":
                if not data.get("chunkIndex"):
                    answer = ""
                    yield ModelTurn(data.get("model", ""))
                if other := cli.substitution(turn.profile.model, data.get("model", "")):
                    yield other
                    return
                yield Said(text_in(data.get("content")))
                answer = "" if data.get("toolRequests") else data.get("content") or answer
            case "tool.execution_start":
                call_id = str(data.get("toolCallId"))
                writing[call_id] = _written_by(data.get("toolName"), data.get("arguments"))
                yield ToolCall(data.get("toolName", ""), _subject(data.get("arguments")), call_id)
            case "tool.execution_complete":
                call_id = str(data.get("toolCallId"))
                yield ToolResult(text_in(data.get("result") or data.get("error")), call_id)
                meant = writing.pop(call_id, [])
                edits = [edit["path"] for edit in data.get("fileEdits") or []]
                # Older versions list no edits.
                yield from map(FileWritten, edits or (meant if data.get("success") else []))
            case "session.error":
                error = data
            case "result" if event.get("sessionId") != session:
                yield cli.failed("SESSION_LOST", "it answered from another session")
                return
            case "result" if event.get("exitCode") == 0 and (answer or not error):
                if log.tells_of_compaction():
                    yield Compacted()  # Before the reply, which a kill would otherwise leave standing.
                if answer:
                    note_briefed(turn, session)
                    yield Reply(answer)
                # The usage file is written on the way out.
                yield from (output for output, _ in json_lines(child))
                return
    # Exit code 0 proves nothing: a signal gives that too.
    yield _failure(cli, error, child.stderr or f"it exited with code {child.exit_code} and no result")


def usage_in(file: Path) -> Events:
    report = json_file(file)
    if models := [metrics.get("usage", {}) for metrics in report.get("modelMetrics", {}).values()]:
        totals: list[Any] = [sum(usage.get(key) or 0 for usage in models) for key in _USAGE_KEYS]
        yield UsageReport(Tokens(*totals), cumulative=True)


def _written_by(tool: object, arguments: object) -> list[str]:
    given = arguments if isinstance(arguments, dict) else {"input": arguments}
    if tool == "apply_patch":
        return list(patched_paths("\n".join(map(str, given.values()))))
    return [str(given["path"])] if tool in ("create", "edit") and "path" in given else []


def _subject(arguments: object) -> str:
    given = arguments if isinstance(arguments, dict) else {}
    return str(given.get("command") or given.get("pattern") or given.get("path") or "")


def _failure(cli: AgentCli, error: Json, otherwise: str) -> Failed:
    detail = error.get("message") or otherwise
    by_words = next((code for words, code in _CODE_OF_WORDS.items() if words in detail), None)
    code = _CODE_OF_TYPE.get(error.get("errorType")) or by_words or code_of_status(error.get("statusCode"))
    is_quota = error.get("errorType") == "quota"
    return cli.request_failed(code, detail, status=None if is_quota else error.get("statusCode"))
