"""Ceilings on what a role and a task may use, and how a person raises them."""

from msgspec import Struct
from msgspec.structs import replace

from rolemux.tasks.reviewing import CHANGES_REQUESTED
from rolemux.tasks.roles import Budget, Role, spelt
from rolemux.tasks.task import Halt, Limit, Task, role_of
from rolemux.tasks.turns import Tally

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


def spent_before_turn(task: Task, seat: str, tokens: int, token_cap: int) -> Halt | None:
    """The limit that leaves no room for even one more model turn."""
    return spent_during_turn(task, seat, Tally(agent_turns=1), tokens + 1, token_cap)


def spent_during_turn(task: Task, seat: str, tally: Tally, tokens: int, token_cap: int) -> Halt | None:
    """`tokens` and `token_cap` are those of the whole plan, when the task belongs to one."""
    budget = task.settings.budget(role_of(seat))
    readings: list[tuple[Limit, float, int]] = [
        ("task_max_tokens", tokens, token_cap),
        ("max_turns", task.usage(seat).agent_turns + tally.agent_turns, budget.max_turns),
        ("max_tool_calls", tally.tool_calls, budget.max_tool_calls),
        ("timeout_seconds", tally.seconds, budget.timeout_seconds),
        ("max_output_bytes", tally.output_bytes, budget.max_output_bytes),
    ]
    for limit, used, allowed in readings:
        if allowed and used > allowed:
            message = f"The {spelt(seat)} reached its limit: {limit} = {allowed}."
            return Halt("budget_exhausted", "BUDGET_EXHAUSTED", message, seat=seat, limit=limit)
    return None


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
    return replace(task, halt=CHANGES_REQUESTED if awaits_its_owner else None, check_failures=0)


def _lifts(extension: Extension, halt: Halt | None) -> bool:
    if halt is None or halt.status == "exhausted":
        return halt is not None and extension.review_rounds > 0
    if halt.limit not in extension.amounts:
        return False
    return halt.limit == "task_max_tokens" or role_of(halt.seat or "") in extension.roles


def _raised(budget: Budget, extension: Extension) -> Budget:
    own = {limit: more for limit, more in extension.amounts.items() if limit != "task_max_tokens"}
    return replace(budget, **{limit: _plus(getattr(budget, limit), more) for limit, more in own.items()})


def _plus(limit: int, more: int) -> int:
    return limit + more if limit else 0
