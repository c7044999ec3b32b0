"""`work start`, `work integrate` and `work adopt`."""

import click

from rolemux.commands.driving import take_step
from rolemux.commands.terminal.options import detach_option, task_argument, text_option
from rolemux.commands.terminal.output import reports
from rolemux.commands.terminal.working import steerable, working
from rolemux.engine import starting
from rolemux.engine.recovery import claimed
from rolemux.engine.standing import standing
from rolemux.outcome import Outcome
from rolemux.tasks import amendments
from rolemux.tasks.ids import root_id
from rolemux.tasks.seen_files import with_seen_files
from rolemux.tasks.standing import Standing
from rolemux.tasks.steps import for_adopt
from rolemux.tasks.task import Task
from rolemux.tree.view import waits_at_its_gate
from rolemux.tree.watch import adopt_files
from rolemux.workspace.privacy import persons_text
from rolemux.workspace.workspace import Workspace


def work_start(workspace: Workspace, plan_id: str, unit_id: str) -> Outcome[Standing]:
    return standing(workspace, starting.start_unit(workspace, _plan_id(workspace, plan_id), unit_id).id)


def work_integrate(workspace: Workspace, plan_id: str, *, detach: bool = False) -> Outcome[Standing]:
    task = starting.start_integration(workspace, _plan_id(workspace, plan_id))
    if task.phase == "completed" or waits_at_its_gate(workspace, task):
        return standing(workspace, task.id)
    return take_step(workspace, task.id, "work integrate", detach=detach)


def _plan_id(workspace: Workspace, task_id: str) -> str:
    workspace.tasks.load(task_id)
    return root_id(task_id)


def adopt(workspace: Workspace, task_id: str, note: str) -> Outcome[Standing]:
    note = persons_text(workspace, note, "note")
    with claimed(workspace, workspace.acting_task(task_id).id) as task:
        for_adopt(task)
        seen = adopt_files(workspace, task)

        def adopted(task: Task) -> Task:
            return amendments.adopted(with_seen_files(for_adopt(task), seen), note)

        workspace.record(task.id, f"Adopt the files: {note}", adopted)
        return standing(workspace, task.id)


@click.group("work")
def work_command() -> None:
    """Start a plan's units, integrate them, or adopt work done by hand."""


@work_command.command("start")
@task_argument(before_another=True)
@click.argument("unit")
@reports()
def work_start_command(task_id: str, unit: str) -> Outcome[Standing]:
    """Make a ready unit a task of its own, ID--UNIT. No model is called."""
    with working() as workspace:
        return work_start(workspace, task_id, unit)


@work_command.command("integrate")
@task_argument()
@detach_option
@reports()
def work_integrate_command(task_id: str, detach: bool) -> Outcome[Standing]:
    """Check and review all units as one change."""
    with steerable() as workspace:
        return work_integrate(workspace, task_id, detach=detach)


@work_command.command("adopt")
@task_argument()
@text_option("note", "What was done by hand, for the reviewer.")
@reports()
def work_adopt(task_id: str, note: str) -> Outcome[Standing]:
    """Take the files as they are, finished by hand, on to review."""
    with working() as workspace:
        return adopt(workspace, task_id, note)
