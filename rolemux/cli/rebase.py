"""`rebase`."""

import click

from rolemux.cli.options import detach_option, task_argument
from rolemux.cli.output import reports
from rolemux.cli.working import working
from rolemux.commands.rebase import rebase
from rolemux.outcome import Outcome
from rolemux.tasks.standing import Standing


@click.command("rebase")
@task_argument()
@click.option("--onto", metavar="REV", help="The new base; by default your checkout's HEAD.")
@detach_option
@reports()
def rebase_command(task_id: str, onto: str | None, detach: bool) -> Outcome[Standing]:
    """Move a task that has a worktree onto a new base.

    If that is clean and the checks pass, its approval stands. Otherwise the implementer mends it,
    and a review and a new gate follow.
    """
    with working() as workspace:
        return rebase(workspace, task_id, onto, detach=detach)
