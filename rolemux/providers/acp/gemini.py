"""Gemini CLI."""

import json
import os
import re
from pathlib import Path

from msgspec import structs

from rolemux.process.environment import agent_env
from rolemux.providers.acp.dialect import Account, Dialect, Launch, tokens_of
from rolemux.providers.acp.shell_guard import guarded_shell
from rolemux.providers.acp.wire import AgentError
from rolemux.providers.agent_cli import Billing
from rolemux.providers.agent_process import Json
from rolemux.providers.permissions import Permissions
from rolemux.providers.project_endpoints import unused_endpoint
from rolemux.providers.protocol import Notice, Turn, UsageReport

_ISOLATION = (
    "--approval-mode=default",
    "--extensions=none",
    "--allowed-mcp-server-names=rolemux-allows-none",
)
_LISTING, _SEARCHING = ["list_directory", "glob"], ["read_many_files", "grep_search"]
_WRITING, _SHELL = ["write_file", "replace"], ["run_shell_command"]
_STATUS_OF_WORDS = {
    "API key not valid|API key expired|no longer supported for Gemini Code Assist": 401,
    "is not found for API|entity was not found|model not found": 404,
    "exceeds the maximum number of tokens": 413,
    "quota|exhausted|rate limit": 429,
}
_IN_FOLDER = re.compile(r"\[in (.*?)\](?: \(|$| \[background\]$)", re.DOTALL)


class Gemini(Dialect):
    title = "Gemini CLI"
    install = "Run `npm install -g @google/gemini-cli`."
    caveat = (
        "Google no longer serves Gemini CLI with a personal account's login: use an API key, Vertex AI or a "
        "Code Assist licence. With no sandbox, it cannot read the rest of a diff too large for a prompt."
    )
    login_arguments = ()
    marks_model_turns = True
    guards_its_shell = True

    def launch(self, turn: Turn | None) -> Launch:
        command = [*self.cli.command, "--acp", *_ISOLATION]
        # Distrust shuts out the repository's settings, but also ~/.gemini/.env unless it starts there.
        env = agent_env() | {"GEMINI_CLI_TRUST_WORKSPACE": "false"}
        if turn:
            permissions, policy = Permissions.of(turn), turn.scratch / "gemini-policy.toml"
            policy.write_text(_policy(permissions))
            # It takes the first bash on its PATH, and has no setting for another.
            env["PATH"] = (
                f"{guarded_shell(permissions, turn.scratch).parent}{os.pathsep}{env.get('PATH', '')}"
            )
            # The first is ignored on a machine that has administrator's policies.
            command += [f"--admin-policy={policy}", f"--policy={policy}", f"--model={turn.profile.model}"]
            command += [f"--include-directories={turn.scratch}"]
        own = {"GEMINI_API_KEY": self.cli.api_key, "GOOGLE_GEMINI_BASE_URL": self.cli.settings.base_url}
        env |= {name: value for name, value in own.items() if value}
        return Launch(command, env, _home() if _home().is_dir() else None)

    def billing(self) -> Billing:
        settings = _home() / "settings.json"
        text = settings.read_text(errors="replace") if settings.is_file() else ""
        if not (chosen := re.search(r'"selectedType"\s*:\s*"([^"]*)"', text)):
            return "api_key" if os.environ.get("GEMINI_API_KEY") else "unknown"
        if chosen[1] == "oauth-personal":
            return "subscription"
        return "api_key" if chosen[1] == "gemini-api-key" else "unknown"

    def command_and_folder(self, call: Json) -> tuple[str, str]:
        """Gemini sends no input. The title is the command, and a note names any other folder."""
        notes = [part.get("content", {}).get("text", "") for part in call.get("content", [])]
        folder = _IN_FOLDER.match(notes[0]) if notes else None
        return str(call.get("title", "")), folder[1] if folder else ""

    def account(self, turn: Turn, session: str, result: Json) -> Account:
        if not result.get("usage"):
            return Account()
        tokens = tokens_of(result["usage"])
        # Its total leaves out the thoughts.
        tokens = structs.replace(
            tokens, output_tokens=result["usage"]["outputTokens"] + tokens.reasoning_tokens
        )
        return Account(UsageReport(tokens))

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

    def ignored_endpoint(self, root: Path) -> Notice | None:
        return unused_endpoint("gemini", root, self.launch(None).env)


def _home() -> Path:
    return Path(os.environ.get("GEMINI_CLI_HOME") or Path.home(), ".gemini")


def _policy(permissions: Permissions) -> str:
    rules: list[tuple[str | list[str], str, int]] = [("*", "deny", 990)]
    if permissions.has_tools:
        rules.append((_LISTING + (_SEARCHING if permissions.may_search else []), "allow", 999))
        rules.append(("read_file", "ask_user", 999))
    rules += [(_SHELL, "ask_user", 999)] if permissions.scope or permissions.shell else []
    rules += [(_WRITING, "ask_user", 999)] if permissions.scope else []
    return "".join(
        f'[[rule]]\ntoolName = {json.dumps(tools)}\ndecision = "{decision}"\npriority = {priority}\n'
        for tools, decision, priority in rules
    )
