"""Gets one valid reply from a role: one turn, and at most one request to repair its reply."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

from rolemux.engine.operation import Halted, Operation
from rolemux.engine.retries import Retries
from rolemux.engine.turn import Ending, take_turn
from rolemux.outcome import Advisory
from rolemux.prompts.packets import packet
from rolemux.prompts.texts import fragment
from rolemux.providers.registry import open_provider
from rolemux.tasks.roles import dashed
from rolemux.tasks.task import Halt
from rolemux.tasks.turns import BadReply, without_sessions
from rolemux.workspace.privacy import as_typed

Reply = TypeVar("Reply")


class _ProviderFailed(Exception):
    def __init__(self, ending: Ending) -> None:
        self.ending = ending


def ask(
    operation: Operation, role: str, read: Callable[[str | None], Reply], appendix: str = ""
) -> tuple[Reply, Ending]:
    """Raises Halted, or returns what `read` made of the reply. `appendix` follows the role's own prompt.

    The caller records the ending's usage together with the reply, so that no kill can part them.
    """
    return with_retries(operation, role, partial(_ask_once, operation, role, read, appendix))


def with_retries(operation: Operation, role: str, attempt: Callable[[], Reply]) -> Reply:
    """Repeats `attempt`, whose turns go through `finished`, while the provider's trouble may pass."""
    retries = Retries(operation, role)
    while True:
        try:
            with retries.asking():
                answer = attempt()
        except _ProviderFailed as failed:
            retries.after_a_failure(failed.ending)
        else:
            retries.after_an_answer()
            return answer


def finished(operation: Operation, ending: Ending) -> Ending:
    """Records a turn that was halted, and ends the attempt with it."""
    if ending.halt:
        operation.record(f"End the {dashed(ending.role)}'s turn: {ending.halt.code}", ending.counted)
        raise _ProviderFailed(ending) if ending.failure else Halted(ending.halt)
    return ending


def _ask_once(
    operation: Operation, role: str, read: Callable[[str | None], Reply], appendix: str
) -> tuple[Reply, Ending]:
    _drop_a_doubtful_session(operation, role)
    ending = _first_turn(operation, role, appendix)
    try:
        return _accepted(operation, ending, read), ending
    except BadReply as problem:
        repair = fragment("repair", problem=problem)
    _drop_a_doubtful_session(operation, role)
    # With no session to resume, it needs the whole prompt again.
    if role not in operation.task.agents.sessions:
        repair = f"{_packet(operation, role, appendix)}\n\n{repair}"
    ending = take_turn(operation, role, repair)
    try:
        return _accepted(operation, ending, read), ending
    except BadReply as problem:
        message = f"The {dashed(role)} gave no valid reply, even when asked to repair it. {problem}"
        raise Halted(Halt("failed", "BAD_REPLY", message, role=role)) from None


def _drop_a_doubtful_session(operation: Operation, role: str) -> None:
    """No reviewer resumes a session that may have been summarised unnoticed."""
    task = operation.task
    if role not in task.reviewers or role not in task.agents.sessions:
        return
    if not open_provider(task.profile(role).provider, operation.workspace.config).tells_of_summaries:
        afresh = f"Start the {dashed(role)} afresh"
        operation.record(afresh, lambda task: without_sessions(task, role), quietly=True)


def _packet(operation: Operation, role: str, appendix: str) -> str:
    prompt = packet(operation.workspace, as_typed(operation.workspace, operation.task), role)
    return f"{prompt}\n\n{appendix}" if appendix else prompt


def _first_turn(operation: Operation, role: str, appendix: str) -> Ending:
    ending = take_turn(operation, role, _packet(operation, role, appendix))
    session = operation.task.agents.sessions.get(role)
    if ending.halt and ending.halt.code == "SESSION_LOST" and session and not session.established:
        subject = f"Start the {dashed(role)} again: it has no saved session here"
        if operation.task.follows:
            afresh = f"The {dashed(role)} could not resume its earlier session here, and was briefed afresh."
            operation.advisories.append(Advisory("FRESH_SESSION", afresh))
        operation.record(subject, ending.counted, lambda task: without_sessions(task, role))
        return take_turn(operation, role, _packet(operation, role, appendix))
    return ending


def _accepted(operation: Operation, ending: Ending, read: Callable[[str | None], Reply]) -> Reply:
    try:
        return read(finished(operation, ending).reply)
    except BadReply:
        operation.record(f"Refuse the {dashed(ending.role)}'s reply", ending.counted)
        raise
