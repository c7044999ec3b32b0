"""`code`."""

import click

from rolemux.cli.options import detach_option, task_argument
from rolemux.cli.output import reports
from rolemux.cli.working import working
from rolemux.commands.code import code_review
from rolemux.outcome import Outcome
from rolemux.tasks.standing import Standing


@click.group("code")
def code_command() -> None:
    """Have a task's code reviewed."""


@code_command.command("review")
@task_argument()
@detach_option
@reports()
def review_command(task_id: str, detach: bool) -> Outcome[Standing]:
    """Run the checks, then review once; a rejection gets one fix."""
    with working() as workspace:
        return code_review(workspace, task_id, detach=detach)
