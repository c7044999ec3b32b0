"""`wait`."""

import click

from rolemux.cli.options import (
    task_argument,
)
from rolemux.cli.output import reports
from rolemux.commands.wait import wait
from rolemux.outcome import Outcome
from rolemux.tasks.standing import Standing
from rolemux.workspace.workspace import Workspace


@click.command("wait")
@task_argument()
@click.option("--timeout", type=click.FloatRange(min=0), metavar="S", help="Give up after S seconds: exit 6.")
@reports(read_only=True)
def wait_command(task_id: str, timeout: float | None) -> Outcome[Standing]:
    """Wait for a running operation, and end with its result."""
    return wait(Workspace.here(), task_id, timeout)
