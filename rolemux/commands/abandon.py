"""`abandon`: ends a task for good."""

import click

from rolemux.commands.finishing import finish_pull_requests
from rolemux.commands.terminal.options import (
    task_argument,
)
from rolemux.commands.terminal.output import reports
from rolemux.engine.open_tasks import OpenTasks
from rolemux.engine.recovery import recovered
from rolemux.engine.standing import reported
from rolemux.outcome import Outcome
from rolemux.tasks import amendments
from rolemux.tasks.standing import Standing
from rolemux.tasks.steps import refusal
from rolemux.tasks.task import IntegrationKind, Task
from rolemux.tree.removal import remove_worktree
from rolemux.workspace.workspace import Workspace


def abandon(workspace: Workspace, task_id: str) -> Outcome[Standing]:
    """Ends a task for good.

    The record keeps the change. A plan ends together with its units and its integration.
    """
    family = workspace.family(task_id)
    task = family.member(task_id)
    ending = workspace.with_its_children(
        family.root.id if isinstance(task.kind, IntegrationKind) else task_id
    )
    with workspace.claiming(ending):
        task = workspace.acting_task(task_id)
        # Nothing else would rid a person of an approved change that they do not want.
        is_dropped = task.phase == "completed" and family.root.id in OpenTasks(workspace).uncommitted
        if task.phase in ("completed", "approved") and not is_dropped:
            raise refusal(task, "abandon", "it is already approved")
        for each in reversed(ending):
            workspace.record(each.id, "Abandon", lambda task: _abandoned(workspace, task))
        said = remove_worktree(workspace, ending[0].id)
        left_open = finish_pull_requests(workspace, task_id)
        return reported(workspace, task_id).advising(*left_open, *said)


def _abandoned(workspace: Workspace, task: Task) -> Task:
    if task.phase in ("approved", "abandoned"):
        return task
    return amendments.abandoned(recovered(workspace, task))


@click.command("abandon")
@task_argument(or_finished=True)
@reports()
def abandon_command(task_id: str) -> Outcome[Standing]:
    """End a task. Its record and its files stay."""
    return abandon(Workspace.here(), task_id)
