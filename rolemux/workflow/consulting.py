"""Gets one valid reply from a role: one turn, and at most one request to repair its reply."""

from collections.abc import Callable

from rolemux.tasks.roles import spelt
from rolemux.tasks.task import Halt, Task
from rolemux.tasks.turns import without_sessions
from rolemux.workflow import prompts
from rolemux.workflow.invocation import Ending, Invocation
from rolemux.workflow.operation import Halted, Operation, Transition
from rolemux.workflow.workspace import Subject

# Turns a reply into a subject and its transition, or raises BadReply.
Accept = Callable[[str | None], tuple[Subject, Transition]]


def consult(operation: Operation, seat: str, compose: Callable[[Task], str], accept: Accept) -> None:
    """Records the turn's usage and the accepted reply in one transition, or raises Halted."""
    ending = _first_turn(operation, seat, compose)
    problem = _settle(operation, ending, accept)
    if problem is None:
        return
    # A provider that never named its session has nothing to resume, so it needs the whole prompt again.
    again = "" if seat in operation.task.sessions else f"{compose(operation.task)}\n\n"
    repair = again + prompts.fragment("repair", problem=problem)
    if problem := _settle(operation, Invocation(operation, seat).run(repair), accept):
        message = f"The {spelt(seat)} gave no valid reply, even when asked to repair it. {problem}"
        raise Halted(Halt("failed", "BAD_REPLY", message, seat=seat))


def _first_turn(operation: Operation, seat: str, compose: Callable[[Task], str]) -> Ending:
    ending = Invocation(operation, seat).run(compose(operation.task))
    session = operation.task.sessions.get(seat)
    if ending.halt and ending.halt.code == "SESSION_LOST" and session and not session.established:
        subject = f"Start the {spelt(seat)} again: its first turn died unsaved"
        operation.record(subject, ending.counted, lambda task: without_sessions(task, seat))
        return Invocation(operation, seat).run(compose(operation.task))
    return ending


def _settle(operation: Operation, ending: Ending, accept: Accept) -> str | None:
    """What is wrong with the reply, if anything."""
    from rolemux.tasks.replies import BadReply

    if ending.halt:
        operation.record(f"End the {spelt(ending.seat)}'s turn: {ending.halt.code}", ending.counted)
        raise Halted(ending.halt)
    try:
        subject, accepted = accept(ending.reply)
    except BadReply as problem:
        operation.record(f"Refuse the {spelt(ending.seat)}'s reply", ending.counted)
        return str(problem)
    operation.record(subject, ending.counted, accepted)
    return None
