"""Ceilings on what a role and a task may use, and how a person raises them."""

from msgspec import Struct
from msgspec.structs import replace

from rolemux.tasks.reviewing import CHANGES_REQUESTED
from rolemux.tasks.roles import Budget, Role, dashed
from rolemux.tasks.task import Halt, Limit, Task, base_role, with_checks
from rolemux.tasks.turns import Tally, halted, without_halt

FLAG_OF_LIMIT: dict[Limit, str] = {
    "max_turns": "--turns",
    "max_tool_calls": "--tool-calls",
    "timeout_seconds": "--seconds",
    "max_output_bytes": "--output-bytes",
    "task_max_tokens": "--tokens",
}


class Extension(Struct, frozen=True):
    roles: tuple[Role, ...] = ()
    amounts: dict[Limit, int] = {}
    review_rounds: int = 0


class Overrun(Struct, frozen=True):
    limit: Limit
    allowed: int


def exceeded(budget: Budget, used: Tally) -> Overrun | None:
    """The first limit that `used` is over, for a task's role or a conversation's."""
    readings: list[tuple[Limit, float, int]] = [
        ("max_turns", used.agent_turns, budget.max_turns),
        ("max_tool_calls", used.tool_calls, budget.max_tool_calls),
        ("timeout_seconds", used.seconds, budget.timeout_seconds),
        ("max_output_bytes", used.output_bytes, budget.max_output_bytes),
    ]
    for limit, amount, allowed in readings:
        if 0 < allowed < amount:
            return Overrun(limit, allowed)
    return None


def spent_before_turn(task: Task, role: str, tokens: int, token_cap: int) -> Halt | None:
    """The limit that leaves no room for even one more model turn."""
    return spent_during_turn(task, role, Tally(agent_turns=1), tokens + 1, token_cap)


def spent_during_turn(task: Task, role: str, tally: Tally, tokens: int, token_cap: int) -> Halt | None:
    """The halt for a limit that the running turn has passed, if any.

    `tokens` and `token_cap` are those of the whole plan, when the task belongs to one.
    """
    over_the_task = replace(tally, agent_turns=task.usage(role).agent_turns + tally.agent_turns)
    overrun = exceeded(task.settings.budget(base_role(role)), over_the_task)
    if token_cap and tokens > token_cap:
        overrun = Overrun("task_max_tokens", token_cap)
    if overrun is None:
        return None
    message = f"The {dashed(role)} reached its limit: {overrun.limit} = {overrun.allowed}."
    return Halt("budget_exhausted", "BUDGET_EXHAUSTED", message, role=role, limit=overrun.limit)


def extended(task: Task, extension: Extension) -> Task:
    """Adds to each named limit, and lifts a halt that it caused. An unlimited limit stays unlimited."""
    settings = task.settings
    raised = {role: _raised(settings.budget(role), extension) for role in extension.roles}
    settings = replace(
        settings,
        budgets=settings.budgets | raised,
        task_max_tokens=_plus(settings.task_max_tokens, extension.amounts.get("task_max_tokens", 0)),
        review_max_rounds=_plus(settings.review_max_rounds, extension.review_rounds),
    )
    task = replace(task, settings=settings)
    if not _lifts(extension, task.halt):
        return task
    awaits_its_owner = not task.may_fix and task.halt is not None and task.halt.status == "exhausted"
    task = with_checks(task, failures=0)
    return halted(task, CHANGES_REQUESTED) if awaits_its_owner else without_halt(task)


def _lifts(extension: Extension, halt: Halt | None) -> bool:
    if halt is None:
        return False
    if halt.status == "exhausted":
        return extension.review_rounds > 0
    if halt.limit not in extension.amounts:
        return False
    return halt.limit == "task_max_tokens" or base_role(halt.role or "") in extension.roles


def _raised(budget: Budget, extension: Extension) -> Budget:
    raised = {}
    for limit, more in extension.amounts.items():
        if limit != "task_max_tokens":
            raised[limit] = _plus(getattr(budget, limit), more)
    return replace(budget, **raised)


def _plus(limit: int, more: int) -> int:
    return limit + more if limit else 0
