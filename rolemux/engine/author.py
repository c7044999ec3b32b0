"""The planner's or the implementer's one turn."""

from functools import partial

from rolemux.engine.ask import ask
from rolemux.engine.operation import Operation
from rolemux.engine.reading import read_plan, read_work
from rolemux.tasks import authoring
from rolemux.tasks.next_step import status_of
from rolemux.tasks.task import Task


def plan(operation: Operation) -> None:
    reply, ending = ask(operation, "planner", partial(read_plan, operation.workspace, operation.task))
    operation.look()
    if isinstance(reply, str):
        operation.record(_subject, ending.counted, lambda task: authoring.asked(task, reply))
    else:
        operation.record(_subject, ending.counted, lambda task: authoring.planned(task, reply))


def implement(operation: Operation) -> None:
    with operation.neighbours.writing():
        reply, ending = ask(operation, "implementer", partial(read_work, operation.workspace))
        operation.look()
        if isinstance(reply, str):
            operation.record(_subject, ending.counted, lambda task: authoring.asked(task, reply))
            return
        disputes = {dispute.id: dispute.reason for dispute in reply.disputed}
        operation.record(
            _subject, ending.counted, lambda task: authoring.implemented(task, reply.summary, disputes)
        )


def _subject(task: Task) -> str:
    return f"{status_of(task).replace('_', ' ').capitalize()}: {task.question or task.summary}"
