"""What a role does when its provider is overloaded, or has reached a usage limit."""

from msgspec import Struct
from msgspec.structs import replace

from rolemux.tasks.amendments import profile_amended
from rolemux.tasks.roles import dashed
from rolemux.tasks.task import Halt, Handover, Running, Task, with_agents

BRIEF_SECONDS = 120
"""Trouble that lasts longer is no overload, and a rate limit that does is a usage limit."""
ASK_AGAIN_SECONDS = 15 * 60
"""For a limit whose end the provider does not name."""
A_DAY = 24 * 3600
_FIRST_PAUSE = 2


class UsageLimit(Struct, frozen=True):
    """One that a model ran into. Times are seconds since the epoch."""

    seen_at: float
    until: float
    halt: Halt


def limit_of(halt: Halt, retry_at: float | None, now: float) -> UsageLimit:
    until = retry_at if halt.retry_at and retry_at and retry_at > now else now + ASK_AGAIN_SECONDS
    return UsageLimit(now, until, halt)


def pause_after_overload(lasted: float, advised: float | None) -> float | None:
    """Each pause is as long as the trouble has lasted. None says that it has lasted too long."""
    left = BRIEF_SECONDS - lasted
    if left <= 0 or (advised and advised > left):
        return None
    return advised if advised and advised > 0 else min(max(lasted, _FIRST_PAUSE), left)


def binds(limit: UsageLimit, task: Task, role: str, *, now: float, command_began: float) -> bool:
    """Whether the role takes a limit of its model as read, without asking its provider."""
    profile = task.profile(role)
    if limit.until <= now:
        return False
    # A task that could only stop asks once more, since the person may have bought credit meanwhile.
    can_go_on = bool(profile.fallback) or limit.until - now <= task.settings.wait_on_limit_seconds
    return can_go_on or limit.seen_at >= command_began


def handed_over(task: Task, role: str, now: str) -> Task:
    """The role's first fallback takes over, in a session of its own."""
    old = task.profile(role)
    new = old.fallback_profiles[0]
    handover = Handover(role, task.served_profile(role).label, new.label, now)
    task = profile_amended(task, role, replace(new, fallback=old.fallback[1:]))
    return with_agents(task, handovers=(*task.agents.handovers, handover))


def handover_line(handover: Handover) -> str:
    return f"{handover.old} reached a usage limit, so {handover.new} took over as {dashed(handover.role)}."


def asleep(task: Task, role: str, until: str) -> Task:
    assert isinstance(task.state, Running)
    return replace(task, state=replace(task.state, asleep={**task.state.asleep, role: until}))


def awake(task: Task, role: str) -> Task:
    assert isinstance(task.state, Running)
    others = {each: until for each, until in task.state.asleep.items() if each != role}
    return replace(task, state=replace(task.state, asleep=others))


def allowed_to_sleep(task: Task) -> Task:
    """What `--wait-on-limit` does."""
    seconds = max(task.settings.wait_on_limit_seconds, A_DAY)
    return replace(task, settings=replace(task.settings, wait_on_limit_seconds=seconds))
