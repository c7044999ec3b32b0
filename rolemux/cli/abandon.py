"""`abandon`."""

import click

from rolemux.cli.options import (
    task_argument,
)
from rolemux.cli.output import reports
from rolemux.commands.abandon import abandon
from rolemux.outcome import Outcome
from rolemux.tasks.standing import Standing
from rolemux.workspace.workspace import Workspace


@click.command("abandon")
@task_argument()
@reports()
def abandon_command(task_id: str) -> Outcome[Standing]:
    """End a task. Its record and its files stay."""
    return abandon(Workspace.here(), task_id)
