"""A side question: a person asks about a task, and nothing of the task changes but its usage."""

import time
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec import Struct
from msgspec.structs import replace

from rolemux.engine.confinement import sandbox_for_roles
from rolemux.errors import EXIT_FAILED, RoleMuxError
from rolemux.outcome import About, Advisory, Outcome
from rolemux.process.folders import make_folder
from rolemux.prompts.packets import side_question_packet
from rolemux.prompts.texts import fragment
from rolemux.providers import protocol as events
from rolemux.providers.registry import open_provider
from rolemux.tasks.limits import bounded_text, size_of
from rolemux.tasks.side_questions import Witness, question_counted, subject_of, witness_of
from rolemux.tasks.task import Session, Task
from rolemux.tasks.usage import Tokens, Usage
from rolemux.text import encodable, from_the_locale, listed
from rolemux.tree.place import home_of, is_fit_to_show, line_here, require_trusted
from rolemux.tree.private_files import private_files
from rolemux.workspace.privacy import as_typed, portable, portable_message
from rolemux.workspace.workspace import Workspace


class SideAnswer(Struct, frozen=True):
    task_id: str
    role: str
    model: str
    answer: str
    from_session: bool
    """False if a fresh session was given the request and the diff."""


def ask_about(workspace: Workspace, task_id: str, question: str) -> Outcome[SideAnswer]:
    """Asks a copy of the session that wrote the task's change, or else a fresh one. It may only read."""
    question = bounded_text(from_the_locale(question), "question")
    family = workspace.family(task_id)
    subject = subject_of(family, task_id)
    witness = witness_of(family, subject)
    require_trusted(workspace, subject, witness.task)
    asking = _Asking(home_of(workspace, subject), subject, witness)
    session, answer = asking.session_to_copy(), None
    if session:
        answer = asking.ask(question, session)
    from_session = answer is not None
    if answer is None:
        answer = asking.ask(question, None)
    assert answer is not None
    result = SideAnswer(subject.id, witness.role, witness.profile.label, answer, from_session)
    return Outcome(result, About(subject.id, subject.phase)).advising(*asking.advisories)


class _Asking:
    def __init__(self, checkout: Workspace, subject: Task, witness: Witness) -> None:
        self._checkout, self._subject, self._witness = checkout, subject, witness
        self._provider = open_provider(witness.profile.provider, checkout.config)
        self._tree: Workspace | None = None
        line = line_here(checkout, subject)
        if line and is_fit_to_show(checkout, subject):
            self._tree = checkout.in_worktree(Path(line.worktree.path))
        self.advisories: list[Advisory] = []

    def session_to_copy(self) -> Session | None:
        """A session belongs to its folder, so it is of no use once the task's worktree is gone."""
        if self._tree and self._provider.copies_sessions:
            return self._witness.session
        return None

    def ask(self, question: str, session: Session | None) -> str | None:
        """The answer, or None if the provider cannot go on from `session`."""
        folder = self._checkout.folder(self._subject.id)
        make_folder(folder)
        with TemporaryDirectory(prefix="question-", dir=folder) as scratch:
            turn = self._turn(question, session, Path(scratch))
            reply, failure = self._hear(turn, session)
        if turn.stop.is_set():
            raise RoleMuxError("INTERRUPTED", "The question was interrupted.", exit_code=EXIT_FAILED)
        if failure and session and failure.code in ("SESSION_LOST", "TOO_LARGE"):
            return None
        who = self._witness.profile.label
        if failure:
            message = portable_message(self._checkout, f"{who}: {failure.message}")
            raise RoleMuxError(failure.code, message, exit_code=EXIT_FAILED, retryable=True)
        if not reply.strip():
            message = f"{who} gave no answer. Ask again."
            raise RoleMuxError("BAD_REPLY", message, exit_code=EXIT_FAILED, retryable=True)
        return portable(self._tree or self._checkout, reply).strip()

    def _turn(self, question: str, session: Session | None, scratch: Path) -> events.Turn:
        """Without the task's worktree the turn has no tools, since the checkout's files are the person's."""
        workspace, subject = self._tree or self._checkout, self._subject
        prompt = side_question_packet(
            workspace, as_typed(workspace, subject), question, scratch.name, knows_the_work=bool(session)
        )
        turn = events.Turn(
            profile=self._witness.profile,
            instructions=fragment("side-question-rules"),
            prompt=encodable(prompt),
            root=scratch,
            checkout=self._checkout.repo.root,
            scratch=scratch,
            transcripts=workspace.repo.local_dir / "transcripts",
            session=session.id if session else None,
            resumable=False,
            tools=(),
            stop=workspace.interrupted,
        )
        if self._tree is None:
            return turn
        return replace(
            turn,
            root=workspace.repo.root,
            tools=None,
            sandbox=sandbox_for_roles(workspace, subject),
            hidden=(*workspace.config.values.sandbox.hidden, *private_files(workspace, subject)),
        )

    def _hear(self, turn: events.Turn, session: Session | None) -> tuple[str, events.Failed | None]:
        """Runs the turn, and records what it has spent however it ends."""
        began, heard = time.monotonic(), []
        try:
            with closing(self._provider.run(turn)) as stream:
                for event in stream:
                    heard.append(event)
        finally:
            usage = replace(_usage_in(heard, session), prompt_bytes=size_of(turn.prompt))
            self._count(replace(usage, seconds=round(time.monotonic() - began, 2)))
        if written := [each.path for each in heard if isinstance(each, events.FileWritten)]:
            message = f"{turn.profile.label} wrote {listed(written)}, although it may only read."
            self.advisories.append(Advisory("SCOPE_VIOLATION", portable_message(self._checkout, message)))
        replies = [each.text for each in heard if isinstance(each, events.Reply)]
        failures = [each for each in heard if isinstance(each, events.Failed)]
        return replies[-1] if replies else "", failures[0] if failures else None

    def _count(self, usage: Usage) -> None:
        profile = self._witness.profile
        self._checkout.record(
            self._subject.id, "Answer a side question", lambda task: question_counted(task, profile, usage)
        )


def _usage_in(heard: list[events.Event], session: Session | None) -> Usage:
    tokens: Tokens | None = None
    agent_turns = tool_calls = 0
    for event in heard:
        match event:
            case events.ModelTurn():
                agent_turns += 1
            case events.ToolCall():
                tool_calls += 1
            case events.UsageReport(reported, True) if session:
                tokens = reported.since(session.spent)
            case events.UsageReport(reported):
                tokens = reported
    return Usage(
        requests=1,
        agent_turns=agent_turns,
        tool_calls=tool_calls,
        unreported_requests=int(tokens is None),
        tokens=tokens or Tokens(),
    )
