"""The control result: where a task stands and what comes next. Every front end reads it from here."""

import json

from msgspec.structs import replace

from rolemux.outcome import Advisory, Json, Outcome
from rolemux.tasks.family import Family
from rolemux.tasks.next_step import NextStep, next_step, status_of
from rolemux.tasks.task import FINAL, Finding, Task
from rolemux.tasks.turns import INTERRUPTED, halted

EXIT_CODES = {
    "approval_required": 3,
    "needs_input": 3,
    "review_needed": 4,
    "failed": 5,
    "budget_exhausted": 5,
    "no_progress": 5,
    "in_flight": 6,
    "exhausted": 7,
}
CHOICES = ("approve", "request_changes", "discuss")
# Away from a gate a longer list of paths is given as a count, to keep a step's result small.
_LIST_BYTES = 256


def as_it_stands(family: Family, task: Task) -> Task:
    """An operation that is open here while nobody holds its lock was interrupted."""
    is_dead = task.running_since and task.id not in family.running | family.elsewhere
    return halted(task, INTERRUPTED) if is_dead else task


def is_in_flight(family: Family, task: Task) -> bool:
    return task.id in family.running or (task.running_since is not None and task.id in family.elsewhere)


def needs_attention(family: Family, task: Task) -> bool:
    standing = as_it_stands(family, task)
    return not is_in_flight(family, task) and bool(standing.halt or standing.question)


def focus(family: Family, task: Task) -> Task:
    """The member that speaks for `task`: for an approved plan, its integration or a unit that is stuck."""
    if not task.is_plan or task.phase not in ("working", "completed") or task.id in family.running:
        return task
    stuck = (unit for unit in family.started_units if needs_attention(family, unit))
    return family.integration or next(stuck, task)


def control(family: Family, task_id: str, *, full: bool = False) -> Outcome:
    named = family.member(task_id)
    task = as_it_stands(family, focus(family, named))
    status, step = _status_and_step(family, task)
    result = {
        "status": status,
        "task_id": task.id if task.id != task_id else None,
        **_rounds(task),
        "next_action": step.action,
        "next_command": step.command and f"rolemux {step.command} --json",
        "hint": step.hint,
        **({} if status == "in_flight" else _details(task, full)),
    }
    phase = task.phase if task.kind == "integration" and task.phase in FINAL else named.phase
    outcome = Outcome(result, {"id": task_id, "phase": phase}, EXIT_CODES.get(status, 0))
    if outcome.exit_code:
        outcome = replace(outcome, error=_error(task, status, step))
    if task.id in family.elsewhere and task.phase not in FINAL:
        outcome = outcome.adding(elsewhere=True).advising(_elsewhere(family, status))
    return outcome


def _status_and_step(family: Family, task: Task) -> tuple[str, NextStep]:
    if is_in_flight(family, task):
        here = task.id in family.running
        return "in_flight", NextStep("wait", f"wait {task.id}" if here else None)
    if task.phase == "working":
        return _plan_progress(family)
    if task.phase == "approved":
        return "approved", _after_unit(family)
    return status_of(task), next_step(task)


def _plan_progress(family: Family) -> tuple[str, NextStep]:
    plan_id = family.root.id
    unfinished = [unit for unit in family.started_units if unit.phase != "approved"]
    for unit in unfinished:
        if unit.phase not in FINAL and not is_in_flight(family, unit):
            return "approved", NextStep("advance", next_step(unit).command)
    if ready := family.ready_units():
        return "approved", NextStep("advance", f"work start {plan_id} {ready[0].id}")
    if any(is_in_flight(family, unit) for unit in unfinished):
        return "in_flight", NextStep("wait", f"wait {plan_id}")
    if unfinished:
        hint = f"{unfinished[0].id} was abandoned: rolemux plan revise {plan_id} --feedback TEXT"
        return "failed", NextStep("inspect", hint=hint)
    return "approved", NextStep("advance", f"work integrate {plan_id}")


def _after_unit(family: Family) -> NextStep:
    """An approved unit points to whatever its plan needs next."""
    ahead = as_it_stands(family, focus(family, family.root))
    if ahead.phase in FINAL:
        return NextStep("stop")
    return NextStep("advance", _status_and_step(family, ahead)[1].command or f"status {family.root.id}")


def _rounds(task: Task) -> Json:
    return {
        "review_kind": "plan" if task.is_plan else "code",
        "review_round": task.rounds,
        "max_rounds": task.settings.review_max_rounds,
        "can_review": task.has_rounds_left and task.phase not in (*FINAL, "working"),
    }


def _details(task: Task, full: bool) -> Json:
    gate, halt = task.open_gate, task.halt
    whole = full or gate is not None
    details: Json = {
        "question": task.question,
        "source": task.author if task.question else None,
        "findings": [finding_json(each) for each in (*task.open_findings, *task.unit_findings)],
        **_listed_or_counted("scope", "scope_count", task.scope if whole or not task.snapshot else (), whole),
        **_listed_or_counted("changed_files", "changed_count", task.changed_files, whole),
        "out_of_scope": task.out_of_scope,
        "failed_check": next((run.command for run in task.check_runs if not run.passed), None),
    }
    if task.pull_request and not task.pull_request.closed:
        details["pull_request_url"] = task.pull_request.url
    if halt:
        details |= {"role": halt.seat, "limit": halt.limit, "retry_at": halt.retry_at}
    if gate:
        details |= {
            "approval_id": gate.id,
            "approval_task_id": task.id,
            "approval_kind": gate.kind,
            "choices": CHOICES,
            "unseen": task.unseen,
        }
    return details


def _listed_or_counted(list_key: str, count_key: str, paths: tuple[str, ...], whole: bool) -> Json:
    fits = whole or len(json.dumps(paths)) <= _LIST_BYTES
    return {list_key: paths} if fits else {count_key: len(paths)}


def finding_json(finding: Finding) -> Json:
    names = ("id", "severity", "path", "line", "message", "reviewer", "model", "dispute", "unit")
    return {name: getattr(finding, name) for name in names}


def _error(task: Task, status: str, step: NextStep) -> Json:
    retryable = step.action in ("retry", "wait")
    if task.halt and status != "in_flight":
        halt = task.halt
        return {"code": halt.code, "message": halt.message, "retryable": retryable, "retry_at": halt.retry_at}
    messages = {
        "approval_required": "A person must decide.",
        "needs_input": f"The {task.author} asked a question.",
        "in_flight": "Another process is working on this task.",
        "failed": "The plan cannot finish without a unit that was abandoned.",
    }
    return {"code": status.upper(), "message": messages[status], "retryable": retryable}


def _elsewhere(family: Family, status: str) -> Advisory:
    where = "is running in another checkout" if status == "in_flight" else "lives in another checkout"
    root = family.root.id
    carry_on = f"To carry it on here, run `rolemux trust {root}` and `rolemux apply {root}`."
    return Advisory("ELSEWHERE", f"{root} {where}. {carry_on}")
