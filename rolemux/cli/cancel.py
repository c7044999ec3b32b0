"""`cancel`."""

import click

from rolemux.cli.options import (
    task_argument,
)
from rolemux.cli.output import reports
from rolemux.commands.cancel import cancel
from rolemux.outcome import Outcome
from rolemux.tasks.standing import Standing
from rolemux.workspace.workspace import Workspace


@click.command("cancel")
@task_argument()
@reports()
def cancel_command(task_id: str) -> Outcome[Standing]:
    """Stop a running operation. `retry` takes it up again."""
    return cancel(Workspace.here(), task_id)
