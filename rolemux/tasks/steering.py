"""What becomes of the words that a person gives a task while it works. They wait in its `notes`."""

from msgspec import Struct
from msgspec.structs import replace

from rolemux.tasks.authoring import rework_due, with_guidance
from rolemux.tasks.digests import digest
from rolemux.tasks.task import REVIEWING, Due, Guidance, Task
from rolemux.tasks.turns import closed, with_session


class Message(Struct, frozen=True):
    """A note on its way into a running turn."""

    number: int
    """The place that it will have in the task's guidance."""
    text: str
    mark: str
    """A word by which it can be found in the provider's saved session."""


def mark_of(task: Task, number: int) -> str:
    """Names one place in one task's guidance. A session may go on from one task to another."""
    return digest([task.id, task.created_at, number])[:12]


def waiting_messages(task: Task) -> list[Message]:
    messages = []
    for number, text in enumerate(task.notes, len(task.guidance)):
        messages.append(Message(number, text, mark_of(task, number)))
    return messages


def message_heard(task: Task, message: Message) -> Task:
    """The author's session has the oldest note. Every other session will get it as guidance."""
    if waiting_messages(task)[:1] != [message]:
        return task
    heard = (*task.agents.sessions[task.author].heard, message.mark)
    task = with_guidance(replace(task, notes=task.notes[1:]), Guidance("feedback", message.text))
    return with_session(task, task.author, heard=heard)


def has_words_for_its_author(task: Task) -> bool:
    """Whether a check or a review is due, and the author has yet to hear something first."""
    return bool(task.notes) and task.phase in REVIEWING and task.may_fix


def back_to_its_author(task: Task) -> Task:
    """It costs no round. The author has already had the open findings, so it is not sent them again."""
    return replace(rework_due(task, "feedback"), due=Due("feedback", task.subject, delivered=True))


def unless_stalled_with_words(task: Task) -> Task:
    """An author that changed nothing gets another turn if words are waiting for it."""
    if task.notes and task.halt and task.halt.code == "NO_PROGRESS":
        return closed(task)
    return task
