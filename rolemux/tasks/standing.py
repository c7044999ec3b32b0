"""Where a task stands and what comes next. `status`, `run`, MCP and `watch` all read it from here."""

import json

from msgspec import Struct
from msgspec.structs import replace

from rolemux.outcome import About, Advisory, Outcome, Problem
from rolemux.tasks.family import Family
from rolemux.tasks.needs import Needs
from rolemux.tasks.next_step import NextStep, next_step, status_of
from rolemux.tasks.roles import Settings
from rolemux.tasks.story import Caveat
from rolemux.tasks.task import (
    FINAL,
    Asking,
    AtGate,
    CheckRun,
    Finding,
    Gate,
    Halt,
    IntegrationKind,
    Running,
    Session,
    Task,
    Verdict,
)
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
# The exit codes of a task that waits for a person or for another process, which is no trouble.
_AWAITING = (3, 6)


class OpenFinding(Struct, frozen=True):
    id: str
    severity: str
    path: str | None
    line: int | None
    message: str
    reviewer: str
    model: str
    dispute: str
    unit: str
    repro: str = ""
    repro_result: str | None = None


class Progress(Struct, frozen=True):
    """One role or check that is at work."""

    task_id: str
    role: str
    model: str | None
    elapsed_seconds: int
    last_activity: str
    idle_seconds: int


class Standing(Struct, frozen=True, kw_only=True):
    """The result of every command that moves a task. docs/cli.md describes it."""

    status: str
    task_id: str | None
    review_kind: str
    review_round: int
    max_rounds: int
    can_review: bool
    next_action: str
    next_command: str | None
    hint: str | None
    elsewhere: bool | None = None
    worktree: str | None = None
    failure: Problem | None = None

    question: str = ""
    needs: Needs | None = None
    findings: tuple[OpenFinding, ...] = ()
    scope: tuple[str, ...] = ()
    scope_count: int | None = None
    changed_files: tuple[str, ...] = ()
    changed_count: int | None = None
    out_of_scope: tuple[str, ...] = ()
    failed_check: str | None = None
    pull_request_url: str | None = None

    role: str | None = None
    """The one that halted, that asks the question, or that is at work."""
    limit: str | None = None
    retry_at: str | None = None

    approval_id: str | None = None
    approval_task_id: str | None = None
    approval_kind: str | None = None
    choices: tuple[str, ...] = ()
    unseen: tuple[str, ...] = ()
    artifact_path: str | None = None
    signature: str | None = None
    """The commit that this command signed."""

    model: str | None = None
    elapsed_seconds: int | None = None
    last_activity: str | None = None
    idle_seconds: int | None = None
    running: tuple[Progress, ...] = ()


def succeeded(outcome: Outcome[Standing]) -> Outcome[Standing]:
    """For a command that did its job whatever the task's status: the task's trouble is only reported."""
    trouble = None if outcome.exit_code in _AWAITING else outcome.error
    return replace(outcome.with_fields(failure=trouble), exit_code=0, error=None)


def about(task: Task) -> About:
    return About(task.id, task.phase)


def as_it_stands(family: Family, task: Task) -> Task:
    """An operation that is open here while nobody holds its lock was interrupted."""
    is_dead = task.is_running and task.id not in family.running | family.elsewhere
    return halted(task, INTERRUPTED) if is_dead else task


def is_in_flight(family: Family, task: Task) -> bool:
    return task.id in family.running or (task.is_running and task.id in family.elsewhere)


def needs_attention(family: Family, task: Task) -> bool:
    standing = as_it_stands(family, task)
    return not is_in_flight(family, task) and bool(standing.halt or standing.question)


def focus(family: Family, task: Task) -> Task:
    """The member that speaks for `task`: for an approved plan, its integration or a unit that is stuck."""
    if not task.is_plan or task.phase not in ("working", "completed") or task.id in family.running:
        return task
    stuck = (unit for unit in family.started_units if needs_attention(family, unit))
    return family.integration or next(stuck, task)


