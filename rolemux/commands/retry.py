"""`retry`: finishes the operation that failed or was interrupted, or has edited files reviewed again."""

import click
from msgspec.structs import replace

from rolemux.commands.terminal.options import (
    detach_option,
    task_argument,
    text_option,
)
from rolemux.commands.terminal.output import reports
from rolemux.commands.terminal.working import working
from rolemux.engine.driver import operate, taking
from rolemux.engine.task_files import with_files
from rolemux.gitstore.local_record import lives_here, worktree_owner
from rolemux.outcome import Outcome
from rolemux.proof.proofs import approval_record
from rolemux.tasks import gates, steps
from rolemux.tasks.standing import Standing
from rolemux.tasks.task import Task
from rolemux.tree.approved_patch import noted_commit
from rolemux.tree.files import is_edited, is_edited_for_a_step
from rolemux.tree.missing import is_all_missing
from rolemux.tree.worktrees import unrecorded_work
from rolemux.workspace.privacy import persons_text
from rolemux.workspace.usage_limits import forget_limit
from rolemux.workspace.workspace import Workspace


def retry(
    workspace: Workspace,
    task_id: str,
    *,
    fresh_session: bool = False,
    feedback: str | None = None,
    detach: bool = False,
) -> Outcome[Standing]:
    workspace = with_files(workspace, task_id)
    if feedback is not None:
        feedback = persons_text(workspace, feedback, "feedback")
    with taking(workspace, workspace.acting_task(task_id).id) as task:
        task = reopened_if_edited(workspace, task)
        if task.halt and task.halt.role and task.has_profile(task.halt.role):
            forget_limit(workspace, task.profile(task.halt.role).provider)  # The person may know better.
        edited = is_edited_for_a_step(workspace, task)
        ready = steps.for_retry(task, edited, fresh_session=fresh_session, feedback=feedback)
        subject = "Retry in a fresh session" if fresh_session else "Retry"
        return operate(workspace, task, ready, task.command or "retry", detach=detach, subject=subject)


def reopened_if_edited(workspace: Workspace, task: Task) -> Task:
    if not (lives_here(workspace.repo, task) and _is_edited_since_its_approval(workspace, task)):
        return task
    with workspace.claim(task.id):
        return _reopen(workspace, task)


def _is_edited_since_its_approval(workspace: Workspace, task: Task) -> bool:
    """As by a hook that reformats the files and refuses the commit."""
    # After a clean rebase the files differ from the approved patch by what the new base brought.
    owner = worktree_owner(workspace.repo, task) if task.phase == "completed" else None
    if owner and not any(map(workspace.scope(task).covers, unrecorded_work(workspace, owner))):
        return False
    if task.phase != "completed" or not is_edited(workspace, task) or is_all_missing(workspace, task):
        return False
    approval = approval_record(workspace, workspace.family(task.id), task)
    return noted_commit(workspace.repo, approval, workspace.repo.commit_id("HEAD")) is None


def _reopen(workspace: Workspace, task: Task) -> Task:
    # The plan first: `working` beside a completed integration reads as completed, should a kill come between.
    root = workspace.family(task.id).root
    if root.is_plan:
        workspace.record(root.id, "Reopen the plan", lambda plan: replace(plan, phase="working"))
    return workspace.record_over(task, gates.reopened(task), "Reopen: files changed after the approval")


@click.command("retry")
@task_argument()
@click.option("--fresh-session", is_flag=True, help="Start a new session, briefed from the stored task.")
@text_option("feedback", "Guidance for the role.", required=False)
@detach_option
@reports()
def retry_command(task_id: str, fresh_session: bool, feedback: str | None, detach: bool) -> Outcome[Standing]:
    """Finish the operation that failed or was interrupted."""
    with working() as workspace:
        return retry(workspace, task_id, fresh_session=fresh_session, feedback=feedback, detach=detach)
