"""`retry`: finishes the operation that failed or was interrupted."""

from rolemux.engine.driver import operate, taking
from rolemux.outcome import Outcome
from rolemux.tasks import steps
from rolemux.tasks.standing import Standing
from rolemux.workspace.files import is_edited_for_a_step
from rolemux.workspace.privacy import persons_text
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
        edited = is_edited_for_a_step(workspace, task)
        ready = steps.for_retry(task, edited, fresh_session=fresh_session, feedback=feedback)
        subject = "Retry in a fresh session" if fresh_session else "Retry"
        return operate(workspace, task, ready, task.command or "retry", detach=detach, subject=subject)
