"""How an operation, and each provider turn within it, shows in the task."""

from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from rolemux.tasks.task import Halt, Session, Spending, Task
from rolemux.tasks.usage import Tokens, Usage

INTERRUPTED = Halt("failed", "INTERRUPTED", "The operation was interrupted. Its files and session are kept.")


class Tally(Struct):
    """What one invocation has used so far."""

    agent_turns: int = 0
    tool_calls: int = 0
    output_bytes: int = 0
    seconds: float = 0
    reported: Tokens | None = None
    cumulative: bool = False


def opened(task: Task, command: str, now: str) -> Task:
    return replace(task, command=command, running_since=now, unfinished=True, halt=None)


def closed(task: Task) -> Task:
    return replace(task, running_since=None, open_turns=(), unfinished=False)


def halted(task: Task, halt: Halt) -> Task:
    return replace(closed(task), halt=halt, unfinished=True)


def turn_began(task: Task, seat: str, prompt_bytes: int) -> Task:
    """Counts the request before it is made, so that no kill can hide it."""
    counted = _spent(task, seat, Usage(requests=1, prompt_bytes=prompt_bytes, unreported_requests=1))
    return replace(with_session(counted, seat, cut_short=True), open_turns=(*task.open_turns, seat))


def session_known(task: Task, seat: str, session_id: str) -> Task:
    profile = task.profile(seat)
    session = Session(session_id, profile.provider, profile.model, cut_short=True)
    return replace(task, sessions={**task.sessions, seat: session})


def turn_tokens(task: Task, seat: str, tally: Tally) -> Tokens:
    if tally.reported is None:
        return Tokens()
    session = task.sessions.get(seat)
    return tally.reported.since(session.spent) if tally.cumulative and session else tally.reported


def turn_ended(task: Task, seat: str, tally: Tally, *, answered: bool = False) -> Task:
    usage = Usage(
        agent_turns=tally.agent_turns,
        tool_calls=tally.tool_calls,
        seconds=round(tally.seconds, 2),
        unreported_requests=0 if tally.reported is None else -1,
        tokens=turn_tokens(task, seat, tally),
    )
    task = _spent(task, seat, usage)
    if tally.reported and tally.cumulative:
        task = with_session(task, seat, spent=tally.reported)
    # A provider saves a session a moment after its first answer, so one model turn does not prove it.
    if answered or tally.agent_turns > 1:
        task = with_session(task, seat, established=True)
    return replace(task, open_turns=tuple(each for each in task.open_turns if each != seat))


def heard(task: Task, seat: str) -> Task:
    """The session has answered everything that it was sent."""
    return with_session(task, seat, briefed=True, cut_short=False, directions_heard=len(task.directions))


def with_session(task: Task, seat: str, **changes: Any) -> Task:
    if seat not in task.sessions:
        return task
    return replace(task, sessions={**task.sessions, seat: replace(task.sessions[seat], **changes)})


def without_sessions(task: Task, *seats: str) -> Task:
    return replace(task, sessions={seat: each for seat, each in task.sessions.items() if seat not in seats})


def _spent(task: Task, seat: str, usage: Usage) -> Task:
    profile = task.profile(seat)
    rows = {(row.seat, row.provider, row.model): row.usage for row in task.spending}
    key = (seat, profile.provider, profile.model)
    rows[key] = rows.get(key, Usage()) + usage
    return replace(task, spending=tuple(Spending(*key, usage) for key, usage in rows.items()))
