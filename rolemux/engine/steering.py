"""Carries a person's words into the author's running turn.

They leave the task's notes only once the provider's saved session holds them. So whatever ends the turn,
the next one is given exactly those that its session lacks.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial

from rolemux.engine.operation import Operation
from rolemux.errors import RoleMuxError
from rolemux.process.ticking import ticking
from rolemux.prompts.texts import fragment
from rolemux.providers.mailbox import Mailbox
from rolemux.providers.registry import open_provider
from rolemux.tasks.steering import Message, message_heard, waiting_messages
from rolemux.tasks.task import Task
from rolemux.workspace.transcript import note
from rolemux.workspace.workspace import Workspace


@contextmanager
def steering(operation: Operation, mailbox: Mailbox | None) -> Iterator[None]:
    """Fills the mailbox of the turn that runs inside the block, and records what arrives."""
    if mailbox is None:
        yield
        return
    courier = _Courier(operation, mailbox)
    mailbox.clear()
    try:
        with ticking(courier.look):
            yield
        courier.look()
    finally:
        mailbox.clear()


class _Courier:
    def __init__(self, operation: Operation, mailbox: Mailbox) -> None:
        self._operation, self._workspace, self._mailbox = operation, operation.workspace, mailbox
        self._tip: str | None = None
        self._posted: list[Message] = []
        """Those that have not arrived yet, the oldest first."""

    def look(self) -> None:
        # The words stay in the notes, and a later look or turn takes them.
        with suppress(RoleMuxError, OSError):
            self._post_new_notes()
            while self._posted and self._has_arrived(self._posted[0]):
                self._record(self._posted[0])
                self._posted.pop(0)

    def _post_new_notes(self) -> None:
        tasks, task_id = self._workspace.tasks, self._operation.task.id
        if (tip := tasks.tip(task_id)) == self._tip:
            return
        for message in waiting_messages(tasks.load(task_id)):
            if message not in self._posted:
                typed = self._workspace.originals.find(message.text) or message.text
                self._mailbox.post(message.number, fragment("message", mark=message.mark, text=typed))
                self._posted.append(message)
        self._tip = tip

    def _has_arrived(self, message: Message) -> bool:
        if self._mailbox.holds(message.number):
            return False
        return _is_in_the_session(self._workspace, self._operation.task, message)

    def _record(self, message: Message) -> None:
        task = self._operation.task
        subject = f"Give the {task.author} the person's note within its turn"
        self._operation.record(subject, partial(message_heard, message=message), quietly=True)
        note(self._workspace, task.id, task.author, "told", message.text)


def with_heard_messages(workspace: Workspace, task: Task) -> Task:
    """For a task whose operation was killed: the notes that had arrived just before are counted as heard."""
    with suppress(RoleMuxError):  # A task can be abandoned while the configuration is broken.
        for message in waiting_messages(task):
            if _is_in_the_session(workspace, task, message):
                task = message_heard(task, message)
    return task


def _is_in_the_session(workspace: Workspace, task: Task, message: Message) -> bool:
    session = task.agents.sessions.get(task.author)
    if session is None:
        return False
    provider = open_provider(session.provider, workspace.config)
    return provider.remembers(session.id, message.mark, workspace.repo.local_dir / "transcripts")
