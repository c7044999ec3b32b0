"""`pick`."""

import click

from rolemux.commands.race import pick
from rolemux.commands.terminal.options import confirmation, confirmed_option, detach_option, task_argument
from rolemux.commands.terminal.output import reports
from rolemux.commands.terminal.working import working
from rolemux.outcome import Outcome
from rolemux.tasks.standing import Standing


@click.command("pick")
@task_argument(before_another=True)
@click.argument("label")
@confirmed_option
@detach_option
@reports()
def pick_command(task_id: str, label: str, human_confirmed: bool, detach: bool) -> Outcome[Standing]:
    """Overrule a race's judge, and have that candidate reviewed."""
    with working() as workspace:
        return pick(workspace, task_id, label, confirmation(human_confirmed), detach=detach)
