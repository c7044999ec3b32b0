"""What every agent CLI shares: finding the program and its key, checking a turn, and wording failures."""

import os
import re
import shutil
from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import closing, suppress
from pathlib import Path
from typing import Literal

from msgspec.structs import replace

from rolemux.config.schema import ProviderSettings
from rolemux.credentials import redacted, without_url_passwords
from rolemux.errors import EXIT_FAILED, RoleMuxError
from rolemux.process.shell import Captured, capture
from rolemux.providers.agent_process import json_object
from rolemux.providers.naming import is_same_model, recorded_name
from rolemux.providers.permissions import Permissions, with_refusals
from rolemux.providers.protocol import (
    Auth,
    Events,
    Failed,
    FailureCode,
    FileWritten,
    ModelTurn,
    ToolCall,
    Turn,
)
from rolemux.providers.quotas import is_spent_quota
from rolemux.providers.vendor import Vendor, version_in
from rolemux.sandbox.policy import Sandbox
from rolemux.sandbox.vendor_rules import checkouts_of
from rolemux.text import one_line

Billing = Literal["subscription", "api_key", "unknown"]
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_LONGEST_DETAIL, _LONGEST_CALL = 600, 200
_CODE_OF_STATUS: dict[object, FailureCode] = {
    401: "AUTH_REQUIRED",
    402: "RATE_LIMITED",
    403: "AUTH_REQUIRED",
    404: "MODEL_MISMATCH",
    413: "TOO_LARGE",
    429: "RATE_LIMITED",
}
# These may pass within moments. A 500 is left out: some servers give one for a request that is wrong.
_BUSY = (429, 502, 503, 504, 529)
MOVE_THE_TASK = "`rolemux amend` moves a task to another model."
_REMEDIES: dict[FailureCode, str] = {
    "RATE_LIMITED": f"Retry when the limit resets. {MOVE_THE_TASK}",
    "PROVIDER_UNAVAILABLE": "Retry. If it happens again, run `rolemux doctor` and `rolemux models`.",
    "MODEL_MISMATCH": f"`rolemux models` lists the choices. {MOVE_THE_TASK}",
    "SESSION_LOST": "`rolemux retry ID --fresh-session` starts a new session from the stored task.",
    "TOO_LARGE": "Narrow the task, or start a new session with `rolemux retry ID --fresh-session`.",
}


