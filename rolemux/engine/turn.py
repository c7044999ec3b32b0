"""One turn of a role: its events become progress, usage and a reply, within the task's budgets."""

import threading
import time
from contextlib import closing
from importlib import import_module
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from rolemux.engine.confinement import sandbox_for_roles
from rolemux.engine.inputs import images_for
from rolemux.engine.operation import Halted, Operation
from rolemux.engine.steering import steering
from rolemux.engine.transcribing import Transcriber
from rolemux.outcome import Advisory
from rolemux.process.folders import make_folder
from rolemux.process.ticking import ticking
from rolemux.prompts.conventions import garbled_rules, personal_rules
from rolemux.prompts.packets import instructions
from rolemux.prompts.texts import reply_schema
from rolemux.providers import protocol as events
from rolemux.providers.mailbox import Mailbox
from rolemux.providers.naming import recorded_name
from rolemux.providers.registry import open_provider
from rolemux.tasks import turns
from rolemux.tasks.authoring import scope_violation
from rolemux.tasks.budgets import spent_before_turn, spent_during_turn
from rolemux.tasks.ids import is_session_id, root_id
from rolemux.tasks.limits import size_of
from rolemux.tasks.roles import Judge, Role, dashed
from rolemux.tasks.scope import Scope
from rolemux.tasks.task import CandidateKind, Halt, Task, base_role
from rolemux.text import encodable, one_line
from rolemux.tree.private_files import private_files
from rolemux.workspace.activity import Activity, save_activity, update_activity, with_open_turns_counted
from rolemux.workspace.privacy import as_typed, portable, portable_message
from rolemux.workspace.workspace import Workspace, timestamp

_FOR_A_REVIEW = (
    "rolemux.engine.checks",
    "rolemux.engine.review",
    "rolemux.engine.gate_report",
    "rolemux.sandbox.gateway",
)
_COMPACTED = (
    "Its context filled up and was summarised, so it gave its verdict without the task and the change. "
    "Narrow the task, or give the role a model with a larger context."
)


class Ending(Struct, frozen=True):
    role: str
    tally: turns.Tally
    reply: str | None
    halt: Halt | None
    failure: events.Failed | None = None
    """The provider's own, if that is what `halt` tells of."""

    def counted(self, task: Task) -> Task:
        return turns.turn_ended(task, self.role, self.tally, answered=self.reply is not None)


class Errand(Struct, frozen=True):
    """Other instructions and another form of reply than a role's own."""

    instructions: str
    schema: dict[str, Any]


def take_turn(operation: Operation, role: str, prompt: str, errand: Errand | None = None) -> Ending:
    """Raises Halted if the turn may not even begin. The caller records the ending."""
    return _Turn(operation, role).run(prompt, errand)


def bare_turn(workspace: Workspace, task: Task, role: str) -> events.Turn:
    """The role's next turn, as yet without a prompt."""
    base: Role | Judge = "judge" if role == "judge" else base_role(role)
    scratch = workspace.folder(task.id) / role
    make_folder(scratch)
    session, scope = task.agents.sessions.get(role), _write_scope(workspace, task, role)
    return events.Turn(
        profile=task.profile(role),
        instructions="\n\n".join(
            [instructions(workspace, task, base), *personal_rules(workspace, task, role)]
        ),
        prompt="",
        root=workspace.repo.root,
        checkout=workspace.checkout.repo.root,
        scratch=scratch,
        transcripts=workspace.repo.local_dir / "transcripts",
        schema=reply_schema(base),
        session=session.id if session else None,
        write_scope=scope,
        generators=as_typed(workspace, task).checks.generators if scope else (),
        sandbox=sandbox_for_roles(workspace, task),
        hidden=(*workspace.config.values.sandbox.hidden, *private_files(workspace, task)),
        mailbox=Mailbox(scratch) if role == task.author else None,
    )


def _write_scope(workspace: Workspace, task: Task, role: str) -> Scope | None:
    return workspace.scope(task) if role == "implementer" else None


def turn_events(workspace: Workspace, role: str, turn: events.Turn) -> events.Events:
    """Whoever gives a verdict goes direct, since exact strings can be misread in pxpipe's images."""
    config, name = workspace.config, turn.profile.provider
    provider = open_provider(name, config)
    if not config.values.pxpipe or base_role(role) not in ("planner", "implementer"):
        return provider.run(turn)
    from rolemux.providers.pxpipe import through_pxpipe

    return through_pxpipe(provider, name, config.provider(name), turn)


