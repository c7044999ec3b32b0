"""`usage`."""

import click

from rolemux.cli.options import task_argument
from rolemux.cli.output import reports
from rolemux.cli.printing import say, say_next, say_table
from rolemux.commands.usage import TaskUsage, usage
from rolemux.outcome import Outcome
from rolemux.tasks.usage import Counts
from rolemux.workspace.workspace import Workspace


def _show(outcome: Outcome[TaskUsage]) -> None:
    counts = ("requests", "agent_turns", "tool_calls", "input_tokens", "cached_input_tokens", "output_tokens")

    def row(name: str, used: Counts) -> list[object]:
        cost = "" if used.cost_usd is None else f"${used.cost_usd:.2f}"
        return [name.replace("_", "-"), *(getattr(used, count) for count in counts), cost]

    totals = outcome.result.totals
    rows = [row(name, used) for name, used in (*outcome.result.roles.items(), ("total", totals))]
    say_table(["ROLE", "REQUESTS", "TURNS", "TOOLS", "INPUT", "CACHED", "OUTPUT", "COST"], rows)
    if unreported := totals.unreported_requests:
        say(f"Requests that reported no usage, and are missing from the token counts: {unreported}")
    say_next(f"rolemux status {outcome.about.id}")


@click.command("usage")
@task_argument()
@reports(_show, read_only=True)
def usage_command(task_id: str) -> Outcome[TaskUsage]:
    """Show the requests and tokens that a task has used."""
    return usage(Workspace.here(), task_id)
