"""`review`."""

import click

from rolemux.cli.first_run import set_up_if_new
from rolemux.cli.options import complete_task_id, detach_option
from rolemux.cli.output import reports
from rolemux.cli.working import working
from rolemux.commands.review import review
from rolemux.outcome import Outcome
from rolemux.tasks.standing import Standing
from rolemux.workspace.workspace import Workspace


@click.command("review")
@click.option("--base", metavar="REV", help="Review everything since this branch parted from REV.")
@click.option("--fix", is_flag=True, help="On a rejection, let the implementer make one fix.")
@click.option(
    "--id",
    "task_id",
    metavar="ID",
    shell_complete=complete_task_id,
    help="Name the task; with an earlier one, review what changed.",
)
@detach_option
@reports()
def review_command(base: str | None, fix: bool, task_id: str | None, detach: bool) -> Outcome[Standing]:
    """Have your own uncommitted changes reviewed.

    Exits 0 on approval, and 5 with the findings on a rejection.
    """
    set_up_if_new(Workspace.here().repo.root)
    with working() as workspace:
        return review(workspace, base, task_id, fix=fix, detach=detach)
