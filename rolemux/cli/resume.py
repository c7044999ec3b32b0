"""`resume`."""

import click

from rolemux.cli.options import detach_option, task_argument
from rolemux.cli.output import reports
from rolemux.cli.working import going_on
from rolemux.commands.run import resume
from rolemux.outcome import Outcome
from rolemux.tasks.standing import Standing


@click.command("resume")
@task_argument()
@detach_option
@reports()
def resume_command(task_id: str, detach: bool) -> Outcome[Standing]:
    """Carry on with a task, after anything stopped it.

    What had failed is tried once more. It stops where `run` does.
    """
    return going_on(lambda workspace: resume(workspace, task_id, detach=detach), detach=detach)
