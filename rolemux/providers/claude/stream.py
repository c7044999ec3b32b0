"""Turns one Claude Code conversation into neutral events, and answers its requests for permission."""

import json
import os
import uuid
from pathlib import Path

from rolemux.process.child import Child
from rolemux.providers.agent_cli import AgentCli
from rolemux.providers.agent_process import Json, json_object, text_in
from rolemux.providers.claude.launch import (
    SAVED_OUTPUTS,
    WRITING_TOOLS,
    milliseconds_for,
    restore_bash,
    saved_outputs,
    wraps_commands,
)
from rolemux.providers.claude.managed import conflicts_with, with_managed_rules
from rolemux.providers.naming import is_other_family, is_same_claude
from rolemux.providers.permissions import Permissions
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
from rolemux.sandbox.shell import Shell
from rolemux.tasks.usage import Tokens
from rolemux.text import encodable

_FAILURE_OF_ERROR: dict[str, FailureCode] = {
    "authentication_failed": "AUTH_REQUIRED",
    "rate_limit": "RATE_LIMITED",
    "billing_error": "RATE_LIMITED",
    "model_not_found": "MODEL_MISMATCH",
}
_PATH_KEYS = ("file_path", "notebook_path")


def control_request(subtype: str) -> str:
    request = {"type": "control_request", "request_id": subtype, "request": {"subtype": subtype}}
    return json.dumps(request) + "\n"


