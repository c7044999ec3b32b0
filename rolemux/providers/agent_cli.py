"""What the Claude Code and Codex providers share: finding the program, its key, and wording its failures."""

import os
import re
import shutil
from abc import ABC, abstractmethod
from typing import Literal

from rolemux.config.schema import ProviderSettings
from rolemux.credentials import redacted, without_url_passwords
from rolemux.errors import EXIT_FAILED, RoleMuxError
from rolemux.providers.process import Captured, capture
from rolemux.providers.protocol import Auth, Events, Failed, FailureCode, Turn
from rolemux.text import one_line

Billing = Literal["subscription", "api_key", "unknown"]
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_LONGEST_DETAIL = 600
_REMEDIES: dict[FailureCode, str] = {
    "RATE_LIMITED": "Retry when the limit resets, or move the task to another model with `rolemux amend`.",
    "PROVIDER_UNAVAILABLE": "Retry. If it happens again, run `rolemux doctor` and `rolemux models`.",
    "MODEL_MISMATCH": "`rolemux models` lists the choices, and `rolemux amend` moves a task to one.",
    "SESSION_LOST": "`rolemux retry ID --fresh-session` starts a new session from the stored task.",
    "TOO_LARGE": "Narrow the task, or start a new session with `rolemux retry ID --fresh-session`.",
}


class AgentCli(ABC):
    program: str
    title: str
    package: str
    login_arguments: tuple[str, ...]

    def __init__(self, name: str, settings: ProviderSettings) -> None:
        self.name, self.settings = name, settings
        program, *arguments = settings.command or (self.program,)
        # Found from here, since a turn and a question run in other folders.
        found = shutil.which(os.path.expanduser(program))
        self.command = (os.path.abspath(found) if found else program, *arguments)

    def run(self, turn: Turn) -> Events:
        if self._lacks_key:
            yield self.failed("AUTH_REQUIRED", "it has no API key")
        elif turn.session is not None and not _UUID.fullmatch(turn.session):
            # Both programs take anything else for a name to search for, and ids travel between clones.
            yield self.failed("SESSION_LOST", f"{turn.session!r} is not one of its session ids")
        else:
            yield from self._run(turn)

    def auth(self) -> Auth:
        try:
            version = re.search(r"\d+\.\d+\S*", self.ask("--version").stdout)
            billing = None if self._lacks_key else "api_key" if self.api_key else self._billing()
        except RoleMuxError as error:
            return Auth("unreachable" if shutil.which(self.command[0]) else "missing", error.message)
        return Auth(
            "ready" if billing else "signed_out",
            remedy="" if billing else self._sign_in,
            version=version[0] if version else "",
            billing=billing or "unknown",
            login_command=() if self.settings.api_key_env else (*self.command, *self.login_arguments),
        )

    @property
    def api_key(self) -> str | None:
        return os.environ.get(self.settings.api_key_env or "") or None

    def failed(self, code: FailureCode, detail: str, retry_at: float | None = None) -> Failed:
        remedy = self._sign_in if code == "AUTH_REQUIRED" else _REMEDIES[code]
        return Failed(code, f"{self.title}: {self._safe(detail)}. {remedy}", retry_at)

    def ask(self, *arguments: str, stdin: str = "") -> Captured:
        """Runs a subcommand that calls no model."""
        try:
            return capture([*self.command, *arguments], stdin=stdin, env=self._environment())
        except FileNotFoundError:
            problem = f"{self.command[0]} is not installed. Run `npm install -g {self.package}`."
        except OSError as error:
            problem = f"{self.command[0]} could not be run: {error}. Install it again."
        raise RoleMuxError("PROVIDER_UNAVAILABLE", problem, exit_code=EXIT_FAILED)

    def no_models(self, answer: Captured) -> RoleMuxError:
        detail = self._safe(answer.stderr or f"exit code {answer.exit_code}")
        message = f"{self.title} did not list its models: {detail}. Run `npm install -g {self.package}`."
        return RoleMuxError("PROVIDER_UNAVAILABLE", message, exit_code=EXIT_FAILED)

    @abstractmethod
    def _run(self, turn: Turn) -> Events: ...

    @abstractmethod
    def _environment(self) -> dict[str, str]: ...

    @abstractmethod
    def _billing(self) -> Billing | None:
        """None when signed out."""

    @property
    def _lacks_key(self) -> bool:
        return bool(self.settings.api_key_env) and not self.api_key

    @property
    def _sign_in(self) -> str:
        if self.settings.api_key_env:
            return f"Set {self.settings.api_key_env} to a valid key."
        return f"Sign in with `{' '.join([self.program, *self.login_arguments])}`, or correct its API key."

    def _safe(self, detail: str) -> str:
        safe = without_url_passwords(redacted(detail, [self.settings.api_key_env or ""]))
        return one_line(safe, _LONGEST_DETAIL).rstrip(".")


def saved(turn: Turn, name: str, text: str) -> str:
    """The path of a scratch file that holds `text`."""
    (turn.scratch / name).write_text(text, encoding="utf-8", errors="replace")
    return str(turn.scratch / name)
