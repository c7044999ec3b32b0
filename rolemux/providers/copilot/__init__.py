"""GitHub Copilot CLI, driven headless through its stream of JSON lines."""

import json
import re
import uuid
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from rolemux.config.schema import ProviderSettings
from rolemux.process.child import Child, Stopped
from rolemux.process.environment import agent_env
from rolemux.providers.agent_cli import AgentCli, Billing
from rolemux.providers.agent_process import Json, json_object, run_agent
from rolemux.providers.copilot import stream
from rolemux.providers.copilot.home import home_without_hooks
from rolemux.providers.copilot.session_copy import copy_of
from rolemux.providers.copilot.session_log import SessionLog
from rolemux.providers.mailbox import MESSAGES, Mailbox
from rolemux.providers.permissions import Permissions
from rolemux.providers.protocol import Events, Model, Provider, Turn
from rolemux.providers.summaries import tell_of_summary
from rolemux.providers.vendor import Releases, Vendor

_ALWAYS = (
    "--output-format=json",
    "--no-auto-update",
    "--no-ask-user",
    "--no-custom-instructions",
    "--disable-builtin-mcps",
)
_WRITING_TOOLS = ("create", "edit", "apply_patch")
_SEARCHING_TOOLS = ("glob", "grep", "rg")
_SHELL_TOOLS = ("bash", "read_bash", "stop_bash")
# These approve tools, load the repository's hooks and servers, or send another model's name than --model's.
_DROPPED = (
    "COPILOT_ALLOW_ALL",
    "COPILOT_ASSISTED_APPROVAL",
    "GITHUB_COPILOT_PROMPT_MODE_",
    "COPILOT_PROVIDER_WIRE_MODEL",
)
# What each hook answers when a person's messages are waiting.
# `preToolUse` takes them too, but a resumed session has then forgotten them.
_WITH_MESSAGES = {
    "postToolUse": {"additionalContext": MESSAGES},
    "agentStop": {"decision": "block", "reason": MESSAGES},
}
# The first start unpacks a few hundred megabytes.
_QUERY_SECONDS = 120
_LONGER_THAN_ANY_TURN_SECONDS = 7 * 24 * 3600
_HEADER = re.compile(rb"Content-Length: (\d+)\r\n\r\n")


def create(name: str, settings: ProviderSettings) -> Provider:
    return Copilot(name, settings)


class Copilot(AgentCli):
    vendor = Vendor(
        program="copilot",
        title="Copilot CLI",
        install="Run `npm install -g @github/copilot`.",
        releases=Releases("@github/copilot", least="1.0.87", newest_tested="1.0.102"),
        # As in a turn. Without the flag it would answer from a newer copy in its cache.
        version_arguments=("--no-auto-update", "--version"),
        login_arguments=("login",),
        copies_sessions=True,
    )

    def models(self) -> list[Model]:
        if self._has_own_endpoint:
            raise self.unavailable("it cannot list a custom endpoint's models", "Name one with --model.")
        login, listing = self._query("auth.getStatus", "models.list")
        if not login.get("result", {}).get("isAuthenticated"):
            raise self.signed_out()
        if "error" in listing:
            raise self.unavailable(
                f"it did not list its models: {listing['error'].get('message')}", "Try again."
            )
        return [
            Model(model["id"], model.get("name", ""), tuple(model.get("supportedReasoningEfforts") or ()))
            for model in listing["result"].get("models", [])
            if (model.get("policy") or {}).get("state") not in ("disabled", "unconfigured")
        ]

    def remembers(self, session: str, mark: str, transcripts: Path) -> bool:
        return SessionLog(session).has_message_with(mark)

    def _run(self, turn: Turn, permissions: Permissions) -> Events:
        if turn.session and turn.is_on_a_copy:
            with copy_of(turn.session) as copy:
                yield from self._run_in_its_session(replace(turn, session=copy), permissions)
        else:
            yield from self._run_in_its_session(turn, permissions)

    def _run_in_its_session(self, turn: Turn, permissions: Permissions) -> Events:
        session, usage_file = turn.session or str(uuid.uuid4()), turn.scratch / "copilot-usage.json"
        usage_file.unlink(missing_ok=True)
        command = [*self.command, *_arguments(turn, permissions, session, usage_file)]
        log = SessionLog(session)
        converse = partial(stream.converse, self, turn, permissions, session, log)
        with home_without_hooks(turn.scratch) as home:
            env = self._environment() | {"COPILOT_HOME": str(home)}
            yield from run_agent(command, turn, converse, env=env)
        if log.tells_of_compaction():
            yield from tell_of_summary(turn, session)
        yield from stream.usage_in(usage_file)

    def _environment(self) -> dict[str, str]:
        env = {name: value for name, value in agent_env().items() if not name.startswith(_DROPPED)}
        env |= {"COPILOT_PLUGIN_DIR_ONLY": "true", "COPILOT_DISABLE_RESUME_AUTO_CD": "1"}
        if self.settings.base_url:
            env["COPILOT_PROVIDER_BASE_URL"] = self.settings.base_url
        if self.api_key and env.get("COPILOT_PROVIDER_BASE_URL"):
            for rival in ("COPILOT_PROVIDER_API_KEY_COMMAND", "COPILOT_PROVIDER_BEARER_TOKEN"):
                env.pop(rival, None)
            env["COPILOT_PROVIDER_API_KEY"] = self.api_key
        elif self.api_key:
            env["COPILOT_GITHUB_TOKEN"] = self.api_key
        return env

    def _billing(self) -> Billing | None:
        if self._has_own_endpoint:
            return "api_key"
        [login] = self._query("auth.getStatus")
        return "subscription" if login.get("result", {}).get("isAuthenticated") else None

    @property
    def _has_own_endpoint(self) -> bool:
        return bool(self._environment().get("COPILOT_PROVIDER_BASE_URL"))

    def _query(self, *methods: str) -> list[Json]:
        try:
            return _ask_server(self.command, self._environment(), methods)
        except OSError as error:
            raise self.unavailable(str(error)) from None