class ClaudeStream:
    def __init__(
        self, cli: AgentCli, turn: Turn, permissions: Permissions, session: str, env: dict[str, str]
    ) -> None:
        self._cli, self._turn, self._permissions = cli, turn, permissions
        self._session, self._env = session, env
        if self._permissions.shell:
            self._permissions.shell.lend("rg", cli.command[0])  # Under that name, Claude Code is ripgrep.
        self._model = turn.profile.model
        # The user may have pointed an alias at a model of another family.
        self._resolved = env.get(f"ANTHROPIC_DEFAULT_{self._model.upper()}_MODEL", self._model)
        self._usage: dict[str, Json] = {}
        self._spent = Tokens()
        self._pending_writes: dict[str, str] = {}
        self._calls: set[str] = set()
        self._error = ""
        self._resets_at: float | None = None
        self._billed = Tokens()
        self._unanswered: set[str] = set()
        """The ids of the messages that no result has covered yet."""
        self._finished = False

    def converse(self, child: Child) -> Events:
        # Only when asked does it tell of an effort that it has lowered, or of an administrator's settings.
        question = control_request("get_settings")
        if self._turn.profile.effort:
            child.send(question)
        else:
            # It answers at once, before the model can, so the prompt need not wait.
            yield from self._prompt(child, then=question if self._permissions.has_tools else "")
        for text in child.lines(idling=True):
            self._pass_on_messages(child)
            if not text:
                continue
            line = json_object(text)
            yield _without_envelope(line) or Output(len(text))
            for event in self._translate(line, child):
                yield event
                if isinstance(event, Failed):
                    return
        if not self._finished and child.exit_code:
            ending = f"it exited with code {child.exit_code} before it answered. {child.stderr}"
            yield self._cli.failed("PROVIDER_UNAVAILABLE", ending)

    def _prompt(self, child: Child, then: str = "") -> Events:
        text = encodable(self._turn.prompt)
        images = [
            {
                "type": "image",
                "source": {"type": "base64", "media_type": each.media_type, "data": each.encoded()},
            }
            for each in self._turn.images
        ]
        child.send(self._message([*images, {"type": "text", "text": text}] if images else text) + then)
        yield SessionKnown(self._session)

    def _message(self, content: object) -> str:
        message_id = str(uuid.uuid4())
        self._unanswered.add(message_id)
        # `client_composed` keeps a leading / from running a command, and @path from inlining a file.
        line = {"type": "user", "uuid": message_id, "client_composed": True}
        return json.dumps(line | {"message": {"role": "user", "content": content}}) + "\n"

    def _pass_on_messages(self, child: Child) -> None:
        """Claude Code queues them for its next request, or else answers them with a result of their own."""
        mailbox = self._turn.mailbox
        if mailbox and self._unanswered and not self._finished and (messages := mailbox.collect()):
            child.send(self._message(messages))

    def _translate(self, line: Json, child: Child) -> Events:
        match line:
            case {"type": "control_response", "response": dict(answer)}:
                yield from self._with_settings(answer.get("response", {}), child)
                if self._permissions.shell:
                    self._permissions.shell.look_ahead()  # The model has yet to answer.
            case {"type": "system", "subtype": "init"}:
                yield from self._begin(line)
            case {"type": "system", "subtype": "compact_boundary"}:
                yield Compacted()
            case {"type": "system", "subtype": "model_fallback"}:
                yield from self._taken_over(str(line.get("fallback_model")))
            case {"type": "system", "model_restriction": {"effective_model": str(model)}}:
                yield from self._taken_over(model)  # An administrator's list lacks the one asked for.
            case {"type": "stream_event", "event": dict(event)}:
                yield from self._streamed(event, line.get("api_message_id"))
            case {"type": "assistant", "message": {"model": "<synthetic>"}}:
                self._error = line.get("error", "")
            case {"type": "assistant", "message": dict(message)}:
                yield from self._note_message(message)
                yield from self._words_and_calls(message.get("content", []))
            case {"type": "user", "message": {"content": list(results)}}:
                for result in results:
                    if result.get("tool_use_id") in self._calls:
                        yield ToolResult(text_in(result), result["tool_use_id"])
                    path = self._pending_writes.pop(result.get("tool_use_id"), None)
                    if path and not result.get("is_error"):
                        yield FileWritten(os.path.realpath(self._turn.root / os.path.expanduser(path)))
            case {"type": "rate_limit_event", "rate_limit_info": {"status": "rejected"} as limit}:
                self._resets_at = limit.get("resetsAt")
            case {"type": "control_request", "request_id": request_id, "request": dict(request)}:
                response = {"subtype": "success", "request_id": request_id, "response": self._decide(request)}
                child.send(json.dumps({"type": "control_response", "response": response}) + "\n")
            case {"type": "result"}:
                yield from self._result(line, child)

    def _with_settings(self, settings: Json, child: Child) -> Events:
        effective = settings.get("effective") or {}
        if self._permissions.has_tools:
            self._permissions = with_managed_rules(self._permissions, settings)
            yield from conflicts_with(self._permissions, effective)
        if (policy := self._permissions.confinement) and wraps_commands(effective, self._env):
            restore_bash(policy)
        if not (asked := self._turn.profile.effort):
            return
        if settings.get("applied", {}).get("effort", asked) == asked:
            yield from self._prompt(child)
        else:
            yield self._cli.failed("MODEL_MISMATCH", f"{self._model} has no effort {asked!r}")

    def _begin(self, init: Json) -> Events:
        self._model = init.get("model", self._model)  # An alias is resolved here.
        if self._turn.is_on_a_copy:
            self._session = str(init.get("session_id"))
        if init.get("session_id") != self._session:
            yield self._cli.failed("SESSION_LOST", f"it opened another session than {self._session}")
        elif is_other_family(self._resolved, self._model):
            yield from self._taken_over(self._model)  # Older versions give no other sign of a restriction.
        if self._turn.profile.speed == "fast" and init.get("fast_mode_state") != "on":
            yield self._not_fast(init.get("fast_mode_disabled_reason", init.get("fast_mode_state")))

    def _streamed(self, event: Json, message_id: str | None) -> Events:
        match event:
            case {"type": "message_start", "message": dict(message)}:
                yield from self._note_message(message)
            case {"type": "message_delta", "usage": dict(usage)} if message_id in self._usage:
                yield self._count(message_id, usage)
            case {"delta": {"type": "text_delta", "text": text}} if self._turn.schema is None:
                yield TextDelta(text)
            case {"delta": {"type": "thinking_delta", "thinking": text}} if self._turn.schema is None:
                yield TextDelta(text, reasoning=True)

    def _note_message(self, message: Json) -> Events:
        """A message is repeated with each of its blocks."""
        if message["id"] in self._usage:
            return
        usage = message.get("usage") or {}
        served = message.get("model") or self._model
        yield ModelTurn(served)
        yield self._count(message["id"], usage)
        if not is_same_claude(self._model, served):
            yield from self._taken_over(served)
        if self._turn.profile.speed == "fast" and usage.get("speed") not in (None, "fast"):
            yield self._not_fast(f"it answered at {usage['speed']} speed")

    def _count(self, message_id: str, usage: Json) -> UsageReport:
        known = self._usage.setdefault(message_id, {})
        known |= {key: value for key, value in usage.items() if value}
        self._spent = sum(map(_streamed_tokens, self._usage.values()), Tokens())
        return UsageReport(self._spent)

    def _words_and_calls(self, blocks: list[Json]) -> Events:
        for block in blocks:
            if block.get("type") == "text":
                yield Said(text_in(block))
            elif block.get("type") == "tool_use" and block["name"] != "StructuredOutput":
                self._calls.add(block["id"])
                given = block["input"] if isinstance(block.get("input"), dict) else {}
                detail = str(next(filter(None, map(given.get, (*_PATH_KEYS, "command", "pattern"))), ""))
                if block["name"] in WRITING_TOOLS:
                    self._pending_writes[block["id"]] = detail
                yield ToolCall(block["name"], detail, block["id"])

    def _decide(self, request: Json) -> Json:
        permissions, tool = self._permissions, request.get("tool_name")
        given = dict(request.get("input") or {})
        key = next((key for key in _PATH_KEYS if isinstance(given.get(key), str)), None)
        refusal: str | None = "This turn may not use that tool."
        if key and tool in WRITING_TOOLS:
            given[key] = self._as_the_shell_sees_it(given[key], writing=True)
            self._pending_writes[request.get("tool_use_id", "")] = given[key]
            refusal = permissions.prepare_write([given[key]])
        elif key and tool == "Read":
            given[key] = self._as_the_shell_sees_it(given[key], writing=False)
            refusal = None if self._is_saved_output(given[key]) else permissions.refusal_to_read([given[key]])
        elif tool == "Glob":
            refusal = permissions.refusal_to_list(str(given.get("path") or ""), str(given.get("pattern")))
        elif tool == "Grep":
            path = str(given.get("path") or "")
            refusal = None if self._is_saved_output(path) else permissions.refusal_to_search(path)
        elif tool == "Bash" and isinstance(command := given.get("command"), str):
            refusal = permissions.refusal_to_run(command)
            if permissions.shell and not refusal:
                given |= self._in_the_shell(permissions.shell, command, given.get("timeout"))
        if refusal:
            permissions.note_refusal(given.get(key or "command") or tool, refusal)
            return {"behavior": "deny", "message": refusal}
        return {"behavior": "allow", "updatedInput": given}

    def _in_the_shell(self, shell: Shell, command: str, asked: object) -> Json:
        """Claude Code times each command anyway, so it keeps RoleMux's limit too."""
        seconds = shell.policy.sandbox.seconds
        limit = {"timeout": milliseconds_for(asked, self._env, seconds)} if seconds else {}
        shown = saved_outputs(self._session, self._env) if SAVED_OUTPUTS in command else []
        return {"command": shell.line_for(command, timed=False, shown=shown), **limit}

    def _as_the_shell_sees_it(self, path: str, *, writing: bool) -> str:
        """Under bubblewrap, /tmp is the turn's temporary folder."""
        shell, named = self._permissions.shell, Path(os.path.normpath(path))
        if not (shell and shell.policy.sandbox.kind == "bubblewrap" and named.is_relative_to("/tmp")):
            return path
        private = shell.policy.temporary / named.relative_to("/tmp")
        is_shared = os.path.isdir(os.path.join(*named.parts[:3]))
        return str(private) if private.is_file() or (writing and not is_shared) else path

    def _is_saved_output(self, path: str) -> bool:
        return Path(os.path.realpath(path)).parts[-3:-1] == (self._session, SAVED_OUTPUTS)

    def _result(self, result: Json, child: Child) -> Events:
        failed = result.get("is_error") and result.get("subtype") != "error_max_structured_output_retries"
        # Unlike `modelUsage` and `total_cost_usd`, this is not summed over a session's resumes.
        for usage in result.get("model_usage_since_last_result", {}).values():
            self._billed += _billed_tokens(usage)
        self._unanswered.difference_update(result.get("user_message_uuids") or tuple(self._unanswered))
        if self._unanswered and not failed:
            return
        self._finished = True
        child.send("", last=True)
        structured = result.get("structured_output")
        reply = result.get("result") if structured is None else json.dumps(structured, ensure_ascii=False)
        if reply and not failed:
            yield Reply(reply)
        if self._billed.total_tokens >= max(self._spent.total_tokens, 1):
            yield UsageReport(self._billed)
        if failed and not self._unanswered:  # Or it would go on to the next message, with nobody to ask.
            for _ in child.chunks():
                pass  # It is still saving the session that a retry will resume.
        if failed:
            yield _failure_of(self._cli, result, self._error, self._resets_at)

    def _taken_over(self, other: str) -> Events:
        asked = self._turn.profile.model
        expected = self._cli.settings.aliases.get(asked)
        if not (expected and is_same_claude(expected, other)):
            yield self._cli.other_model(asked, other)

    def _not_fast(self, reason: object) -> Failed:
        return self._cli.failed("MODEL_MISMATCH", f"{self._model} is not running at fast speed ({reason})")


