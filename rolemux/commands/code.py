"""`code review`: the checks, one review, and after a rejection one fix."""

import click

from rolemux.commands.driving import take_step
from rolemux.commands.terminal.options import detach_option, task_argument
from rolemux.commands.terminal.output import reports
from rolemux.commands.terminal.working import steerable
from rolemux.outcome import Outcome
from rolemux.tasks.standing import Standing
from rolemux.workspace.workspace import Workspace


def code_review(workspace: Workspace, task_id: str, *, detach: bool = False) -> Outcome[Standing]:
    return take_step(workspace, workspace.acting_task(task_id).id, "code review", detach=detach)


@click.group("code")
def code_command() -> None:
    """Have a task's code reviewed."""


@code_command.command("review")
@task_argument()
@detach_option
@reports()
def review_command(task_id: str, detach: bool) -> Outcome[Standing]:
    """Run the checks, then review once; a rejection gets one fix."""
    with steerable() as workspace:
        return code_review(workspace, task_id, detach=detach)
