"""`plan start`, `plan review` and `plan revise`."""

from rolemux.engine import starting
from rolemux.engine.driver import operate, take_step, taking
from rolemux.engine.task_files import with_files
from rolemux.outcome import Outcome
from rolemux.tasks import steps
from rolemux.tasks.standing import Standing
from rolemux.workspace.privacy import persons_text
from rolemux.workspace.workspace import Workspace


def plan_start(
    workspace: Workspace,
    text: str,
    task_id: str | None = None,
    *,
    worktree: bool | None = None,
    base: str | None = None,
    detach: bool = False,
) -> Outcome[Standing]:
    task = starting.start_task(workspace, text, scope=None, task_id=task_id, worktree=worktree, base=base)
    left_out = starting.edits_left_out(workspace, task)
    workspace = with_files(workspace, task.id)
    with taking(workspace, task.id) as task:
        outcome = operate(workspace, task, steps.for_first_draft(task), "plan start", detach=detach)
    return outcome.advising(*left_out, *starting.project_profiles(workspace.config, task))


def plan_review(workspace: Workspace, task_id: str, *, detach: bool = False) -> Outcome[Standing]:
    workspace = with_files(workspace, task_id)
    return take_step(workspace, task_id, "plan review", detach=detach)


def plan_revise(
    workspace: Workspace, task_id: str, feedback: str, *, detach: bool = False
) -> Outcome[Standing]:
    workspace = with_files(workspace, task_id)
    feedback = persons_text(workspace, feedback, "feedback")
    with taking(workspace, task_id) as task:
        if task.is_plan and (integration := workspace.family(task_id).integration):
            raise steps.refusal(integration, "plan revise", "every unit is done and integration has begun")
        ready = steps.for_revise(task, feedback)
        return operate(workspace, task, ready, "plan revise", detach=detach, subject=f"Revise: {feedback}")