class AgentCli(ABC):
    vendor: Vendor

    def __init__(self, name: str, settings: ProviderSettings) -> None:
        self.name, self.settings = name, settings
        program, *arguments = settings.command or (self.vendor.program,)
        # Found from here, since a turn and a question run in other folders.
        found = shutil.which(os.path.expanduser(program))
        self.command = (os.path.abspath(found) if found else program, *arguments)

    @property
    def copies_sessions(self) -> bool:
        return self.vendor.copies_sessions

    @property
    def tells_of_summaries(self) -> bool:
        return self.vendor.tells_of_summaries

    def run(self, turn: Turn) -> Events:
        if turn.tools != ():
            self.require_confinement(turn.sandbox, "`rolemux doctor` says how to give it one.")
        else:
            self._require_no_bypass(turn.sandbox)
        if failure := self._refusal_to_start(turn):
            yield failure
            return
        permissions, answered = Permissions.of(turn), False
        events = with_refusals(turn.scratch, self._run(turn, permissions))
        with permissions.opened(), closing(events):
            for event in events:
                answered |= isinstance(event, ModelTurn)
                if isinstance(event, Failed) and not (answered or turn.stop.is_set()):
                    yield self._blame_old_version(event)
                elif isinstance(event, ToolCall):
                    yield self._presentable(event, turn)
                elif not (isinstance(event, FileWritten) and permissions.is_temporary(event.path)):
                    yield event

    def _refusal_to_start(self, turn: Turn) -> Failed | None:
        vendor, speed = self.vendor, turn.profile.speed
        if self._lacks_key:
            return self.failed("AUTH_REQUIRED", "it has no API key")
        if vendor.searches_sessions and turn.session is not None and not _UUID.fullmatch(turn.session):
            return self.failed("SESSION_LOST", f"{turn.session!r} is not one of its session ids")
        if vendor.speeds and speed not in (None, *vendor.speeds):
            return self.failed(
                "MODEL_MISMATCH", f"it has no speed {speed!r}, only {', '.join(vendor.speeds)}"
            )
        if objection := self.objection(turn.root) or self.unchosen_endpoint(turn.checkout or turn.root):
            return Failed("PROVIDER_UNAVAILABLE", objection)
        return None

    def require_confinement(self, sandbox: Sandbox | None, remedy: str) -> None:
        """Raises NO_SANDBOX if it cannot use its tools with `sandbox`. `remedy` says how to get a shell."""
        self._require_no_bypass(sandbox)
        problem = self.obstacle_to_confining() if sandbox else None
        if sandbox is None and self.vendor.needs_shell:
            problem = f"{self.vendor.title} reads files only through a shell, and it has none. {remedy}"
        if problem:
            raise RoleMuxError("NO_SANDBOX", f"{problem} Another provider can take its place.")

    def _require_no_bypass(self, sandbox: Sandbox | None) -> None:
        """Taking a turn's shell or tools away does not help, since a bypass never asks RoleMux."""
        is_turned_off = sandbox is not None and not sandbox.confines
        if not is_turned_off and (bypass := self.bypass()):
            raise RoleMuxError("NO_SANDBOX", f"{bypass} Another provider can take its place.")

    def bypass(self) -> str | None:
        """How it could run something outside the sandbox without asking, and how to prevent that."""
        return None

    def obstacle_to_confining(self) -> str | None:
        """What on this machine keeps its commands from reaching RoleMux's sandbox."""
        return None

    def objection(self, root: Path) -> str | None:
        """Why it must not start in this repository, and the way out."""
        return None

    def unchosen_endpoint(self, root: Path) -> str | None:
        """Names an endpoint that only the settings in the person's checkout choose, and the way out.

        Following it could send their login anywhere. Ignoring it would send their code past the gateway.
        """
        endpoints, program = self.vendor.project_endpoints, self.vendor.program
        if endpoints is None or self.settings.base_url:
            return None
        for checkout in checkouts_of(root):
            if found := endpoints.first_differing(checkout, self._own_endpoint_settings()):
                file, key = found
                return (
                    f"{file} sets {key}, which RoleMux does not take from a repository, so nothing was sent. "
                    f"To use it, put it in your own settings of {program}. To choose another endpoint, set "
                    f"base_url under [providers.{self.name}]."
                )
        return None

    def remembers(self, session: str, mark: str, transcripts: Path) -> bool:
        return False

    def takes_images(self, model: str) -> bool:
        return True

    def auth(self) -> Auth:
        try:
            version = self._version()
            if update := self.vendor.needed_update(version):
                return Auth("too_old", update, version)
            billing = None
            if not self._lacks_key:
                billing = "api_key" if self.api_key else self._billing()
        except RoleMuxError as error:
            return Auth("unreachable" if shutil.which(self.command[0]) else "missing", error.message)
        return Auth(
            "ready" if billing else "signed_out",
            remedy="" if billing else self._sign_in,
            version=version,
            billing=billing or "unknown",
            login_command=self._login_command,
            caveat=self.vendor.caveat,
        )

    @property
    def api_key(self) -> str | None:
        return os.environ.get(self.settings.api_key_env or "") or None

    def failed(
        self, code: FailureCode, detail: str, retry_at: float | None = None, *, status: object = None
    ) -> Failed:
        """`status` is the model's HTTP status, unless the program has said that a quota is used up."""
        remedy = self._sign_in if code == "AUTH_REQUIRED" else _REMEDIES[code]
        may_be_brief = code in ("RATE_LIMITED", "PROVIDER_UNAVAILABLE") and bool(status in _BUSY or retry_at)
        return Failed(
            code, f"{self.vendor.title}: {self._safe(_words_of(detail))}. {remedy}", retry_at, may_be_brief
        )

    def request_failed(
        self, code: FailureCode, detail: str, retry_at: float | None = None, *, status: object = None
    ) -> Failed:
        """Like `failed`, for a `detail` in the service's own words, which may tell of a spent quota."""
        if is_spent_quota(detail, status):
            return self.failed("RATE_LIMITED", detail, retry_at)
        return self.failed(code, detail, retry_at if code == "RATE_LIMITED" else None, status=status)

    def substitution(self, asked: str, served: str) -> Failed | None:
        """The failure, unless `served` is the model asked for or the one that `aliases` expects."""
        if served == asked or is_same_model(self.settings.aliases.get(asked, asked), served):
            return None
        return self.other_model(asked, served)

    def other_model(self, asked: str, served: str) -> Failed:
        served = recorded_name(served) or "another model"
        problem = f"{self.vendor.title}: {served} took the place of {asked}."
        alias = f'If this is meant, add aliases = {{ "{asked}" = "{served}" }} to [providers.{self.name}].'
        return Failed("MODEL_MISMATCH", f"{problem} {_REMEDIES['MODEL_MISMATCH']} {alias}")

    def ask(self, *arguments: str, stdin: str = "") -> Captured:
        """Runs a subcommand that calls no model."""
        try:
            return capture([*self.command, *arguments], stdin=stdin, env=self._environment())
        except FileNotFoundError:
            problem = f"{self.command[0]} is not installed"
        except OSError as error:
            problem = f"{self.command[0]} could not be run: {error}"
        raise self.unavailable(problem)

    def unavailable(self, problem: str, remedy: str = "") -> RoleMuxError:
        message = f"{self.vendor.title}: {self._safe(problem)}. {remedy or self.vendor.install}"
        return RoleMuxError("PROVIDER_UNAVAILABLE", message, exit_code=EXIT_FAILED)

    def signed_out(self) -> RoleMuxError:
        message = f"{self.vendor.title} is signed out. {self._sign_in}"
        return RoleMuxError("AUTH_REQUIRED", message, exit_code=EXIT_FAILED)

    def no_models(self, answer: Captured) -> RoleMuxError:
        said = answer.stderr or f"exit code {answer.exit_code}"
        return self.unavailable(f"it did not list its models: {said}")

    @abstractmethod
    def _run(self, turn: Turn, permissions: Permissions) -> Events: ...

    @abstractmethod
    def _environment(self) -> dict[str, str]: ...

    @abstractmethod
    def _billing(self) -> Billing | None:
        """None when signed out."""

    def _own_endpoint_settings(self) -> Mapping[str, object]:
        """The person's own values, under the keys that a repository's settings use."""
        return self._environment()

    def _version(self) -> str:
        return version_in(self.ask(*self.vendor.version_arguments).stdout)

    def _version_if_known(self) -> str:
        with suppress(RoleMuxError):
            return self._version() if self.vendor.releases else ""
        return ""

    def _blame_old_version(self, failure: Failed) -> Failed:
        """Names the update if the program is too old. Reading its version sooner would slow every turn."""
        if failure.code != "PROVIDER_UNAVAILABLE" or failure.may_be_brief:
            return failure
        if update := self.vendor.needed_update(version := self._version_if_known()):
            return Failed(failure.code, f"{self.vendor.title} {version} failed before any answer. {update}")
        return failure

    @property
    def _lacks_key(self) -> bool:
        return bool(self.settings.api_key_env) and not self.api_key

    @property
    def _login_command(self) -> tuple[str, ...]:
        if self.settings.api_key_env or self.vendor.login_arguments is None:
            return ()
        return (*self.command, *self.vendor.login_arguments)

    @property
    def _sign_in(self) -> str:
        if self.settings.api_key_env:
            return f"Set {self.settings.api_key_env} to a valid key."
        if self.vendor.login_arguments is None:
            return f"Sign in to {self.vendor.title} in its own way, or correct its API key."
        login = " ".join([self.vendor.program, *self.vendor.login_arguments])
        return f"Sign in with `{login}`, or correct its API key."

    def _presentable(self, call: ToolCall, turn: Turn) -> ToolCall:
        """A role's transcript keeps a command whole, while a conversation shows one line of it."""
        detail = self._without_keys(call.detail.replace(f"{turn.root}/", ""))
        return replace(call, detail=one_line(detail, _LONGEST_CALL) if turn.schema is None else detail)

    def _safe(self, detail: str) -> str:
        return one_line(self._without_keys(detail), _LONGEST_DETAIL).rstrip(".")

    def _without_keys(self, text: str) -> str:
        return without_url_passwords(redacted(text, [self.settings.api_key_env or ""]))


def code_of_status(status: object) -> FailureCode:
    """What a model's HTTP status means, when an agent CLI passes one on."""
    return _CODE_OF_STATUS.get(status, "PROVIDER_UNAVAILABLE")


def _words_of(detail: str) -> str:
    """Some programs pass on a server's error as its JSON."""
    match json_object(detail):
        case {"error": {"message": str(words)} | str(words)} | {"detail": str(words)} if words:
            return words
    return detail


def save_in_scratch(turn: Turn, name: str, text: str) -> str:
    """Writes `text` to a scratch file, and returns its path."""
    (turn.scratch / name).write_text(text, encoding="utf-8", errors="replace")
    return str(turn.scratch / name)
