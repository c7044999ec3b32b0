"""Which command a task accepts in which state, and how it is prepared for that command's operation."""

from rolemux.errors import RoleMuxError
from rolemux.tasks.access import NOT_GRANTED
from rolemux.tasks.amendments import lacking
from rolemux.tasks.authoring import answered, review_due, rework_due, with_guidance
from rolemux.tasks.failed_checks import asks_about_a_check
from rolemux.tasks.gates import changes_requested, gate_voided
from rolemux.tasks.next_step import Step, next_step, status_of
from rolemux.tasks.repros import unproven
from rolemux.tasks.reviewing import CHANGES_REQUESTED, reviewers_to_ask
from rolemux.tasks.task import AUTHORING, FINAL, REVIEWING, Due, Guidance, Halt, Task
from rolemux.tasks.turns import closed, halted, without_halt, without_sessions
from rolemux.tasks.wording import command_line, hint_for


def refusal(task: Task, command: str, why: str = "") -> RoleMuxError:
    """The error for a command that the task's state does not allow. It names what to do instead."""
    step = next_step(task)
    if way_on := command_line(step) or hint_for(task, step):
        instead = f"Next: {way_on}"
    elif task.open_gate:
        instead = f"Next: rolemux approval show {task.id}"
    elif task.phase == "abandoned":
        instead = "Start a new task."
    else:
        instead = f"See `rolemux status {task.id}`."
    why = why or f"it is in phase {task.phase}, with status {status_of(task)}"
    return RoleMuxError("WRONG_PHASE", f"`{command}` does not apply to {task.id}: {why}. {instead}")


def needs_a_person_first(task: Task) -> bool:
    """A ceiling was reached, which repeating a command must not get around."""
    return task.halt is not None and task.halt.status in ("exhausted", "budget_exhausted")


def can_resume(task: Task) -> bool:
    """Whether `resume` retries what stopped the task, or leaves it to a person."""
    if task.halt is None or task.halt.status not in ("failed", "review_needed"):
        return False
    return task.halt.code not in ("SCOPE_VIOLATION", CHANGES_REQUESTED.code)


def depends_on_edits(task: Task) -> bool:
    """Whether a person's edits since the last snapshot decide what a step does. Finding out asks git."""
    is_fix_due = task.phase == "implementing" and task.due is not None and task.due.kind != "start"
    is_stalled = task.halt is not None and task.halt.status == "no_progress"
    return is_fix_due or is_stalled or task.phase == "code_approval"


def for_step(task: Task, step: Step, edited: bool) -> Task:
    """The task, prepared for a step other than a retry."""
    if step == "implement":
        return for_implement(task)
    return for_review(task, step, edited)


def for_first_draft(task: Task) -> Task:
    if task.phase != "planning" or task.plan or task.question:
        raise refusal(task, "plan start")
    return task


def still_rejected(task: Task) -> Task:
    if task.phase != "implementing" or task.halt:
        return task
    return halted(task, CHANGES_REQUESTED)


def for_implement(task: Task) -> Task:
    stalled = task.halt is not None and task.halt.status == "no_progress"
    if task.phase != "implementing" or task.question or stalled:
        raise refusal(task, "implement")
    return task


def require_question(task: Task, *, of_plan: bool) -> None:
    if not task.question or task.is_plan != of_plan:
        raise refusal(task, "plan answer" if of_plan else "implement answer")


def for_answer(task: Task, answer: str, *, of_plan: bool) -> Task:
    require_question(task, of_plan=of_plan)
    # Or the role would take a mere "yes" for the grant.
    if withheld := ", ".join(lacking(task)):
        task = with_guidance(task, Guidance("note", f"{NOT_GRANTED}{withheld}."))
    return answered(task, answer)


def for_review(task: Task, command: str, edited: bool) -> Task:
    """Reviews what is there. If a fix is due and nobody has touched the files, the fix comes first."""
    if asks_about_a_check(task) and command != "plan review":
        return review_due(closed(task))
    if task.is_plan != (command == "plan review") or task.question:
        raise refusal(task, command)
    if task.phase in REVIEWING:
        return task
    if task.phase == "code_approval" and edited:
        return gate_voided(task)
    if task.phase not in AUTHORING or task.due is None or task.due.kind == "start":
        raise refusal(task, command)
    if task.halt and task.halt.status == "no_progress":
        return _after_no_progress(task, command, edited)
    if not task.is_plan and edited:
        return review_due(task)
    if task.due.kind == "check" and not task.may_fix:
        return review_due(task)
    if not task.may_fix:
        raise refusal(task, command, "nothing has changed since the last review")
    return task


def for_revise(task: Task, feedback: str) -> Task:
    if not task.is_plan or task.plan is None or task.phase in FINAL or task.question:
        raise refusal(task, "plan revise")
    return changes_requested(gate_voided(task), feedback)


def for_retry(task: Task, edited: bool, *, fresh_session: bool = False, feedback: str | None = None) -> Task:
    if asks_about_a_check(task):
        task = answered(task, feedback) if feedback else review_due(closed(task))
        return without_sessions(task, task.author) if fresh_session else task
    if task.phase == "code_approval" and edited:
        task = gate_voided(task)
    is_unstarted = task.phase == "implementing" and task.due == Due("start")
    is_due = task.phase in AUTHORING and not is_unstarted
    if task.phase not in (*AUTHORING, *REVIEWING) or task.question or not (task.is_unfinished or is_due):
        raise refusal(task, "retry", "there is nothing to retry")
    halt = task.halt
    if halt and halt.code == CHANGES_REQUESTED.code:
        raise refusal(task, "retry", "its review ended normally")
    if halt and halt.code == "SCOPE_VIOLATION" and halt.role == "implementer":
        outside = ", ".join(halt.paths)
        task = with_guidance(
            task, Guidance("note", f"These paths are outside the scope and not to be changed: {outside}")
        )
    if feedback:
        task = with_guidance(task, Guidance("feedback", feedback))
    elif halt and halt.status == "no_progress" and not fresh_session:
        task = _after_no_progress(task, "retry", edited)
    if feedback and task.phase == "plan_review":
        task = rework_due(task, "feedback")
    if fresh_session:
        task = without_sessions(task, *_roles_to_start_afresh(task, halt))
    return task


def _roles_to_start_afresh(task: Task, halt: Halt | None) -> list[str]:
    """The role that halted, if its turn is due, or else every role whose turn is."""
    due: list[str]
    if task.phase in AUTHORING:
        due = [task.author]
    else:
        due = reviewers_to_ask(task) + [role for role in task.reviewers if unproven(task, role)]
    if halt and halt.role in due:
        return [halt.role]
    return due


def _after_no_progress(task: Task, command: str, edited: bool) -> Task:
    # A plan may be right as it stands, and a failed check may have been mended by installing something.
    if task.is_plan or (task.due and task.due.kind == "check") or edited:
        return review_due(task)
    since = "since the last review" if task.review.rounds else "in its scope"
    raise refusal(task, command, f"nothing has changed {since}")


def for_adopt(task: Task) -> Task:
    stuck_in_review = task.phase == "code_review" and task.is_unfinished
    exhausted = task.halt is not None and task.halt.status == "exhausted"
    if exhausted or task.is_racing or not (task.phase == "implementing" or stuck_in_review):
        raise refusal(task, "work adopt")
    return without_halt(task)
