"""What a person changes by hand and takes to a gate, with no reviewer in between."""

from collections.abc import Iterable

from msgspec.structs import replace

from rolemux.tasks.authoring import planned, review_due
from rolemux.tasks.digests import digest, unit_terms
from rolemux.tasks.gates import gate_opened, gate_voided, with_a_round_left
from rolemux.tasks.plan import Plan
from rolemux.tasks.steps import refusal
from rolemux.tasks.task import FINAL, Halt, PlanKind, Task, with_checks, with_review, with_story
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


def for_own_edits(task: Task) -> Task:
    """The task, prepared for `approve --with-edits`.

    The reviewer must have passed the change once, and nobody may have asked for anything since.
    """
    gate = task.gates[-1] if task.gates else None
    if gate is None or gate.kind != "code":
        raise refusal(task, "approve --with-edits", "it is not at a code gate")
    is_settled = gate.state != "request_changes" and not any(
        finding.blocks for finding in task.review.findings
    )
    if not is_settled or task.phase not in ("code_approval", "code_review") or task.notes:
        raise refusal(task, "approve --with-edits")
    return with_review(gate_voided(task), pending={})


def edits_checked(task: Task, paths: Iterable[str], now: str) -> Task:
    """The task once its checks have run on a person's edits. `paths` differ from what the reviewer passed."""
    for run in task.checks.runs:
        if not run.passed:
            message = f"With your edits `{one_line(run.command)}` fails, so nothing was approved."
            return halted(with_checks(review_due(task), failures=0), Halt("failed", "CHECK_FAILED", message))
    if task.notes:
        return halted(task, Halt("review_needed", "REVIEW_NEEDED", "A note waits for a model to hear it."))
    return gate_opened(with_review(task, person_only=tuple(sorted(paths))), now)
