"""`path`."""

import click

from rolemux.cli.options import task_argument
from rolemux.cli.output import reports
from rolemux.cli.working import working
from rolemux.commands.path import Folder, path
from rolemux.outcome import Outcome


def _show_path(outcome: Outcome[Folder]) -> None:
    click.echo(outcome.result.path)


@click.command("path")
@task_argument()
@reports(_show_path)
def path_command(task_id: str) -> Outcome[Folder]:
    """Print the folder that holds a task's files.

    To go there: cd "$(rolemux path ID)"
    """
    with working() as workspace:
        return path(workspace, task_id)
