"""What follows from the work of a planner or an implementer."""

from collections.abc import Iterable, Mapping
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from rolemux.tasks.plan import Plan
from rolemux.tasks.task import Asking, Due, Guidance, Halt, Snapshot, Task
from rolemux.tasks.turns import caught_up, closed, halted, without_halt
from rolemux.text import listed


class Look(Struct, frozen=True):
    """What one look at the working tree found."""

    snapshot: Snapshot | None = None
    """None for a plan, which has no change."""
    changed_files: tuple[str, ...] = ()
    users_own: tuple[str, ...] = ()
    out_of_scope: tuple[str, ...] = ()
    unseen: tuple[str, ...] = ()


def rework_due(task: Task, kind: Literal["findings", "check", "feedback"]) -> Task:
    return replace(task, phase=task.author_phase, due=Due(kind, task.subject), pending_reviews={})


def review_due(task: Task) -> Task:
    reworked = task.reworked or (task.due is not None and task.due.kind != "start")
    return replace(without_halt(task), phase=task.review_phase, due=None, reworked=reworked)


def with_guidance(task: Task, guidance: Guidance) -> Task:
    """Reviews from before the guidance did not weigh it."""
    return replace(task, guidance=(*task.guidance, guidance), pending_reviews={})


def asked(task: Task, question: str) -> Task:
    due = replace(task.due, delivered=True) if task.due else None
    return replace(caught_up(task, task.author), state=Asking(question), due=due)


def answered(task: Task, answer: str) -> Task:
    return closed(with_guidance(task, Guidance("answer", answer, task.question)))


def planned(task: Task, plan: Plan) -> Task:
    ever = {*task.former_units, *(unit.id for unit in (task.plan.units if task.plan else ()))}
    former = tuple(sorted(ever - {unit.id for unit in plan.units}))
    return _authored(replace(task, plan=plan, former_units=former, summary=plan.summary), disputed=False)


def implemented(task: Task, summary: str, disputes: Mapping[str, str]) -> Task:
    """Takes the implementer's reply, once `with_look` has recorded its files."""
    blocking = {finding.id for finding in task.findings if finding.blocks}
    findings = tuple(
        replace(finding, dispute=disputes[finding.id]) if finding.id in disputes else finding
        for finding in task.findings
    )
    answers_findings = task.due is not None and task.due.kind == "findings"
    disputed = answers_findings and bool(blocking & disputes.keys())
    return _authored(replace(task, summary=summary, findings=findings), disputed)


def _authored(task: Task, disputed: bool) -> Task:
    task = caught_up(task, task.author)
    if task.due and task.due.subject == task.subject and not disputed:
        said = f' It said: "{task.summary[:300]}"' if task.summary and not task.is_plan else ""
        message = f"The {task.author} changed nothing and disputed nothing.{said}"
        return halted(task, Halt("no_progress", "NO_PROGRESS", message))
    return closed(review_due(replace(task, written_by=task.profile(task.author).label)))


def with_look(task: Task, look: Look) -> Task:
    if look.snapshot:
        task = with_change(task, look.snapshot, look.changed_files, look.users_own)
    return with_out_of_scope(task, look.out_of_scope, look.unseen)


def with_change(task: Task, snapshot: Snapshot, paths: Iterable[str], users_own: Iterable[str] = ()) -> Task:
    pending_reviews = task.pending_reviews if snapshot == task.snapshot else {}
    files = tuple(sorted(paths))
    task = replace(task, already_modified=tuple(dict.fromkeys((*task.already_modified, *users_own))))
    return replace(
        task, baseline_fixed=True, snapshot=snapshot, changed_files=files, pending_reviews=pending_reviews
    )


def with_out_of_scope(task: Task, out_of_scope: Iterable[str], unseen: Iterable[str] = ()) -> Task:
    return replace(
        task,
        out_of_scope=tuple(sorted({*task.out_of_scope, *out_of_scope})),
        unseen=tuple(sorted({*task.unseen, *unseen})),
    )


def scope_violation(role: str, paths: Iterable[str]) -> Halt:
    written = tuple(sorted(paths))
    where = "outside the task's scope" if role == "implementer" else "although it may only read"
    message = f"The {role.replace('_', ' ')} wrote {listed(written)}, {where}. Nothing was reverted."
    return Halt("failed", "SCOPE_VIOLATION", message, role=role, paths=written)
