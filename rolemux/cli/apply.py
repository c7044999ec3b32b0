"""`apply`."""

import click

from rolemux.cli.options import task_argument
from rolemux.cli.output import reports
from rolemux.cli.printing import say
from rolemux.cli.task_view import show_task
from rolemux.commands.apply import Applied, apply
from rolemux.outcome import Outcome
from rolemux.text import counted
from rolemux.workspace.workspace import Workspace


def _show_apply(outcome: Outcome[Applied]) -> None:
    written = outcome.result.written
    say(f"Applied to {counted(len(written), 'file')}." if written else "No file needed changing.")
    show_task(outcome)


@click.command("apply")
@task_argument()
@reports(_show_apply)
def apply_command(task_id: str) -> Outcome[Applied]:
    """Bring a pulled or undone change into this working tree.

    The task then lives here. Your own edits are never overwritten.
    """
    return apply(Workspace.here(), task_id)