def _arguments(turn: Turn, permissions: Permissions, session: str, usage_file: Path) -> list[str]:
    """A resumed turn repeats them all."""
    return [
        *_ALWAYS,
        f"--model={turn.profile.model}",
        *([f"--reasoning-effort={turn.profile.effort}"] if turn.profile.effort else []),
        # --session-id would start afresh, in silence, if the session were gone.
        f"--resume={session}" if turn.session else f"--session-id={session}",
        f"--add-dir={turn.scratch}",
        *(f"--attachment={image.file}" for image in turn.images),
        f"--usage-output-file={usage_file}",
        *_access(permissions, turn.mailbox),
    ]


def _access(permissions: Permissions, mailbox: Mailbox | None) -> list[str]:
    """The flags for its tools. `--deny-tool` is of no use, since the guard's approval beats it."""
    if not permissions.has_tools:
        return ["--available-tools=none"]  # An empty list would offer every tool.
    tools = ["view", *(_SHELL_TOOLS if permissions.shell else _SEARCHING_TOOLS)]
    if permissions.scope:
        tools += _WRITING_TOOLS
    plugin = Path(permissions.scratch, "copilot-guard")
    plugin.mkdir(exist_ok=True)
    guard = {
        "type": "command",
        "bash": permissions.hook_command(f"{__package__}.guard", plugin),
        "timeoutSec": _LONGER_THAN_ANY_TURN_SECONDS,
    }
    hooks: Json = {"preToolUse": [guard]}
    if mailbox:
        for event, answer in _WITH_MESSAGES.items():
            hooks[event] = [{"type": "command", "bash": mailbox.hook_command(answer)}]
    manifest = {"name": "rolemux-guard", "version": "1.0.0", "hooks": "hooks.json"}
    (plugin / "plugin.json").write_text(json.dumps(manifest))
    (plugin / "hooks.json").write_text(json.dumps({"version": 1, "hooks": hooks}))
    return [f"--available-tools={','.join(tools)}", f"--plugin-dir={plugin}"]


def _ask_server(command: Sequence[str], env: dict[str, str], methods: Sequence[str]) -> list[Json]:
    """Each method's JSON-RPC response, from the server behind its SDK. No command gives a login or models.

    Raises OSError when Copilot does not start or answer.
    """
    server = [*command, "--headless", "--stdio", "--no-auto-update"]
    responses: dict[int, Json] = {}
    unread = b""
    try:
        with Child(server, cwd=Path("/"), env=env, timeout=_QUERY_SECONDS) as child:
            for number, method in enumerate(methods):
                request = json.dumps({"jsonrpc": "2.0", "id": number, "method": method, "params": {}})
                child.send(f"Content-Length: {len(request)}\r\n\r\n{request}")
            for chunk in child.chunks():
                unread += chunk
                while (header := _HEADER.search(unread)) and len(unread) >= (
                    end := header.end() + int(header[1])
                ):
                    message, unread = json_object(unread[header.end() : end]), unread[end:]
                    if "method" not in message and message.get("id") in range(len(methods)):
                        responses[message["id"]] = message
                if len(responses) == len(methods):
                    return [responses[number] for number in range(len(methods))]
            raise OSError(f"it exited with code {child.exit_code}. {child.stderr}")
    except Stopped:
        raise TimeoutError(f"it did not answer within {_QUERY_SECONDS} seconds") from None
