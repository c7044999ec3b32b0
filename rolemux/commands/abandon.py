"""`abandon`: ends a task for good."""

from rolemux.engine.finishing import finish_pull_requests
from rolemux.engine.recovery import recovered
from rolemux.outcome import Outcome
from rolemux.tasks import amendments
from rolemux.tasks.standing import Standing
from rolemux.tasks.steps import refusal
from rolemux.tasks.task import FINAL, Task
from rolemux.workspace.standing import reported
from rolemux.workspace.workspace import Workspace


def abandon(workspace: Workspace, task_id: str) -> Outcome[Standing]:
    """Keeps the record and the files. A plan ends together with its units and its integration."""
    family = workspace.family(task_id)
    task = family.member(task_id)
    ending = workspace.with_its_children(family.root.id if task.kind == "integration" else task_id)
    with workspace.claiming(ending):
        task = workspace.acting_task(task_id)
        if task.phase in ("completed", "approved"):
            raise refusal(task, "abandon", "it is already approved")
        for each in reversed(ending):
            workspace.record(each.id, "Abandon", lambda task: _abandoned(workspace, task))
        left_open = finish_pull_requests(workspace, task_id)
        return reported(workspace, task_id).advising(*left_open)


def _abandoned(workspace: Workspace, task: Task) -> Task:
    return task if task.phase in FINAL else amendments.abandoned(recovered(workspace, task))
