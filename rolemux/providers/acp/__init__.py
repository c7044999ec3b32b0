"""Any agent that speaks the Agent Client Protocol. OpenCode and Gemini CLI each have a dialect."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from rolemux.config.schema import ProviderSettings
from rolemux.errors import RoleMuxError
from rolemux.process.child import Child, Stopped
from rolemux.providers.acp.dialect import NO_TOOLS, Dialect
from rolemux.providers.acp.gemini import Gemini
from rolemux.providers.acp.opencode import OpenCode
from rolemux.providers.acp.prompt import Prompt
from rolemux.providers.acp.session import MALFORMED, SIGNED_OUT, AgentError, Session, Wire, greet
from rolemux.providers.agent_cli import AgentCli, Billing
from rolemux.providers.permissions import Permissions
from rolemux.providers.protocol import Auth, Events, Model, Provider, Turn
from rolemux.providers.vendor import Vendor

_DIALECTS: dict[str, type[Dialect]] = {"opencode": OpenCode, "gemini": Gemini}
_QUESTION_SECONDS = 120


def create(name: str, settings: ProviderSettings) -> Provider:
    if name not in _DIALECTS and not settings.command:
        raise RoleMuxError(
            "BAD_CONFIG", f'[providers.{name}] needs a command, such as command = ["{name}", "--acp"].'
        )
    if settings.base_url and name != "gemini":
        raise RoleMuxError(
            "BAD_CONFIG",
            f"Remove base_url from [providers.{name}]: that agent's own settings choose its endpoint.",
        )
    return AcpAgent(name, settings)


class AcpAgent(AgentCli):
    def __init__(self, name: str, settings: ProviderSettings) -> None:
        dialect = _DIALECTS.get(name, Dialect)
        self.vendor = dialect.vendor or Vendor(
            program=name,
            title=name,
            install=f"Check `command` under [providers.{name}].",
            searches_sessions=False,
            tells_of_summaries=False,
        )
        super().__init__(name, settings)
        self._dialect = dialect(self)

    def models(self) -> list[Model]:
        with self._empty_session() as (_, session):
            return session.models()

    def takes_images(self, model: str) -> bool:
        with self._empty_session() as (_, session):
            return session.takes_images

    def objection(self, root: Path) -> str | None:
        return self._dialect.objection(root)

    def bypass(self) -> str | None:
        return self._dialect.bypass()

    def auth(self) -> Auth:
        try:
            with self._empty_session() as (version, _):
                found = Auth("ready", "", version, self._billing(), self._login_command, self.vendor.caveat)
        except RoleMuxError as error:
            found = self._not_ready(error)
            version = self._version_if_known() if found.state == "unreachable" else ""
        if update := self.vendor.needed_update(version):
            return Auth("too_old", update, version)
        return found

    def _not_ready(self, error: RoleMuxError) -> Auth:
        caveat = self.vendor.caveat
        if error.code == "AUTH_REQUIRED":
            return Auth("signed_out", self._sign_in, login_command=self._login_command, caveat=caveat)
        return Auth(
            "unreachable" if shutil.which(self.command[0]) else "missing", error.message, caveat=caveat
        )

    def _run(self, turn: Turn, permissions: Permissions) -> Events:
        yield from Prompt(self, self._dialect, turn, permissions).events()

    def _environment(self) -> dict[str, str]:
        return self._dialect.launch(None, NO_TOOLS).env

    def _billing(self) -> Billing:
        return "api_key" if self.api_key else self._dialect.billing()

    @contextmanager
    def _empty_session(self) -> Iterator[tuple[str, Session]]:
        """The agent's version, and a session outside any repository: only that shows its login and models."""
        launch = self._dialect.launch(None, NO_TOOLS)
        try:
            if self._lacks_key:
                raise AgentError("it has no API key", SIGNED_OUT)
            with (
                TemporaryDirectory(prefix="rolemux-") as folder,
                Child(
                    launch.command, cwd=launch.cwd or Path(folder), env=launch.env, timeout=_QUESTION_SECONDS
                ) as child,
            ):
                wire = Wire(child)
                agent = greet(wire)
                yield (agent.get("agentInfo") or {}).get("version", ""), Session(wire, agent, Path(folder))
            return
        except Stopped:
            problem = f"it did not answer within {_QUESTION_SECONDS} seconds"
        except OSError as error:
            problem = f"it could not be started: {error}"
        except MALFORMED as error:
            problem = f"it sent a message that breaks the protocol ({error!r})"
        except AgentError as error:
            if error.code == SIGNED_OUT:
                raise self.signed_out() from None
            problem = str(error)
        raise self.unavailable(problem)