def _without_envelope(line: Json) -> Output | None:
    """A streamed token's envelope is many times its size, and would use up the output budget."""
    match line:
        case {"type": "stream_event", "event": {"delta": dict(delta)}}:
            return Output(sum(len(delta.get(key) or "") for key in ("text", "thinking", "partial_json")))
        case {"type": "stream_event"} | {"subtype": "thinking_tokens"}:
            return Output(0)
    return None


def _failure_of(cli: AgentCli, result: Json, api_error: str, resets_at: float | None) -> Failed:
    errors = " ".join(map(str, result.get("errors", [])))
    # After an error of the API, `result` is Claude Code's own words. Otherwise it may be the model's.
    detail = (api_error and result.get("result")) or errors or str(result.get("terminal_reason"))
    code = _FAILURE_OF_ERROR.get(api_error, "PROVIDER_UNAVAILABLE")
    if errors.startswith("No conversation found"):
        code = "SESSION_LOST"
    elif result.get("api_error_status") == 413 or detail.lower().startswith("prompt is too long"):
        code = "TOO_LARGE"
    return cli.request_failed(code, detail, resets_at, status=result.get("api_error_status"))


def _streamed_tokens(usage: Json) -> Tokens:
    """One of Claude Code's two spellings of usage. Both count cached input apart from the rest."""
    read, written = usage.get("cache_read_input_tokens", 0), usage.get("cache_creation_input_tokens", 0)
    return Tokens(usage.get("input_tokens", 0) + read + written, read, written, usage.get("output_tokens", 0))


def _billed_tokens(usage: Json) -> Tokens:
    read, written = usage.get("cacheReadInputTokens", 0), usage.get("cacheCreationInputTokens", 0)
    return Tokens(
        input_tokens=usage.get("inputTokens", 0) + read + written,
        cached_input_tokens=read,
        cache_write_tokens=written,
        output_tokens=usage.get("outputTokens", 0),
        reasoning_tokens=usage.get("thinkingTokens", 0),
        cost_usd=usage.get("costUSD"),
    )