def standing_of(family: Family, task_id: str, *, full: bool = False) -> Outcome[Standing]:
    named = family.member(task_id)
    task = as_it_stands(family, focus(family, named))
    status, step = _status_and_step(family, task)
    if task.driven and step.command and (step.step or step.action == "advance"):
        step = replace(step, command=f"resume {family.root.id}")
    standing = Standing(
        status=status,
        task_id=task.id if task.id != task_id else None,
        review_kind="plan" if task.is_plan else "code",
        review_round=task.review.rounds,
        max_rounds=task.settings.review_max_rounds,
        can_review=task.has_rounds_left and task.phase not in (*FINAL, "working"),
        next_action=step.action,
        next_command=step.command and f"rolemux {step.command} --json",
        hint=step.hint,
    )
    if status != "in_flight":
        standing = _with_details(standing, task, full)
    else:
        standing = replace(standing, retry_at=_wakes_at(family, task))
    phase = task.phase if isinstance(task.kind, IntegrationKind) and task.phase in FINAL else named.phase
    outcome = Outcome(standing, About(task_id, phase), EXIT_CODES.get(status, 0))
    if outcome.exit_code:
        outcome = replace(outcome, error=_error(task, status, step))
    if task.id in family.elsewhere and task.phase not in FINAL:
        outcome = outcome.with_fields(elsewhere=True).advising(_elsewhere(family, status))
    return outcome


def _wakes_at(family: Family, task: Task) -> str | None:
    """None unless every role that is due is asleep."""
    tasks = family.members if task.id == family.root.id else [task]
    busy = [*(each for each in tasks if is_in_flight(family, each)), *family.candidates.values()]
    states = [each.state for each in busy if isinstance(each.state, Running)]
    if any(state.open_turns for state in states):
        return None
    return min((until for state in states for until in state.asleep.values()), default=None)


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


def _with_details(standing: Standing, task: Task, full: bool) -> Standing:
    whole = full or task.open_gate is not None
    scope, scope_count = _listed_or_counted(task.scope if whole or not task.work.snapshot else (), whole)
    changed_files, changed_count = _listed_or_counted(task.work.changed_files, whole)
    standing = replace(
        standing,
        findings=tuple(_open_finding(each) for each in task.all_findings if not each.resolved),
        scope=scope,
        scope_count=scope_count,
        changed_files=changed_files,
        changed_count=changed_count,
        out_of_scope=task.work.out_of_scope,
        failed_check=task.failed_check.command if task.failed_check else None,
    )
    if task.delivered_as:
        standing = replace(standing, pull_request_url=task.delivered_as)
    if task.pull_request and not task.pull_request.closed:
        standing = replace(standing, pull_request_url=task.pull_request.url)
    match task.state:
        case Asking(question, needs):
            return replace(standing, question=question, needs=needs, role=task.author)
        case Halt() as halt:
            return replace(standing, role=halt.role, limit=halt.limit, retry_at=halt.retry_at)
        case AtGate():
            return replace(
                standing,
                approval_id=task.gates[-1].id,
                approval_task_id=task.id,
                approval_kind=task.gates[-1].kind,
                choices=CHOICES,
                unseen=task.work.unseen,
            )
    return standing


def _listed_or_counted(paths: tuple[str, ...], whole: bool) -> tuple[tuple[str, ...], int | None]:
    if whole or len(json.dumps(paths)) <= _LIST_BYTES:
        return paths, None
    return (), len(paths)


def _open_finding(finding: Finding) -> OpenFinding:
    return OpenFinding(*(getattr(finding, name) for name in OpenFinding.__struct_fields__))


def _error(task: Task, status: str, step: NextStep) -> Problem:
    retryable = step.action in ("retry", "wait")
    if task.halt and status != "in_flight":
        halt = task.halt
        return Problem(halt.code, halt.message, retryable, halt.retry_at)
    messages = {
        "approval_required": "A person must decide.",
        "needs_input": f"The {task.author} asked a question.",
        "in_flight": "Another process is working on this task.",
        "failed": "The plan cannot finish without a unit that was abandoned.",
    }
    return Problem(status.upper(), messages[status], retryable)


def _elsewhere(family: Family, status: str) -> Advisory:
    where = "is running in another checkout" if status == "in_flight" else "lives in another checkout"
    root = family.root.id
    apply = f"rolemux apply {root}{' --worktree' if family.root.work.base_commit else ''}"
    carry_on = f"To carry it on here, run `rolemux trust {root}` and `{apply}`."
    return Advisory("ELSEWHERE", f"{root} {where}. {carry_on}")


class FullStanding(Standing, frozen=True, kw_only=True):
    kind: str
    text: str
    summary: str
    title: str
    description: str
    caveats: tuple[Caveat, ...]
    checks: tuple[str, ...]
    generate: tuple[str, ...]
    settings: Settings
    sessions: dict[str, Session]
    verdicts: tuple[Verdict, ...]
    gates: tuple[Gate, ...]
    check_runs: tuple[CheckRun, ...]
