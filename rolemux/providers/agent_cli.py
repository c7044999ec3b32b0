"""What every agent CLI shares: finding the program and its key, checking a turn, and wording failures."""

import os
import re
import shutil
from abc import ABC, abstractmethod
from contextlib import closing, suppress
from pathlib import Path
from typing import Literal

from rolemux.config.schema import ProviderSettings
from rolemux.credentials import redacted, without_url_passwords
from rolemux.errors import EXIT_FAILED, RoleMuxError
from rolemux.process.shell import Captured, capture
from rolemux.providers.agent_process import json_object
from rolemux.providers.naming import is_same_model, recorded_name
from rolemux.providers.permissions import Permissions
from rolemux.providers.protocol import (
    Auth,
    Events,
    Failed,
    FailureCode,
    FileWritten,
    ModelTurn,
    Notice,
    ToolCall,
    Turn,
)
from rolemux.providers.refusals import with_refusals
from rolemux.providers.statuses import BUSY
from rolemux.providers.versions import RELEASES, needed_update, version_in
from rolemux.text import one_line

Billing = Literal["subscription", "api_key", "unknown"]
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_LONGEST_DETAIL, _LONGEST_CALL = 600, 200
MOVE_THE_TASK = "`rolemux amend` moves a task to another model."
_REMEDIES: dict[FailureCode, str] = {
    "RATE_LIMITED": f"Retry when the limit resets. {MOVE_THE_TASK}",
    "PROVIDER_UNAVAILABLE": "Retry. If it happens again, run `rolemux doctor` and `rolemux models`.",
    "MODEL_MISMATCH": f"`rolemux models` lists the choices. {MOVE_THE_TASK}",
    "SESSION_LOST": "`rolemux retry ID --fresh-session` starts a new session from the stored task.",
    "TOO_LARGE": "Narrow the task, or start a new session with `rolemux retry ID --fresh-session`.",
}


