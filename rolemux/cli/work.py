"""`work`."""

import click

from rolemux.cli.options import detach_option, task_argument, text_option
from rolemux.cli.output import reports
from rolemux.cli.working import working
from rolemux.commands import work
from rolemux.outcome import Outcome
from rolemux.tasks.standing import Standing


@click.group("work")
def work_command() -> None:
    """Start a plan's units, integrate them, or adopt work done by hand."""


@work_command.command("start")
@task_argument(before_another=True)
@click.argument("unit")
@reports()
def work_start(task_id: str, unit: str) -> Outcome[Standing]:
    """Make a ready unit a task of its own, ID--UNIT. No model is called."""
    with working() as workspace:
        return work.work_start(workspace, task_id, unit)


@work_command.command("integrate")
@task_argument()
@detach_option
@reports()
def work_integrate(task_id: str, detach: bool) -> Outcome[Standing]:
    """Check and review all units as one change."""
    with working() as workspace:
        return work.work_integrate(workspace, task_id, detach=detach)


@work_command.command("adopt")
@task_argument()
@text_option("note", "What was done by hand, for the reviewer.")
@reports()
def work_adopt(task_id: str, note: str) -> Outcome[Standing]:
    """Take the files as they are, finished by hand, on to review."""
    with working() as workspace:
        return work.adopt(workspace, task_id, note)
