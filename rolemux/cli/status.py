"""`status`."""

import click

from rolemux.cli.options import task_argument
from rolemux.cli.output import reports
from rolemux.commands.status import status
from rolemux.outcome import Outcome
from rolemux.tasks.standing import Standing
from rolemux.workspace.workspace import Workspace


@click.command("status")
@task_argument()
@click.option("--full", is_flag=True, help="Add the task's text, settings, sessions, verdicts and gates.")
@reports(read_only=True)
def status_command(task_id: str, full: bool) -> Outcome[Standing]:
    """Show where a task stands and what comes next."""
    return status(Workspace.here(), task_id, full=full)
