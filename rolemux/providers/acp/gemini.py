"""Gemini CLI."""

import glob
import io
import json
import os
import re
from collections.abc import Container, Mapping
from pathlib import Path

from msgspec import structs

from rolemux.process.environment import agent_env
from rolemux.providers.acp.dialect import Account, Dialect, Launch, tokens_of
from rolemux.providers.acp.session import AgentError
from rolemux.providers.acp.shell_guard import guarded_shell
from rolemux.providers.agent_cli import Billing
from rolemux.providers.agent_process import Json, records_with, text_in
from rolemux.providers.permissions import Permissions
from rolemux.providers.protocol import Turn, UsageReport
from rolemux.providers.vendor import ProjectEndpoints, Releases, Vendor
from rolemux.tasks.usage import Tokens
from rolemux.text import decode_leniently

_ISOLATION = (
    "--approval-mode=default",
    "--extensions=none",
    "--allowed-mcp-server-names=rolemux-allows-none",
)
_STATUS_OF_WORDS = {
    "API key not valid|API key expired|no longer supported for Gemini Code Assist": 401,
    "is not found for API|entity was not found|model not found": 404,
    "exceeds the maximum number of tokens": 413,
    "quota|exhausted|rate limit": 429,
}
# The words that Gemini CLI puts into the model's mouth after a summary.
_AFTER_A_SUMMARY = "Got it. Thanks for the additional context!"


def _parse_dotenv(text: str) -> Mapping[str, str | None]:
    from dotenv.parser import parse_stream

    return {each.key: each.value for each in parse_stream(io.StringIO(text)) if each.key}


class Gemini(Dialect):
    vendor = Vendor(
        program="gemini",
        title="Gemini CLI",
        install="Run `npm install -g @google/gemini-cli`.",
        # 0.61 fails to resume a session.
        releases=Releases("@google/gemini-cli", least="0.72.0", newest_tested="0.72.0"),
        login_arguments=(),
        searches_sessions=False,
        project_endpoints=ProjectEndpoints(
            files=(".gemini/.env", ".env"),
            parse=_parse_dotenv,
            keys="GOOGLE_(GEMINI|VERTEX)_BASE_URL|GOOGLE_GENAI_USE_VERTEXAI",
            usual="https://generativelanguage.googleapis.com",
        ),
        caveat=(
            "Google no longer serves Gemini CLI with a personal account's login: use an API key, Vertex AI "
            "or a Code Assist licence."
        ),
    )
    marks_model_turns = True
    guards_its_shell = True
    _earlier_calls: Container[str] = ()

    def launch(self, turn: Turn | None, permissions: Permissions) -> Launch:
        command = [*self.cli.command, "--acp", *_ISOLATION]
        # Distrust shuts out the repository's settings, but also ~/.gemini/.env unless it starts there.
        env = agent_env() | {"GEMINI_CLI_TRUST_WORKSPACE": "false"}
        if turn:
            self._earlier_calls = _calls_in(turn.session) if turn.session else ()
            policy = turn.scratch / "gemini-policy.toml"
            policy.write_text(_policy(permissions))
            # It takes the first bash on its PATH, and has no setting for another.
            env["PATH"] = f"{guarded_shell(permissions).parent}{os.pathsep}{env.get('PATH', '')}"
            # The first is ignored on a machine that has administrator's policies.
            command += [f"--admin-policy={policy}", f"--policy={policy}", f"--model={turn.profile.model}"]
            command += [f"--include-directories={turn.scratch}"]
        own = {"GEMINI_API_KEY": self.cli.api_key, "GOOGLE_GEMINI_BASE_URL": self.cli.settings.base_url}
        env |= {name: value for name, value in own.items() if value}
        return Launch(command, env, _home() if _home().is_dir() else None)

    def billing(self) -> Billing:
        settings = _home() / "settings.json"
        text = decode_leniently(settings.read_bytes()) if settings.is_file() else ""
        if not (chosen := re.search(r'"selectedType"\s*:\s*"([^"]*)"', text)):
            return "api_key" if os.environ.get("GEMINI_API_KEY") else "unknown"
        if chosen[1] == "oauth-personal":
            return "subscription"
        return "api_key" if chosen[1] == "gemini-api-key" else "unknown"

    def command_of(self, call: Json) -> str:
        """Gemini sends no input, but the title is the command."""
        return str(call.get("title", ""))

    def account(self, turn: Turn, session: str, result: Json) -> Account:
        if not result.get("usage"):
            # The protocol gives none for a turn that failed or was stopped.
            spent = [tokens for call, tokens in _calls_in(session).items() if call not in self._earlier_calls]
            usage = UsageReport(sum(spent, Tokens())) if spent else None
            return Account(usage, summaries=_summaries_in(session))
        tokens = tokens_of(result["usage"])
        # Its total leaves out the thoughts.
        tokens = structs.replace(
            tokens, output_tokens=result["usage"]["outputTokens"] + tokens.reasoning_tokens
        )
        return Account(UsageReport(tokens), summaries=_summaries_in(session))

    def status_of(self, error: AgentError) -> int | None:
        """An error that Gemini CLI has classified comes as a 500 with Google's words; a bad key is a 400."""
        said = str(error) if error.code in (400, 500) else ""
        found = (
            status for words, status in _STATUS_OF_WORDS.items() if re.search(words, said, re.IGNORECASE)
        )
        return next(found, error.code)

    def models_used(self, result: Json) -> list[str]:
        return [each["model"] for each in result.get("_meta", {}).get("quota", {}).get("model_usage", [])]

    def is_a_choice(self, model: str) -> bool:
        return not model.startswith(("gemini-", "gemma-"))


def _home() -> Path:
    return Path(os.environ.get("GEMINI_CLI_HOME") or Path.home(), ".gemini")


def _files_of(session: str) -> list[Path]:
    return list(_home().glob(f"tmp/*/chats/session-*-{glob.escape(session[:8])}.jsonl"))


def _calls_in(session: str) -> dict[str, Tokens]:
    """The tokens of each call of the model, by its message, which is recorded again when it changes."""
    calls = {}
    for record in (record for file in _files_of(session) for record in records_with('"tokens"', file)):
        if tokens := record.get("tokens"):
            given, read, made, thought = (
                tokens.get(kind, 0) for kind in ("input", "cached", "output", "thoughts")
            )
            calls[str(record.get("id"))] = Tokens(given, read, 0, made + thought, thought)
    return calls


def _summaries_in(session: str) -> int | None:
    """The protocol gives no sign of one, but the session's file does."""
    if not (files := _files_of(session)):
        return None
    records = [record for file in files for record in records_with(_AFTER_A_SUMMARY, file)]
    return len({record.get("id") for record in records if text_in(record.get("content")) == _AFTER_A_SUMMARY})


def _policy(permissions: Permissions) -> str:
    asked = ["read_file"] if permissions.has_tools else []
    allowed = []
    if permissions.scope:
        asked += ["write_file", "replace"]
    if permissions.shell:
        asked.append("run_shell_command")
    elif permissions.has_tools:
        # It does not tell which folder these look through, but it keeps them to the root.
        allowed = ["list_directory", "glob"]
        if not permissions.refusal_to_search(permissions.root):
            allowed.append("grep_search")
    rules = (("*", "deny", 990), (allowed, "allow", 999), (asked, "ask_user", 999))
    return "".join(
        f'[[rule]]\ntoolName = {json.dumps(tools)}\ndecision = "{decision}"\npriority = {priority}\n'
        for tools, decision, priority in rules
        if tools
    )
