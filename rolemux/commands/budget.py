"""`budget show` and `budget extend`."""

from collections.abc import Sequence

import click
from msgspec import Struct
from msgspec.structs import asdict, replace

from rolemux.commands.amend import open_tasks, require_role, roles_named
from rolemux.commands.terminal.options import (
    complete_role,
    confirmation,
    confirmed_option,
    task_argument,
)
from rolemux.commands.terminal.output import reports
from rolemux.commands.terminal.printing import say, say_next, say_table
from rolemux.engine.recovery import claimed
from rolemux.engine.standing import reported
from rolemux.outcome import Confirm, Outcome
from rolemux.tasks.budgets import FLAG_OF_LIMIT, Extension, extended
from rolemux.tasks.family import focus
from rolemux.tasks.roles import Budget, dashed
from rolemux.tasks.standing import Standing, about
from rolemux.tasks.task import FINAL, Task, base_role
from rolemux.tasks.usage import total
from rolemux.workspace.activity import with_live_usage
from rolemux.workspace.workspace import Workspace


class RoleBudget(Budget, frozen=True, kw_only=True):
    used_turns: int


class Budgets(Struct, frozen=True):
    task_id: str | None
    roles: dict[str, RoleBudget]
    task_max_tokens: int
    used_tokens: int
    review_round: int
    max_rounds: int


def show_budget(workspace: Workspace, task_id: str) -> Outcome[Budgets]:
    family = with_live_usage(workspace, workspace.family(task_id))
    named = family.member(task_id)
    task = focus(family, named)
    # Each unit has the limits to itself, so a plan shows the one that is nearest to them.
    counted = family.members if task.is_plan else [task]
    roles: dict[str, RoleBudget] = {}
    for role in task.settings.profiles:
        if task.is_plan or role in (task.author, task.reviewer):
            used = max(each.usage(role).agent_turns for each in counted)
            roles[role] = RoleBudget(**asdict(task.settings.budget(role)), used_turns=used)
    limits = Budgets(
        task_id=task.id if task.id != task_id else None,
        roles=roles,
        task_max_tokens=family.root.settings.task_max_tokens,
        used_tokens=total(family.usage_by_role().values()).tokens.total_tokens,
        review_round=task.review.rounds,
        max_rounds=task.settings.review_max_rounds,
    )
    return Outcome(limits, about(named))


def extend_budget(
    workspace: Workspace, task_id: str, typed: str | None, extension: Extension, confirm: Confirm
) -> Outcome[Standing]:
    """Raises limits: those of the role that was `typed`, or else of the one that ran out, or else of all."""
    tasks, stuck = open_tasks(workspace, task_id, "budget extend"), workspace.acting_task(task_id)
    if typed:
        require_role(tasks[0], typed)
        roles = roles_named(tasks[0], typed)
    elif stuck.halt and stuck.halt.limit and stuck.halt.role:
        roles = [stuck.halt.role]
    else:
        roles = list(tasks[0].settings.profiles)
    extension = replace(extension, roles=tuple(dict.fromkeys(map(base_role, roles))))
    sums = [f"{limit} by {more}" for limit, more in extension.amounts.items()]
    if extension.review_rounds:
        sums.append(f"review rounds by {extension.review_rounds}")
    per_role = extension.amounts.keys() - {"task_max_tokens"}
    whose = f" ({', '.join(map(dashed, extension.roles))})" if per_role else ""
    effect = f"Raise {', '.join(sums)} for {task_id}{whose}."
    confirm(effect)
    with claimed(workspace, task_id, anywhere=True, with_units=True):
        for task in tasks:
            workspace.record(task.id, effect, lambda task: extended(task, extension))
        if tokens := extension.amounts.get("task_max_tokens"):
            _share_tokens(workspace, tasks, tokens, effect)
        return reported(workspace, task_id)


def _share_tokens(workspace: Workspace, done: Sequence[Task], tokens: int, subject: str) -> None:
    """Raises the token cap of the plan's other tasks, since a whole plan has one cap."""
    more = Extension(amounts={"task_max_tokens": tokens})
    for task in workspace.family(done[0].id).members:
        if task.phase not in FINAL and all(task.id != each.id for each in done):
            workspace.record(task.id, subject, lambda task: extended(task, more))


_MORE = click.IntRange(min=1, max=2**53)


def _show(outcome: Outcome[Budgets]) -> None:
    result = outcome.result

    def of(used: int, limit: int) -> str:
        return f"{used:,} of {limit:,}" if limit else f"{used:,}, no limit"

    per_call = ("max_tool_calls", "timeout_seconds", "max_output_bytes")
    rows = []
    for role, each in result.roles.items():
        limits = [getattr(each, key) or "none" for key in per_call]
        rows.append([dashed(role), of(each.used_turns, each.max_turns), *limits])
    say_table(["ROLE", "TURNS", "TOOLS/CALL", "SECONDS/CALL", "BYTES/CALL"], rows)
    say(f"Tokens: {of(result.used_tokens, result.task_max_tokens)}")
    say(f"Review rounds: {of(result.review_round, result.max_rounds)}")
    say_next(f"rolemux status {outcome.about.id}")


@click.group("budget")
def budget_command() -> None:
    """Show or raise a task's limits."""


@budget_command.command("show")
@task_argument()
@reports(_show, read_only=True)
def budget_show(task_id: str) -> Outcome[Budgets]:
    """Show the limits, and how much of them is used."""
    return show_budget(Workspace.here(), task_id)


@budget_command.command("extend")
@task_argument()
@click.option(
    "--role",
    metavar="R",
    shell_complete=complete_role,
    help="By default the role that ran out, or else every role.",
)
@click.option("--turns", type=_MORE, metavar="N", help="More model turns over the task.")
@click.option("--tool-calls", type=_MORE, metavar="N", help="More tool calls for each invocation.")
@click.option("--seconds", type=_MORE, metavar="N", help="More time for each invocation.")
@click.option("--output-bytes", type=_MORE, metavar="N", help="More output for each invocation.")
@click.option("--tokens", type=_MORE, metavar="N", help="More tokens over all roles and units.")
@click.option("--review-rounds", type=_MORE, metavar="N", help="More rounds; this reopens an exhausted task.")
@confirmed_option
@reports()
def budget_extend(
    task_id: str, role: str | None, review_rounds: int | None, human_confirmed: bool, **more: int | None
) -> Outcome[Standing]:
    """Add N to a limit."""
    amounts = {}
    for limit, flag in FLAG_OF_LIMIT.items():
        if amount := more[flag.removeprefix("--").replace("-", "_")]:
            amounts[limit] = amount
    extension = Extension(amounts=amounts, review_rounds=review_rounds or 0)
    if extension == Extension():
        raise click.UsageError("Name a limit to raise, such as --turns 50 or --review-rounds 2.")
    return extend_budget(Workspace.here(), task_id, role, extension, confirmation(human_confirmed))