class _Turn:
    def __init__(self, operation: Operation, role: str) -> None:
        self._operation = operation
        self._workspace = operation.workspace
        self._role = role
        self._activity = Activity(role)
        self._tally = self._activity.tally
        early = operation.early.get(role)
        self._stop = early.stop if early else threading.Event()
        self._began = time.monotonic()
        self._reply: str | None = None
        self._halt: Halt | None = None
        self._failure: events.Failed | None = None
        self._violations: set[str] = set()
        self._is_compacted = False
        self._tokens, self._token_cap = self._family_tokens()
        self._scope = _write_scope(self._workspace, operation.task, role)

    def run(self, prompt: str, errand: Errand | None = None) -> Ending:
        operation, role = self._operation, self._role
        if operation.is_stopped():
            raise Halted(turns.INTERRUPTED)
        if halt := spent_before_turn(operation.task, role, self._tokens, self._token_cap):
            raise Halted(halt)
        turn = self._turn(prompt, errand)
        if turn.session is None:
            self._name_garbled_rules()
        save_activity(self._workspace, operation.task.id, self._activity)
        asking = f"Ask the {dashed(role)} ({turn.profile.label})"
        operation.record(asking, lambda task: turns.turn_began(task, role, size_of(prompt)))
        transcriber = Transcriber(self._workspace, operation.task, role)
        with ticking(self._enforce), steering(operation, turn.mailbox), closing(self._events(turn)) as stream:
            for event in stream:
                transcriber.take(event)
                self._take(event, turn)
                self._enforce()
                self._keep_reply()
        self._tally.seconds = time.monotonic() - self._began
        if self._halt and self._halt.code == "PROVIDER_UNAVAILABLE" and operation.is_stopped():
            self._halt = replace(turns.INTERRUPTED, role=role)  # The same signal ended the provider.
        if self._judged_from_a_summary():
            self._fail("TOO_LARGE", _COMPACTED)
        halt = scope_violation(role, self._violations) if self._violations else self._halt
        failure = self._failure if halt and self._failure and halt.code == self._failure.code else None
        return Ending(role, self._tally, None if halt else self._reply, halt, failure)

    def _turn(self, prompt: str, errand: Errand | None) -> events.Turn:
        turn = replace(
            bare_turn(self._workspace, self._operation.task, self._role),
            prompt=encodable(prompt),
            images=images_for(self._operation, self._role),
            stop=self._stop,
        )
        if errand:
            return replace(turn, instructions=errand.instructions, schema=errand.schema)
        return turn

    def _name_garbled_rules(self) -> None:
        for path in garbled_rules(self._workspace, self._operation.task, self._role):
            message = f"{path} is not UTF-8 text, so roles read it garbled. Save it as UTF-8."
            if (advisory := Advisory("GARBLED_RULES", message)) not in self._operation.advisories:
                self._operation.advisories.append(advisory)

    def _events(self, turn: events.Turn) -> events.Events:
        """From the program that was started early, if it fits. Otherwise that ends, and a new one starts."""
        if early := self._operation.early.pop(self._role, None):
            with closing(early):
                if early.fits(turn):
                    yield from early.run(turn)
                    return
        yield from turn_events(self._workspace, self._role, turn)

    def _take(self, event: events.Event, turn: events.Turn) -> None:
        match event:
            case events.SessionKnown(session_id):
                self._take_session(session_id, turn)
                self._load_what_follows()
            case events.ModelTurn(model):
                self._tally.agent_turns += 1
                self._tally.model = recorded_name(model) or self._tally.model
                self._show("thinking")
            case events.AnsweredBy(model):
                self._tally.model = recorded_name(model) or self._tally.model
            case events.NextRequest():
                self._enforce(requests_ahead=1)
            case events.Compacted():
                self._is_compacted = True
                subject = f"Note that the {dashed(self._role)}'s session was compacted"
                self._operation.record(subject, lambda task: turns.compacted(task, self._role), quietly=True)
            case events.ToolCall(name, detail):
                self._tally.tool_calls += 1
                self._show(one_line(portable(self._workspace, f"{name} {detail[:400]}")))
            case events.Refused():
                self._tally.refusals += 1
            case events.FileWritten(path):
                landed = self._operation.tree.report_write(path)
                if self._scope is None or not self._scope.covers(landed):
                    self._violations.add(landed)
            case events.Output(size):
                self._tally.output_bytes += size
            case events.UsageReport(tokens, cumulative):
                self._tally.reported, self._tally.cumulative = tokens, cumulative
                self._tokens, self._token_cap = self._family_tokens()
                self._show(self._activity.doing)
            case events.Notice(code, message):
                self._operation.advisories.append(Advisory(code, f"{dashed(self._role)}: {message}"))
            case events.Reply(text):
                self._reply = text
            case events.Failed(code, message, retry_at):
                self._failure = self._failure or event
                self._fail(code, message, retry_at)

    def _take_session(self, session_id: str, turn: events.Turn) -> None:
        known = self._operation.task.agents.sessions.get(self._role)
        if turn.session and session_id != turn.session:
            self._fail("SESSION_LOST", "It started a new session instead of resuming the stored one.")
            self._stop.set()
        elif not is_session_id(session_id):
            self._fail(
                "PROVIDER_UNAVAILABLE", f"It named its session {session_id[:80]!r}, which is not usable."
            )
            self._stop.set()
        elif known is None or known.id != session_id:
            subject = f"Open a session for the {dashed(self._role)}"
            self._operation.record(
                subject, lambda task: turns.session_known(task, self._role, session_id), quietly=True
            )

    def _load_what_follows(self) -> None:
        """The model has yet to answer, so loading the next step's modules now delays nothing."""
        task = self._operation.task
        if task.driven and self._role == "implementer":
            for module in _FOR_A_REVIEW:
                import_module(module)

    def _fail(self, code: str, message: str, retry_at: float | None = None) -> None:
        who = f"{dashed(self._role)} ({self._operation.task.profile(self._role).label})"
        said = portable_message(self._workspace, f"{who}: {message}")
        when = timestamp(retry_at) if retry_at and 0 < retry_at < 2**35 else None
        self._halt = self._halt or Halt("failed", code, said, when, self._role)

    def _judged_from_a_summary(self) -> bool:
        return self._is_compacted and self._role in self._operation.task.reviewers

    def _keep_reply(self) -> None:
        is_void = self._halt or self._violations or self._judged_from_a_summary()
        usable = None if is_void else self._reply
        if usable != self._activity.reply:
            self._activity.reply = usable
            self._activity.request = turns.request_mark(self._operation.task, self._role)
            self._show("finishing")

    def _show(self, doing: str) -> None:
        self._activity.doing, self._activity.updated = doing, time.time()
        update_activity(self._workspace, self._operation.task.id, self._activity)

    def _enforce(self, requests_ahead: int = 0) -> None:
        """Once the reply is in, it is paid for: stopping would only throw it away."""
        task = self._operation.task
        self._tally.seconds = time.monotonic() - self._began
        tokens = self._tokens + turns.turn_tokens(task, self._role, self._tally).total_tokens
        tally = replace(self._tally, agent_turns=self._tally.agent_turns + requests_ahead)
        halt = spent_during_turn(task, self._role, tally, tokens, self._token_cap)
        if self._operation.stop.is_set():
            halt = replace(turns.INTERRUPTED, role=self._role)
        if halt and self._reply is None:
            self._halt = self._halt or halt
            self._stop.set()
        elif halt and (halt.code == "INTERRUPTED" or halt.limit == "timeout_seconds"):
            self._stop.set()

    def _family_tokens(self) -> tuple[int, int]:
        """What the whole plan has spent, other running turns included and this one left out, and its cap."""
        task = self._operation.task
        if not task.settings.task_max_tokens:
            return 0, 0
        others = tuple(role for role in task.open_turns if role != self._role)
        family = self._workspace.family(root_id(task.id) if isinstance(task.kind, CandidateKind) else task.id)
        spenders = [
            turns.with_open_turns(task, others),
            *(each for each in family.spenders if each.id != task.id),
        ]
        usages = (with_open_turns_counted(self._workspace, each).usage() for each in spenders)
        return sum(usage.tokens.total_tokens for usage in usages), family.root.settings.task_max_tokens
