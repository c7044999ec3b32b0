"""What a person changes by hand and takes to a gate, with no reviewer in between."""

from collections.abc import Iterable

from msgspec.structs import replace

from rolemux.errors import RoleMuxError
from rolemux.tasks.authoring import planned, review_due
from rolemux.tasks.digests import digest, unit_terms
from rolemux.tasks.gates import gate_opened, gate_voided, reopened, with_a_round_left
from rolemux.tasks.ids import root_id
from rolemux.tasks.plan import Plan
from rolemux.tasks.steps import refusal
from rolemux.tasks.task import (
    AUTHORING,
    FINAL,
    REVIEWING,
    Halt,
    PlanKind,
    Task,
    with_checks,
    with_review,
    with_story,
)
from rolemux.tasks.turns import halted, with_session
from rolemux.text import one_line


def require_editable_plan(task: Task) -> Plan:
    if not task.is_plan or task.plan is None:
        raise refusal(task, "plan edit", "it has no plan")
    if task.phase in FINAL or task.question:
        raise refusal(task, "plan edit")
    return task.plan


def plan_edited(task: Task, plan: Plan, now: str) -> Task:
    """Opens a new gate, unless a reviewer or a model has yet to hear something: only they can settle that."""
    assert isinstance(task.kind, PlanKind)
    reviewed = task.kind.reviewed_units
    unreviewed = (unit.id for unit in plan.units if reviewed.get(unit.id) != digest(unit_terms(unit)))
    dropped = reviewed.keys() - {unit.id for unit in plan.units}
    edited = planned(replace(with_a_round_left(gate_voided(task)), due=None), plan)
    edited = with_story(edited, written_by="")
    edited = with_review(edited, pending={}, person_only=(*unreviewed, *sorted(dropped)))
    # The planner must be shown the plan again, or its next draft would undo the edit.
    edited = with_session(replace(edited, agents=task.agents), "planner", briefed=False)
    is_unheard = task.notes or (task.due and task.due.kind == "feedback")
    if is_unheard or any(finding.blocks for finding in task.review.findings):
        return edited
    return gate_opened(edited, now)


def may_take_own_edits(task: Task) -> bool:
    """Whether the reviewer has passed the change once, and nobody has asked for anything since."""
    gate = task.gates[-1] if task.gates else None
    if gate is None or gate.kind != "code" or gate.state == "request_changes" or task.notes:
        return False
    if any(finding.blocks for finding in task.review.findings):
        return False
    return task.phase in ("code_approval", "code_review", "completed")


def for_own_edits(task: Task) -> Task:
    """The task, prepared for `approve --with-edits` or `--drop`."""
    if not may_take_own_edits(task):
        raise nothing_to_approve(task, "it is not at a code gate")
    return with_review(reopened(task) if task.phase == "completed" else gate_voided(task), pending={})


def nothing_to_approve(task: Task, why: str) -> RoleMuxError:
    """The refusal of `approve`, with the everyday command that leads on."""
    name = root_id(task.id)
    if task.question:
        way_on = f"Answer its question first: rolemux tell {name} TEXT"
    elif task.phase in (*AUTHORING, *REVIEWING) and not task.is_running:
        way_on = f"To have it reviewed, with any edits of yours, run `rolemux resume {name}`."
    else:
        way_on = f"See `rolemux status {name}`."
    return RoleMuxError("WRONG_PHASE", f"`approve` does not apply to {name}: {why}. {way_on}")


def edits_checked(task: Task, paths: Iterable[str], now: str) -> Task:
    """The task once its checks have run on a person's edits. `paths` differ from what the reviewer passed."""
    for run in task.checks.runs:
        if not run.passed:
            message = f"With your edits `{one_line(run.command)}` fails, so nothing was approved."
            return halted(with_checks(review_due(task), failures=0), Halt("failed", "CHECK_FAILED", message))
    if task.notes:
        return halted(task, Halt("review_needed", "REVIEW_NEEDED", "A note waits for a model to hear it."))
    return gate_opened(with_review(task, person_only=tuple(sorted(paths))), now)
