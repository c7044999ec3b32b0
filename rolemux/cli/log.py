"""`log`."""

import click

from rolemux.cli.options import task_argument
from rolemux.cli.output import reports
from rolemux.cli.printing import say_next, say_table
from rolemux.commands.log import Log, log
from rolemux.outcome import Outcome
from rolemux.workspace.workspace import Workspace


def _show(outcome: Outcome[Log]) -> None:
    entries = outcome.result.entries
    rows = [[each.commit[:8], each.at[:19].replace("T", " "), each.subject] for each in entries]
    say_table(["COMMIT", "TIME (UTC)", "TRANSITION"], rows)
    say_next(f"rolemux status {outcome.about.id}")


@click.command("log")
@task_argument()
@reports(_show, read_only=True)
def log_command(task_id: str) -> Outcome[Log]:
    """Show a task's transitions."""
    return log(Workspace.here(), task_id)
