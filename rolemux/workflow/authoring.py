"""The planner's or the implementer's one turn."""

from functools import partial

from rolemux.tasks import authoring
from rolemux.tasks.next_step import status_of
from rolemux.tasks.task import Task
from rolemux.workflow import packets
from rolemux.workflow.consulting import consult
from rolemux.workflow.files import checked_scope
from rolemux.workflow.operation import Operation, Transition
from rolemux.workflow.privacy import scrubber
from rolemux.workflow.workspace import Subject


def author(operation: Operation) -> None:
    workspace = operation.workspace
    if operation.task.is_plan:
        consult(operation, "planner", partial(packets.for_planner, workspace), partial(_take_plan, operation))
        return
    with operation.neighbours.writing():
        compose = partial(packets.for_implementer, workspace)
        consult(operation, "implementer", compose, partial(_take_work, operation))


def _take_plan(operation: Operation, text: str | None) -> tuple[Subject, Transition]:
    from rolemux.tasks.replies import read_plan

    workspace = operation.workspace
    reply = read_plan(
        text, scrubber(workspace), workspace.family(operation.task.id), partial(checked_scope, workspace)
    )
    files = operation.tree.look()
    if isinstance(reply, str):
        return _subject, lambda task: authoring.asked(files(task), reply)
    return _subject, lambda task: authoring.planned(files(task), reply)


def _take_work(operation: Operation, text: str | None) -> tuple[Subject, Transition]:
    from rolemux.tasks.replies import read_implementer

    reply = read_implementer(text, scrubber(operation.workspace))
    files = operation.tree.look()
    if isinstance(reply, str):
        return _subject, lambda task: authoring.asked(files(task), reply)
    disputes = {dispute.id: dispute.reason for dispute in reply.disputed}
    return _subject, lambda task: authoring.implemented(files(task), reply.summary, disputes)


def _subject(task: Task) -> str:
    return f"{status_of(task).replace('_', ' ').capitalize()}: {task.question or task.summary}"
