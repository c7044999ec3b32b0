"""The workflow's single steps. Each runs at most one operation and returns."""

from collections.abc import Sequence

from rolemux.config.trust import refuse_in_worker
from rolemux.outcome import Outcome
from rolemux.tasks import steps
from rolemux.tasks.control import focus
from rolemux.tasks.ids import root_id
from rolemux.tasks.task import Task
from rolemux.workflow import starting
from rolemux.workflow.driver import operate
from rolemux.workflow.files import is_edited
from rolemux.workflow.privacy import persons_text
from rolemux.workflow.results import result
from rolemux.workflow.workspace import Workspace


def acting_task(workspace: Workspace, task_id: str) -> Task:
    """An approved plan's id stands for its integration, or for the unit that is stuck."""
    family = workspace.family(task_id)
    return focus(family, family.member(task_id))


def quick_start(
    workspace: Workspace,
    text: str,
    scope: str,
    checks: Sequence[str] = (),
    generate: Sequence[str] = (),
    task_id: str | None = None,
) -> Outcome:
    task = starting.start_task(
        workspace, text, scope=scope, checks=checks, generate=generate, task_id=task_id
    )
    return result(workspace, task.id).advising(*starting.project_profiles(workspace.config, task))


def plan_start(
    workspace: Workspace, text: str, task_id: str | None = None, *, detach: bool = False
) -> Outcome:
    task = starting.start_task(workspace, text, scope=None, task_id=task_id)
    outcome = operate(
        workspace, task.id, "plan start", lambda task, _: steps.for_first_draft(task), detach=detach
    )
    return outcome.advising(*starting.project_profiles(workspace.config, task))


def answer(workspace: Workspace, task_id: str, text: str, *, of_plan: bool, detach: bool = False) -> Outcome:
    text = persons_text(workspace, text, "answer")
    return operate(
        workspace,
        task_id if of_plan else acting_task(workspace, task_id).id,
        "plan answer" if of_plan else "implement answer",
        lambda task, _: steps.for_answer(task, text, of_plan=of_plan),
        detach=detach,
        subject=f"Answer: {text}",
    )


def plan_revise(workspace: Workspace, task_id: str, feedback: str, *, detach: bool = False) -> Outcome:
    feedback = persons_text(workspace, feedback, "feedback")

    def prepare(task: Task, _: steps.Edited) -> Task:
        if task.is_plan and (integration := workspace.family(task_id).integration):
            raise steps.refusal(integration, "plan revise", "every unit is done and integration has begun")
        return steps.for_revise(task, feedback)

    return operate(workspace, task_id, "plan revise", prepare, detach=detach, subject=f"Revise: {feedback}")


def implement(workspace: Workspace, task_id: str, *, detach: bool = False) -> Outcome:
    task_id = acting_task(workspace, task_id).id
    return operate(workspace, task_id, "implement", lambda task, _: steps.for_implement(task), detach=detach)


def review_step(workspace: Workspace, task_id: str, command: str, *, detach: bool = False) -> Outcome:
    """`plan review`, `code review`, or the review of `work integrate`."""
    task_id = acting_task(workspace, task_id).id if command == "code review" else task_id
    return operate(
        workspace,
        task_id,
        command,
        lambda task, edited: steps.for_review(task, command, edited),
        detach=detach,
    )


def work_start(workspace: Workspace, plan_id: str, unit_id: str) -> Outcome:
    refuse_in_worker()
    return result(workspace, starting.start_unit(workspace, _plan_id(workspace, plan_id), unit_id).id)


def work_integrate(workspace: Workspace, plan_id: str, *, detach: bool = False) -> Outcome:
    refuse_in_worker()
    task = starting.start_integration(workspace, _plan_id(workspace, plan_id))
    if task.phase == "completed" or waits_at_its_gate(workspace, task):
        return result(workspace, task.id)
    return review_step(workspace, task.id, "work integrate", detach=detach)


def retry(
    workspace: Workspace,
    task_id: str,
    *,
    fresh_session: bool = False,
    feedback: str | None = None,
    detach: bool = False,
    subject: str = "Retry",
) -> Outcome:
    feedback = None if feedback is None else persons_text(workspace, feedback, "feedback")
    task = acting_task(workspace, task_id)
    return operate(
        workspace,
        task.id,
        task.command or "retry",
        lambda task, edited: steps.for_retry(task, edited, fresh_session=fresh_session, feedback=feedback),
        detach=detach,
        subject=f"{subject} in a fresh session" if fresh_session else subject,
    )


def waits_at_its_gate(workspace: Workspace, task: Task) -> bool:
    workspace.require_here(task)
    return task.open_gate is not None and not is_edited(workspace, task)


def _plan_id(workspace: Workspace, task_id: str) -> str:
    workspace.tasks.load(task_id)
    return root_id(task_id)