class AgentCli(ABC):
    program: str
    title: str
    install: str
    """A sentence that says how to get the program."""
    login_arguments: tuple[str, ...]
    version_arguments: tuple[str, ...] = ("--version",)
    speeds: tuple[str, ...] | None = ("standard",)
    """None leaves the judgement to the program."""
    searches_sessions = True
    """Whether it takes anything but a UUID for a name to search for. Session ids travel between clones."""

    def __init__(self, name: str, settings: ProviderSettings) -> None:
        self.name, self.settings = name, settings
        program, *arguments = settings.command or (self.program,)
        # Found from here, since a turn and a question run in other folders.
        found = shutil.which(os.path.expanduser(program))
        self.command = (os.path.abspath(found) if found else program, *arguments)

    def run(self, turn: Turn) -> Events:
        speed = turn.profile.speed
        if self._lacks_key:
            yield self.failed("AUTH_REQUIRED", "it has no API key")
        elif self.searches_sessions and turn.session is not None and not _UUID.fullmatch(turn.session):
            yield self.failed("SESSION_LOST", f"{turn.session!r} is not one of its session ids")
        elif self.speeds and speed not in (None, *self.speeds):
            yield self.failed("MODEL_MISMATCH", f"it has no speed {speed!r}, only {', '.join(self.speeds)}")
        elif objection := self.objection(turn.root):
            yield Failed("PROVIDER_UNAVAILABLE", objection)
        else:
            if notice := self.ignored_endpoint(turn.root):
                yield notice
            permissions, answered = Permissions.of(turn), False
            with permissions.shell_opened(), closing(with_refusals(turn.scratch, self._run(turn))) as events:
                for event in events:
                    answered |= isinstance(event, ModelTurn)
                    if isinstance(event, Failed) and not (answered or turn.stop.is_set()):
                        yield self._put_down_to_age(event)
                    elif isinstance(event, ToolCall):
                        yield self._presentable(event, turn)
                    elif not (isinstance(event, FileWritten) and permissions.is_temporary(event.path)):
                        yield event

    def objection(self, root: Path) -> str | None:
        """Why it must not start in this repository, and the way out."""
        return None

    def ignored_endpoint(self, root: Path) -> Notice | None:
        """Names an endpoint that only the repository's settings choose."""
        return None

    def takes_images(self, model: str) -> bool:
        return True

    def auth(self) -> Auth:
        try:
            version = self._version()
            if update := needed_update(self.program, version):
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
            login_command=() if self.settings.api_key_env else (*self.command, *self.login_arguments),
        )

    @property
    def api_key(self) -> str | None:
        return os.environ.get(self.settings.api_key_env or "") or None

    def failed(
        self, code: FailureCode, detail: str, retry_at: float | None = None, *, status: object = None
    ) -> Failed:
        """`status` is the model's HTTP status, unless the program has said that a quota is used up."""
        remedy = self._sign_in if code == "AUTH_REQUIRED" else _REMEDIES[code]
        may_be_brief = code in ("RATE_LIMITED", "PROVIDER_UNAVAILABLE") and bool(status in BUSY or retry_at)
        return Failed(
            code, f"{self.title}: {self._safe(_words_of(detail))}. {remedy}", retry_at, may_be_brief
        )

    def substitution(self, asked: str, served: str) -> Failed | None:
        """The failure, unless `served` is the model asked for or the one that `aliases` expects."""
        if served == asked or is_same_model(self.settings.aliases.get(asked, asked), served):
            return None
        return self.other_model(asked, served)

    def other_model(self, asked: str, served: str) -> Failed:
        served = recorded_name(served) or "another model"
        return Failed(
            "MODEL_MISMATCH",
            f"{self.title}: {served} took the place of {asked}. {_REMEDIES['MODEL_MISMATCH']} If this is "
            f'meant, add aliases = {{ "{asked}" = "{served}" }} to [providers.{self.name}].',
        )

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
        message = f"{self.title}: {self._safe(problem)}. {remedy or self.install}"
        return RoleMuxError("PROVIDER_UNAVAILABLE", message, exit_code=EXIT_FAILED)

    def signed_out(self) -> RoleMuxError:
        message = f"{self.title} is signed out. {self._sign_in}"
        return RoleMuxError("AUTH_REQUIRED", message, exit_code=EXIT_FAILED)

    def no_models(self, answer: Captured) -> RoleMuxError:
        said = answer.stderr or f"exit code {answer.exit_code}"
        return self.unavailable(f"it did not list its models: {said}")

    @abstractmethod
    def _run(self, turn: Turn) -> Events: ...

    @abstractmethod
    def _environment(self) -> dict[str, str]: ...

    @abstractmethod
    def _billing(self) -> Billing | None:
        """None when signed out."""

    def _version(self) -> str:
        return version_in(self.ask(*self.version_arguments).stdout)

    def _version_if_known(self) -> str:
        with suppress(RoleMuxError):
            return self._version() if self.program in RELEASES else ""
        return ""

    def _put_down_to_age(self, failure: Failed) -> Failed:
        """The version is read only now, since that would slow every turn."""
        if failure.code != "PROVIDER_UNAVAILABLE" or failure.may_be_brief:
            return failure
        if update := needed_update(self.program, version := self._version_if_known()):
            return Failed(failure.code, f"{self.title} {version} failed before any answer. {update}")
        return failure

    @property
    def _lacks_key(self) -> bool:
        return bool(self.settings.api_key_env) and not self.api_key

    @property
    def _sign_in(self) -> str:
        if self.settings.api_key_env:
            return f"Set {self.settings.api_key_env} to a valid key."
        return f"Sign in with `{' '.join([self.program, *self.login_arguments])}`, or correct its API key."

    def _presentable(self, call: ToolCall, turn: Turn) -> ToolCall:
        """A role's transcript keeps a command whole, while a conversation shows one line of it."""
        detail = self._without_keys(call.detail.replace(f"{turn.root}/", ""))
        return ToolCall(call.name, one_line(detail, _LONGEST_CALL) if turn.schema is None else detail)

    def _safe(self, detail: str) -> str:
        return one_line(self._without_keys(detail), _LONGEST_DETAIL).rstrip(".")

    def _without_keys(self, text: str) -> str:
        return without_url_passwords(redacted(text, [self.settings.api_key_env or ""]))


def _words_of(detail: str) -> str:
    """Some programs pass on a server's error as its JSON."""
    match json_object(detail):
        case {"error": {"message": str(words)} | str(words)} | {"detail": str(words)} if words:
            return words
    return detail


def saved(turn: Turn, name: str, text: str) -> str:
    """The path of a scratch file that holds `text`."""
    (turn.scratch / name).write_text(text, encoding="utf-8", errors="replace")
    return str(turn.scratch / name)
