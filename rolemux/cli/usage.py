"""`usage`."""

import click

from rolemux.cli.options import complete_task_id, task_meant
from rolemux.cli.output import reports
from rolemux.cli.printing import say, say_next, say_table
from rolemux.commands.usage import TaskUsage, UsageOfAll, usage, usage_of_all
from rolemux.outcome import Outcome
from rolemux.tasks.roles import dashed
from rolemux.tasks.usage import Counts
from rolemux.text import counted
from rolemux.workspace.workspace import Workspace


def _show(outcome: Outcome[TaskUsage]) -> None:
    counts = ("requests", "agent_turns", "tool_calls", "input_tokens", "cached_input_tokens", "output_tokens")

    def row(name: str, used: Counts) -> list[object]:
        cost = "" if used.cost_usd is None else f"${used.cost_usd:.2f}"
        return [name, *(getattr(used, count) for count in counts), cost]

    result, totals = outcome.result, outcome.result.totals
    rows = [row(dashed(role), used) for role, used in (*result.roles.items(), ("total", totals))]
    if isinstance(result, UsageOfAll):
        rows += [row(f"  {model}", used) for model, used in result.models.items()]
    say_table(["ROLE", "REQUESTS", "TURNS", "TOOLS", "INPUT", "CACHED", "OUTPUT", "COST"], rows)
    if unreported := totals.unreported_requests:
        say(f"Requests that reported no usage, and are missing from the token counts: {unreported}")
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
    return usage_of_all(Workspace.here(), since) if of_all else usage(Workspace.here(), task_meant(task_id))
