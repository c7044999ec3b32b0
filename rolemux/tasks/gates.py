"""The two human gates. Each is bound to the exact plan or change that it shows."""

import re
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from rolemux.errors import RoleMuxError
from rolemux.tasks.authoring import rework_due, with_guidance
from rolemux.tasks.digests import digest
from rolemux.tasks.task import (
    PERSON,
    AtGate,
    DecidedVia,
    Decision,
    Finding,
    Gate,
    Guidance,
    Halt,
    Task,
    with_review,
)
from rolemux.tasks.turns import closed, without_halt

_POINTED = re.compile(r"([^\n]{1,4096}?):([0-9]{1,9}):\s+(.+)", re.DOTALL)
FILES_CHANGED = Halt(
    "review_needed",
    "REVIEW_NEEDED",
    "Scoped files changed after the review, so its approval no longer holds.",
)


class Response(Struct, frozen=True):
    """What a person said at a gate."""

    decision: Decision
    feedback: str
    by: str
    via: DecidedVia | None = None


def gate_opened(task: Task, now: str) -> Task:
    kind: Literal["plan", "code"] = "plan" if task.is_plan else "code"
    gate_id = f"{kind}-{len(task.gates) + 1}-{digest([task.id, task.subject])[:8]}"
    gate = Gate(gate_id, kind, task.subject, now, "open")
    phase = "plan_approval" if task.is_plan else "code_approval"
    return replace(task, phase=phase, state=AtGate(), gates=(*task.gates, gate))


def gate_voided(task: Task, halt: Halt = FILES_CHANGED) -> Task:
    """Sends the task back to review, if a gate is open."""
    if not task.open_gate:
        return task
    task = with_a_round_left(_with_gate(task, state="void"))
    return replace(task, phase=task.review_phase, state=halt)


def reopened(task: Task, halt: Halt = FILES_CHANGED) -> Task:
    """Sends a change that was approved, and is not committed, back to review. Its approval stays history."""
    return replace(with_a_round_left(task), phase="code_review", state=halt)


def is_repeat(task: Task, gate_id: str, decision: Decision, feedback: str) -> bool:
    """Whether this decision was already recorded. Refuses an unknown, old or conflicting gate."""
    latest = task.gates[-1] if task.gates else None
    advice = f"Run `rolemux approval show {task.id}` to see where the task stands."
    if latest is None or latest.id != gate_id:
        known = any(gate.id == gate_id for gate in task.gates)
        what = "has been replaced by a newer gate" if known else f"is not a gate of {task.id}"
        raise RoleMuxError("STALE_GATE", f"{gate_id[:80]!r} {what}. {advice}")
    if latest.state == "open":
        return decision == "discuss" and (not feedback or feedback in latest.discussion)
    if latest.state == decision and (decision == "approve" or feedback == latest.feedback):
        return True
    why = "no longer holds" if latest.state == "void" else f"was already decided: {latest.state}"
    raise RoleMuxError("STALE_GATE", f"Gate {gate_id} {why}. {advice}")


def decided(task: Task, gate_id: str, response: Response, now: str, *, edited: bool) -> Task:
    """The one guard of every decision. `edited` says that the files are not those that the gate shows."""
    if is_repeat(task, gate_id, response.decision, response.feedback):
        return task
    if response.decision == "discuss":
        return _with_gate(task, discussion=(*task.gates[-1].discussion, response.feedback))
    if response.decision == "approve" and edited:
        return gate_voided(task)
    task = _with_gate(
        task,
        state=response.decision,
        feedback=response.feedback,
        decided_by=response.by,
        decided_at=now,
        decided_via=response.via,
    )
    if response.decision != "approve":
        return changes_requested(closed(task), response.feedback)
    if not task.is_plan:
        return replace(closed(task), phase="completed")
    if response.feedback:
        task = with_guidance(task, Guidance("feedback", response.feedback))
    return replace(closed(task), phase="working")


def changes_requested(task: Task, feedback: str) -> Task:
    task = without_halt(with_a_round_left(task))
    if task.is_plan:
        return rework_due(with_guidance(task, Guidance("feedback", feedback)), "feedback")
    finding = Finding("major", feedback, id=f"F{len(task.review.findings) + 1}", reviewer=PERSON)
    pointed = _POINTED.fullmatch(feedback)
    if pointed and pointed[1] in task.work.changed_files:
        finding = replace(finding, path=pointed[1], line=int(pointed[2]), message=pointed[3])
    return rework_due(with_review(task, findings=(*task.review.findings, finding)), "findings")


def with_a_round_left(task: Task) -> Task:
    if task.has_rounds_left:
        return task
    return replace(task, settings=replace(task.settings, review_max_rounds=task.review.rounds + 1))


def _with_gate(task: Task, **changes: Any) -> Task:
    return replace(task, gates=(*task.gates[:-1], replace(task.gates[-1], **changes)))
