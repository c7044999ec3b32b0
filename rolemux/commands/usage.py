"""`usage`: the requests and tokens that a task, or all of them, have used."""

import time

import click
from msgspec import Struct
from msgspec.structs import asdict

from rolemux.commands.terminal.options import complete_task_id, task_meant
from rolemux.commands.terminal.output import reports
from rolemux.commands.terminal.printing import say, say_next, say_table
from rolemux.outcome import Advisory, Outcome
from rolemux.tasks.family import Family
from rolemux.tasks.roles import dashed
from rolemux.tasks.standing import about
from rolemux.tasks.usage import Counts, Usage, total
from rolemux.text import counted
from rolemux.workspace.activity import with_live_usage
from rolemux.workspace.workspace import Workspace


class RoleCounts(Counts, frozen=True, kw_only=True):
    models: list[str]


class TaskUsage(Struct, frozen=True):
    roles: dict[str, RoleCounts]
    totals: Counts


class UsageOfAll(TaskUsage, frozen=True):
    models: dict[str, Counts]
    task_count: int


def usage(workspace: Workspace, task_id: str) -> Outcome[TaskUsage]:
    family = with_live_usage(workspace, workspace.family(task_id))
    task = family.member(task_id)
    sums = (family if task.id == family.root.id else Family(task)).usage_by_role()
    return Outcome(_summed(sums), about(task))


def usage_of_all(workspace: Workspace, since_days: float | None) -> Outcome[UsageOfAll]:
    """Sums the use of all tasks.

    With `since_days`, the whole use of each task that has changed since then.
    """
    unreadable: list[Advisory] = []
    sums: dict[tuple[str, str], Usage] = {}
    count = 0
    for family in workspace.families(unreadable):
        if since_days is not None and _days_unchanged(workspace, family) > since_days:
            continue
        count += 1
        for key, used in with_live_usage(workspace, family).usage_by_role().items():
            sums[key] = sums.get(key, Usage()) + used
    by_model: dict[str, Usage] = {}
    for (_, model), used in sums.items():
        by_model[model] = by_model.get(model, Usage()) + used
    models = {model: used.counts() for model, used in by_model.items()}
    result = UsageOfAll(**asdict(_summed(sums)), models=models, task_count=count)
    return Outcome(result).advising(*unreadable)


def _days_unchanged(workspace: Workspace, family: Family) -> float:
    return (time.time() - max(workspace.tasks.changed_at(task.id) for task in family.members)) / (24 * 3600)


def _summed(sums: dict[tuple[str, str], Usage]) -> TaskUsage:
    by_role: dict[str, dict[str, Usage]] = {}
    for (role, model), used in sums.items():
        by_role.setdefault(role, {})[model] = used
    roles = {}
    for role, by_model in by_role.items():
        roles[role] = RoleCounts(**asdict(total(by_model.values()).counts()), models=list(by_model))
    return TaskUsage(roles, total(sums.values()).counts())


def _show(outcome: Outcome[TaskUsage]) -> None:
    counts = ("requests", "agent_turns", "tool_calls", "input_tokens", "cached_input_tokens", "output_tokens")

    def row(name: str, used: Counts) -> list[object]:
        cost = "" if used.cost_usd is None else f"${used.cost_usd:.2f}"
        return [name, *(getattr(used, count) for count in counts), cost]

    result, totals = outcome.result, outcome.result.totals
    rows = [row(dashed(role), used) for role, used in (*result.roles.items(), ("total", totals))]
    if isinstance(result, UsageOfAll):
        rows += [row(f"  {model}", used) for model, used in result.models.items()]
    say_table(["ROLE", "TURNS", "REQUESTS", "TOOLS", "INPUT", "CACHED", "OUTPUT", "COST"], rows)
    if unreported := totals.unreported_requests:
        say(f"Turns that reported no usage, and are missing from the token counts: {unreported}")
    if isinstance(result, UsageOfAll):
        say(f"Over {counted(result.task_count, 'task')}.")
    else:
        say_next(f"rolemux status {outcome.about.id}")


@click.command("usage")
@click.argument("task_id", metavar="[ID]", required=False, shell_complete=complete_task_id)
@click.option("--all", "of_all", is_flag=True, help="Sum over every task in this clone.")
@click.option("--since", type=click.FloatRange(0), metavar="DAYS", help="Only tasks that changed since then.")
@reports(_show, read_only=True)
def usage_command(task_id: str | None, of_all: bool, since: float | None) -> Outcome[TaskUsage]:
    """Show the requests and tokens that a task, or all, have used."""
    if of_all and task_id is not None:
        raise click.UsageError("Give an id or --all, not both.")
    if since is not None and not (of_all and since >= 0):
        raise click.UsageError("--since takes a number of days, and goes with --all.")
    if of_all:
        return usage_of_all(Workspace.here(), since)
    return usage(Workspace.here(), task_meant(task_id))
