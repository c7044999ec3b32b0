"""One turn with an agent, from its start to the account of what it used."""

from rolemux.process.child import Child
from rolemux.providers.acp.dialect import SHELL_SERVER, Account, Dialect
from rolemux.providers.acp.progress import Progress
from rolemux.providers.acp.session import SIGNED_OUT, NotOffered, Session, SessionLost, greet
from rolemux.providers.acp.wire import MALFORMED, AgentError, Wire
from rolemux.providers.agent_cli import AgentCli
from rolemux.providers.agent_process import Json, run_agent
from rolemux.providers.briefing import message_of, note_briefed
from rolemux.providers.permissions import Permissions
from rolemux.providers.protocol import (
    AnsweredBy,
    Events,
    Failed,
    FailureCode,
    Reply,
    Said,
    SessionKnown,
    Turn,
)
from rolemux.providers.statuses import code_of_status

_USE_THE_SERVER = f" Your shell is the `shell` tool of {SHELL_SERVER}; any other is refused."


class Prompt:
    def __init__(self, cli: AgentCli, dialect: Dialect, turn: Turn) -> None:
        self._cli, self._dialect, self._turn = cli, dialect, turn
        self._greeted = False
        self._prompted = ""
        self._result: Json | None = None
        self._error: AgentError | None = None

    def events(self) -> Events:
        turn, launch = self._turn, self._dialect.launch(self._turn)
        for _ in range(self._dialect.start_attempts):
            self._error = None
            yield from run_agent(launch.command, turn, self._converse, env=launch.env, cwd=launch.cwd)
            if self._greeted or not self._error:
                break
        account = Account()
        if self._prompted and not turn.stop.is_set():
            account = self._dialect.account(turn, self._prompted, self._result or {})
        if self._error:
            yield self._failure(self._error, account)
        if account.usage:
            yield account.usage

    def _converse(self, child: Child) -> Events:
        turn, wire = self._turn, Wire(child)
        try:
            agent, self._greeted = greet(wire), True
            session = Session(wire, agent, turn.root, turn.session, self._dialect.servers(turn))
            session.ask_before_acting()
            session.choose_model(turn.profile.model)
            if turn.profile.effort:
                session.choose_effort(turn.profile.effort)
            yield SessionKnown(session.id)
            yield from self._prompt(wire, session.id)
        except SessionLost as lost:
            yield self._cli.failed("SESSION_LOST", str(lost))
        except NotOffered as missing:
            yield self._cli.failed("MODEL_MISMATCH", str(missing))
        except AgentError as error:
            self._error = error
        except MALFORMED as error:
            self._error = AgentError(f"it sent a message that breaks the protocol ({error!r})")

    def _prompt(self, wire: Wire, session: str) -> Events:
        turn, self._prompted = self._turn, session
        progress = Progress(turn, session, self._dialect)
        hint = _USE_THE_SERVER if self._dialect.lacks_a_shell(Permissions.of(turn)) else ""
        images = [
            {"type": "image", "mimeType": each.media_type, "data": each.encoded()} for each in turn.images
        ]
        request = {
            "sessionId": session,
            "prompt": [{"type": "text", "text": message_of(turn, hint)}, *images],
        }
        self._result = yield from wire.follow("session/prompt", request, progress)
        asked, used = turn.profile.model, self._dialect.models_used(self._result)
        checked = [] if self._dialect.is_a_choice(asked) else used
        others = [each for each in checked if self._cli.substitution(asked, each)]
        yield from map(AnsweredBy, others[:1] or used[-1:])
        if others:
            yield self._cli.other_model(asked, others[0])
        elif (reason := self._result.get("stopReason")) != "end_turn":
            code: FailureCode = "TOO_LARGE" if reason == "max_tokens" else "PROVIDER_UNAVAILABLE"
            yield self._cli.failed(code, f"it ended the turn early, with {reason}")
        elif progress.last_message.strip():
            note_briefed(turn, session)
            yield from (Said(progress.last_message), Reply(progress.last_message))

    def _failure(self, error: AgentError, account: Account) -> Failed:
        status = account.http_status or self._dialect.status_of(error)
        return self._cli.failed(
            "AUTH_REQUIRED" if status == SIGNED_OUT else code_of_status(status), str(error), status=status
        )
