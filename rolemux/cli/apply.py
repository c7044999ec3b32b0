"""`apply`."""

import click

from rolemux.cli.options import task_argument
from rolemux.cli.output import reports
from rolemux.cli.printing import say
from rolemux.cli.task_view import show_task
from rolemux.cli.working import working
from rolemux.commands.apply import Applied, apply
from rolemux.outcome import Outcome
from rolemux.text import counted


def _show_apply(outcome: Outcome[Applied]) -> None:
    written = outcome.result.written
    say(f"Applied to {counted(len(written), 'file')}." if written else "No file needed changing.")
    show_task(outcome)


@click.command("apply")
@task_argument()
@click.option("--worktree", is_flag=True, help="Into a worktree of its own, leaving this checkout alone.")
@reports(_show_apply)
def apply_command(task_id: str, worktree: bool) -> Outcome[Applied]:
    """Bring a task's change into this checkout.

    The task then lives here. Your own edits are never overwritten.
    """
    with working() as workspace:
        return apply(workspace, task_id, worktree=worktree)
