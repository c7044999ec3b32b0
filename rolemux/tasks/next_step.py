"""Decides a task's status and its next step. tasks/wording.py and the faces put that step into words."""

from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from rolemux.tasks.family import Family, as_it_stands, focus, is_in_flight
from rolemux.tasks.ids import root_id
from rolemux.tasks.task import FINAL, Halt, IntegrationKind, Task

_WORTH_RETRYING = ("RATE_LIMITED", "PROVIDER_UNAVAILABLE", "BAD_REPLY", "INTERRUPTED", "REVIEW_NEEDED")

Step = Literal["implement", "code review", "plan review", "work integrate", "retry"]
"""An operation that needs no person, by the name of its command."""

Command = Literal[Step, "work start", "resume", "wait", "status", "apply"]
"""A command that a program may run without asking anybody."""

NextAction = Literal[
    "implement",
    "code_review",
    "plan_review",
    "work_integrate",
    "retry",
    "advance",
    "wait",
    "plan_answer",
    "implement_answer",
    "approval_respond",
    "budget_extend",
    "inspect",
    "stop",
]

_ACTION_OF_STEP: dict[Step, NextAction] = {
    "implement": "implement",
    "code review": "code_review",
    "plan review": "plan_review",
    "work integrate": "work_integrate",
    "retry": "retry",
}


class NextStep(Struct, frozen=True):
    """What comes next for a task. Without a `command`, the move is a person's, or there is none."""

    action: NextAction
    command: Command | None = None
    task_id: str = ""
    """The task that `command` names."""
    step: Step | None = None
    """The operation that `run` takes by itself."""
    unit: str = ""
    """The unit for `work start`, or the abandoned one that holds its plan up."""
    fresh_session: bool = False
    """For `retry`."""
    in_a_worktree: bool = False
    """For `apply`."""
    is_queued: bool = False
    """The task has only been recorded, for `resume --all`."""


def status_and_next_step(family: Family, task: Task) -> tuple[str, NextStep]:
    """The status and the next step of a family's member, given what the other members are doing."""
    status, step = _in_its_family(family, task)
    if task.driven and step.command and (step.step or step.action == "advance"):
        # `run` took the last step, so whoever follows it wants all the steps, and not just one.
        step = replace(step, command="resume", task_id=family.root.id)
    return status, step


def _in_its_family(family: Family, task: Task) -> tuple[str, NextStep]:
    if task.id in family.running:
        return "in_flight", NextStep("wait", "wait", task.id)
    if is_in_flight(family, task):
        return "in_flight", NextStep("wait")
    if task.phase == "working":
        return _for_an_approved_plan(family)
    if task.phase == "approved":
        return "approved", _after_a_unit(family)
    return status_of(task), next_step(task)


def _for_an_approved_plan(family: Family) -> tuple[str, NextStep]:
    plan_id = family.root.id
    unfinished = [unit for unit in family.started_units if unit.phase != "approved"]
    for unit in unfinished:
        if unit.phase not in FINAL and not is_in_flight(family, unit):
            return "approved", replace(next_step(unit), action="advance")
    if ready := family.ready_units():
        return "approved", NextStep("advance", "work start", plan_id, unit=ready[0].id)
    if any(is_in_flight(family, unit) for unit in unfinished):
        return "in_flight", NextStep("wait", "wait", plan_id)
    if unfinished:
        return "failed", NextStep("inspect", unit=unfinished[0].id)
    return "approved", NextStep("advance", "work integrate", plan_id)


def _after_a_unit(family: Family) -> NextStep:
    """An approved unit points to whatever its plan needs next."""
    ahead = as_it_stands(family, focus(family, family.root))
    if ahead.phase in FINAL:
        return NextStep("stop")
    _, step = _in_its_family(family, ahead)
    if step.command is None:
        return NextStep("advance", "status", family.root.id)
    return replace(step, action="advance")


def status_of(task: Task) -> str:
    if task.halt:
        return task.halt.status
    if task.question:
        return "needs_input"
    match task.phase:
        case "planning" | "implementing":
            return "ready"
        case "plan_review":
            return "revised" if task.story.reworked else "planned"
        case "code_review":
            return "fixed" if task.story.reworked else "implemented"
        case "plan_approval" | "code_approval":
            return "approval_required"
        case "abandoned" | "raced":
            return task.phase
    return "approved"


def next_step(task: Task) -> NextStep:
    """The next step of one task by itself, while no operation runs."""
    if task.halt:
        return _after_a_halt(task, task.halt)
    if task.question:
        return NextStep("plan_answer" if task.is_plan else "implement_answer")
    if task.open_gate:
        return NextStep("approval_respond")
    if task.phase in ("completed", "abandoned", "approved", "raced", "working"):
        return NextStep("stop")
    if task.is_plan and task.plan:
        return _taking("plan review", task.id)
    if task.is_plan:
        return _taking("retry", task.id)
    if isinstance(task.kind, IntegrationKind):
        return _taking("work integrate", root_id(task.id))
    if task.phase == "implementing":
        return _taking("implement", task.id)
    return _taking("code review", task.id)


def _taking(step: Step, task_id: str) -> NextStep:
    return NextStep(_ACTION_OF_STEP[step], step, task_id, step=step)


def _after_a_halt(task: Task, halt: Halt) -> NextStep:
    if halt.code in _WORTH_RETRYING:
        return NextStep("retry", "retry", task.id)
    session = task.agents.sessions.get(halt.role or "")
    is_full = halt.code == "TOO_LARGE" and session is not None and session.established
    if halt.code == "SESSION_LOST" or is_full:
        return NextStep("retry", "retry", task.id, fresh_session=True)
    if halt.limit:
        return NextStep("budget_extend")
    if halt.status == "exhausted":
        return NextStep("stop")
    return NextStep("inspect")
