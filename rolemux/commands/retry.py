"""`retry`: finishes the operation that failed or was interrupted, or has edited files reviewed again."""

import click

from rolemux.commands.driving import take_step
from rolemux.commands.finishing import reopen_the_plan
from rolemux.commands.terminal.options import (
    detach_option,
    task_argument,
    text_option,
)
from rolemux.commands.terminal.output import reports
from rolemux.commands.terminal.working import steerable
from rolemux.engine.driver import taking
from rolemux.outcome import Outcome
from rolemux.tasks import gates
from rolemux.tasks.standing import Standing
from rolemux.tasks.task import Task
from rolemux.tree.recorded import noted_commit
from rolemux.tree.view import view
from rolemux.workspace.privacy import persons_text
from rolemux.workspace.usage_limits import forget_limits
from rolemux.workspace.workspace import Workspace


def retry(
    workspace: Workspace,
    task_id: str,
    *,
    fresh_session: bool = False,
    feedback: str | None = None,
    detach: bool = False,
) -> Outcome[Standing]:
    if feedback is not None:
        feedback = persons_text(workspace, feedback, "feedback")
    with taking(workspace, workspace.acting_task(task_id).id) as task:
        task = reopened_if_edited(workspace, task)
        if task.halt and task.halt.role and task.has_profile(task.halt.role):
            forget_limits(workspace, task.profile(task.halt.role).provider)  # The person may know better.
        return take_step(
            workspace, task.id, "retry", detach=detach, fresh_session=fresh_session, feedback=feedback
        )


def reopened_if_edited(workspace: Workspace, task: Task) -> Task:
    """Sends a change back to review that was edited after its approval, and that no commit has."""
    if task.phase != "completed" or workspace.is_elsewhere(task):
        return task
    files = view(workspace, task)
    if not files.edited or files.is_all_missing:
        return task
    if noted_commit(workspace.repo, workspace.family(task.id), workspace.checkout.repo.commit_id("HEAD")):
        return task
    with workspace.claim(task.id):
        reopen_the_plan(workspace, workspace.family(task.id))
        return workspace.record_over(task, gates.reopened(task), "Reopen: files changed after the approval")


@click.command("retry")
@task_argument()
@click.option("--fresh-session", is_flag=True, help="Start a new session, briefed from the stored task.")
@text_option("feedback", "Guidance for the role.", required=False)
@detach_option
@reports()
def retry_command(task_id: str, fresh_session: bool, feedback: str | None, detach: bool) -> Outcome[Standing]:
    """Finish the operation that failed or was interrupted."""
    with steerable() as workspace:
        return retry(workspace, task_id, fresh_session=fresh_session, feedback=feedback, detach=detach)
