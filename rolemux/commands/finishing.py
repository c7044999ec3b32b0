"""What follows a task's last decision, and what takes that back."""

from msgspec.structs import replace

from rolemux.outcome import Advisory
from rolemux.tasks.family import Family
from rolemux.tasks.ids import root_id
from rolemux.tasks.publishing import closing_is_due
from rolemux.tasks.task import IntegrationKind
from rolemux.workspace.workspace import Workspace


def complete_the_plan(workspace: Workspace, task_id: str) -> None:
    task = workspace.tasks.load(task_id)
    if (
        isinstance(task.kind, IntegrationKind)
        and task.phase == "completed"
        and workspace.tasks.tip(root_id(task_id))
    ):
        workspace.record(root_id(task_id), "Complete the plan", lambda plan: replace(plan, phase="completed"))


def reopen_the_plan(workspace: Workspace, family: Family) -> None:
    """Sets a plan to work again. Call it before its integration is reopened.

    `working` beside a completed integration reads as completed, should a kill come between.
    """
    if family.root.is_plan:
        workspace.record(family.root.id, "Reopen the plan", lambda plan: replace(plan, phase="working"))


def finish_pull_requests(workspace: Workspace, task_id: str) -> list[Advisory]:
    """Closes the pull request of each decided task of the family, and says what could not be closed."""
    due = [task for task in workspace.family(task_id).members if closing_is_due(task)]
    if not due:
        return []
    # Most tasks have no pull request, and need not wait for GitHub's client to load.
    from rolemux.github.drafts import close_pull_requests

    return list(close_pull_requests(workspace, due))
