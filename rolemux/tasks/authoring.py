"""What follows from the work of a planner or an implementer."""

from collections.abc import Iterable, Mapping
from typing import Literal

from msgspec.structs import replace

from rolemux.tasks.plan import Plan
from rolemux.tasks.task import Brief, Direction, Halt, Snapshot, Task
from rolemux.tasks.turns import closed, halted, heard
from rolemux.text import listed


def rework_due(task: Task, kind: Literal["findings", "check", "feedback"]) -> Task:
    return replace(task, phase=task.author_phase, brief=Brief(kind, task.subject), question="", ballots={})


def review_due(task: Task) -> Task:
    reworked = task.reworked or (task.brief is not None and task.brief.kind != "start")
    return replace(task, phase=task.review_phase, brief=None, question="", halt=None, reworked=reworked)


def directed(task: Task, direction: Direction) -> Task:
    """Ballots cast before the direction was given did not weigh it."""
    return replace(task, directions=(*task.directions, direction), ballots={})


def asked(task: Task, question: str) -> Task:
    brief = replace(task.brief, delivered=True) if task.brief else None
    return replace(closed(heard(task, task.author)), question=question, brief=brief)


def answered(task: Task, answer: str) -> Task:
    return replace(directed(task, Direction("answer", answer, task.question)), question="")


def planned(task: Task, plan: Plan) -> Task:
    ever = {*task.former_units, *(unit.id for unit in (task.plan.units if task.plan else ()))}
    former = tuple(sorted(ever - {unit.id for unit in plan.units}))
    return _authored(replace(task, plan=plan, former_units=former, summary=plan.summary), disputed=False)


def implemented(task: Task, summary: str, disputes: Mapping[str, str]) -> Task:
    """Takes the implementer's reply, once `with_change` has recorded its files."""
    blocking = {finding.id for finding in task.findings if finding.blocks}
    findings = tuple(
        replace(finding, dispute=disputes[finding.id]) if finding.id in disputes else finding
        for finding in task.findings
    )
    answers_findings = task.brief is not None and task.brief.kind == "findings"
    disputed = answers_findings and bool(blocking & disputes.keys())
    return _authored(replace(task, summary=summary, findings=findings), disputed)


def _authored(task: Task, disputed: bool) -> Task:
    task = heard(task, task.author)
    if task.brief and task.brief.subject == task.subject and not disputed:
        said = f' It said: "{task.summary[:300]}"' if task.summary and not task.is_plan else ""
        message = f"The {task.author} changed nothing and disputed nothing.{said}"
        return halted(task, Halt("no_progress", "NO_PROGRESS", message))
    return closed(review_due(replace(task, written_by=task.profile(task.author).label)))


def with_change(task: Task, snapshot: Snapshot, paths: Iterable[str], users_own: Iterable[str] = ()) -> Task:
    ballots = task.ballots if snapshot == task.snapshot else {}
    files = tuple(sorted(paths))
    task = replace(task, already_modified=tuple(dict.fromkeys((*task.already_modified, *users_own))))
    return replace(task, baseline_fixed=True, snapshot=snapshot, changed_files=files, ballots=ballots)


def with_strays(task: Task, out_of_scope: Iterable[str], unseen: Iterable[str] = ()) -> Task:
    return replace(
        task,
        out_of_scope=tuple(sorted({*task.out_of_scope, *out_of_scope})),
        unseen=tuple(sorted({*task.unseen, *unseen})),
    )


def scope_violation(seat: str, paths: Iterable[str]) -> Halt:
    written = tuple(sorted(paths))
    where = "outside the task's scope" if seat == "implementer" else "although it may only read"
    message = f"The {seat.replace('_', ' ')} wrote {listed(written)}, {where}. Nothing was reverted."
    return Halt("failed", "SCOPE_VIOLATION", message, seat=seat, paths=written)
