"""How an operation, and each provider turn within it, shows in the task."""

from collections.abc import Iterable
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from rolemux.tasks.task import Halt, Idle, Running, Session, Spending, Task, with_agents
from rolemux.tasks.usage import Tokens, Usage

INTERRUPTED = Halt("failed", "INTERRUPTED", "The operation was interrupted. Its files and session are kept.")


class BadReply(Exception):
    """Says what is wrong, in words meant for the model that replied."""


class Tally(Struct):
    """What one invocation has used so far."""

    agent_turns: int = 0
    tool_calls: int = 0
    refusals: int = 0
    output_bytes: int = 0
    seconds: float = 0
    reported: Tokens | None = None
    cumulative: bool = False
    model: str = ""
    """The one that answered, if the provider said."""


def opened(task: Task, command: str, now: str) -> Task:
    return replace(task, command=command, state=Running(now))


def closed(task: Task) -> Task:
    return replace(task, state=Idle())


def halted(task: Task, halt: Halt) -> Task:
    return replace(task, state=halt)


def without_halt(task: Task) -> Task:
    """What stopped the task is gone, and `retry` can finish what it stopped."""
    return replace(task, state=Idle(unfinished=True)) if task.halt else task


def with_open_turns(task: Task, roles: Iterable[str]) -> Task:
    if not isinstance(task.state, Running):
        return task
    return replace(task, state=replace(task.state, open_turns=tuple(roles)))


def turn_began(task: Task, role: str, prompt_bytes: int) -> Task:
    """Counts the request before it is made, so that no kill can hide it."""
    counted = _spent(task, role, Usage(requests=1, prompt_bytes=prompt_bytes, unreported_requests=1))
    return with_open_turns(with_session(counted, role, cut_short=True), [*task.open_turns, role])


def request_mark(task: Task, role: str) -> str:
    """Names the role's last request. It changes with whatever would make a reply to it out of date."""
    requests = sum(row.usage.requests for row in task.agents.spending if row.role == role)
    return repr((requests, len(task.guidance), task.due, task.work.base_commit, task.home))


def session_known(task: Task, role: str, session_id: str) -> Task:
    profile = task.profile(role)
    session = Session(session_id, profile.provider, profile.model, cut_short=True)
    return with_agents(task, sessions={**task.agents.sessions, role: session})


def turn_tokens(task: Task, role: str, tally: Tally) -> Tokens:
    if tally.reported is None:
        return Tokens()
    session = task.agents.sessions.get(role)
    return tally.reported.since(session.spent) if tally.cumulative and session else tally.reported


def turn_ended(task: Task, role: str, tally: Tally, *, answered: bool = False) -> Task:
    usage = Usage(
        agent_turns=tally.agent_turns,
        tool_calls=tally.tool_calls,
        seconds=round(tally.seconds, 2),
        unreported_requests=0 if tally.reported is None else -1,
        tokens=turn_tokens(task, role, tally),
    )
    task = _spent(_answered_by(task, role, tally.model), role, usage)
    task = with_agents(task, refusals=task.agents.refusals + tally.refusals)
    if tally.reported and tally.cumulative:
        task = with_session(task, role, spent=tally.reported)
    # A provider saves a session a moment after its first answer, so one model turn does not prove it.
    if answered or tally.agent_turns > 1:
        task = with_session(task, role, established=True)
    return with_open_turns(task, (each for each in task.open_turns if each != role))


def caught_up(task: Task, role: str) -> Task:
    """The session has answered everything that it was sent."""
    if is_compacted(task, role):
        # Not `established`, or a later unit would take it to know the request.
        return with_session(task, role, compacted=False, established=False, cut_short=False, heard=())
    return with_session(task, role, briefed=True, cut_short=False, guidance_sent=len(task.guidance), heard=())


def compacted(task: Task, role: str) -> Task:
    """The session has only a summary of what it was sent, so its next prompt says everything again."""
    return with_session(task, role, compacted=True, briefed=False, guidance_sent=0, heard=())


def is_compacted(task: Task, role: str) -> bool:
    return role in task.agents.sessions and task.agents.sessions[role].compacted


def with_session(task: Task, role: str, **changes: Any) -> Task:
    if role not in task.agents.sessions:
        return task
    return with_agents(
        task, sessions={**task.agents.sessions, role: replace(task.agents.sessions[role], **changes)}
    )


def moved(task: Task, home: str) -> Task:
    """Another machine's provider may lack the sessions, and that is no news."""
    sessions = {role: replace(session, established=False) for role, session in task.agents.sessions.items()}
    return replace(with_agents(task, sessions=sessions), home=home, driven=False)


def without_sessions(task: Task, *roles: str) -> Task:
    return with_agents(
        task, sessions={role: each for role, each in task.agents.sessions.items() if role not in roles}
    )


def _answered_by(task: Task, role: str, model: str) -> Task:
    """What was counted under an alias, before any answer came, moves to the model that it stands for."""
    profile = task.profile(role)
    if not model or role not in task.agents.sessions:
        return task
    alias = (role, profile.provider, profile.model)
    spending = tuple(
        replace(row, model=model) if (row.role, row.provider, row.model) == alias else row
        for row in task.agents.spending
    )
    answered_by = None if model == profile.model else model
    return with_session(with_agents(task, spending=spending), role, answered_by=answered_by)


def _spent(task: Task, role: str, usage: Usage) -> Task:
    profile = task.served_profile(role)
    return with_spending(task, Spending(role, profile.provider, profile.model, usage))


def with_spending(task: Task, more: Spending) -> Task:
    rows: dict[tuple[str, str, str], Usage] = {}
    for row in (*task.agents.spending, more):
        key = (row.role, row.provider, row.model)
        rows[key] = rows.get(key, Usage()) + row.usage
    return with_agents(task, spending=tuple(Spending(*key, usage) for key, usage in rows.items()))


def candidate_finished(candidate: Task) -> Task:
    """A race's candidate whose checks have passed. Only a winner is reviewed, as the race's own task."""
    return replace(closed(candidate), phase="raced")
