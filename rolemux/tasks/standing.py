"""Where a task stands and what comes next. `status`, `run`, MCP and `watch` all read it from here."""

import json
from typing import Literal

from msgspec import Struct, field
from msgspec.structs import replace

from rolemux.outcome import About, Advisory, Outcome, Problem
from rolemux.tasks.evidence import NOT_TRIED, Evidence
from rolemux.tasks.family import Family, as_it_stands, focus, is_in_flight
from rolemux.tasks.needs import Needs
from rolemux.tasks.next_step import NextAction, NextStep, status_and_next_step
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
from rolemux.tasks.wording import command_line, hint_for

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
State = Literal["needs you", "ready to commit", "working", "committed", "reviewed", "abandoned"]
"""A task's one state for a person. Only a review of what is staged ends as `reviewed`."""
STATE_COLOURS: dict[State, str] = {
    "needs you": "yellow",
    "ready to commit": "green",
    "working": "cyan",
    "committed": "green",
    "reviewed": "green",
    "abandoned": "blue",
}
STATES = list(STATE_COLOURS)
"""The most urgent first."""
_STAGES = {
    "approval_required": "approval required",
    "needs_input": "question",
    "review_needed": "files changed",
    "budget_exhausted": "out of budget",
    "exhausted": "out of rounds",
    "no_progress": "no progress",
    "failed": "failed",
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
    next_step: NextStep = field(name="_next_step")
    """For the faces. The JSON has it in words, as the next three fields."""
    next_action: NextAction
    next_command: str | None
    hint: str | None
    is_integrating: bool = field(name="_is_integrating", default=False)
    """For the faces: a plan's units are built, and its integration has begun."""
    state: State | None = None
    """What has become of a completed task, which its record does not say."""
    continued_in: str | None = None
    """The follow-up that has taken its change over."""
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
    """The one that halted, that awaits an answer, or that is at work."""
    limit: str | None = None
    retry_at: str | None = None

    approval_id: str | None = None
    approval_task_id: str | None = None
    approval_kind: str | None = None
    choices: tuple[str, ...] = ()
    unseen: tuple[str, ...] = ()
    evidence: Evidence | None = None
    artifact_path: str | None = None
    signature: str | None = None
    """The commit that this command signed."""

    model: str | None = None
    elapsed_seconds: int | None = None
    last_activity: str | None = None
    idle_seconds: int | None = None
    running: tuple[Progress, ...] = ()


def succeeded(outcome: Outcome[Standing]) -> Outcome[Standing]:
    """The outcome with exit code 0, for a command that did its job. The task's trouble is only reported."""
    trouble = None if outcome.exit_code in _AWAITING else outcome.error
    return replace(outcome.with_fields(failure=trouble), exit_code=0, error=None)


def about(task: Task) -> About:
    return About(task.id, task.phase)


def standing_of(family: Family, task_id: str, *, full: bool = False) -> Outcome[Standing]:
    """A task's standing by its record alone. With `full`, no list of paths is cut to a count."""
    named = family.member(task_id)
    task = as_it_stands(family, focus(family, named))
    status, step = status_and_next_step(family, task)
    standing = Standing(
        status=status,
        task_id=task.id if task.id != task_id else None,
        review_kind="plan" if task.is_plan else "code",
        review_round=task.review.rounds,
        max_rounds=task.settings.review_max_rounds,
        can_review=task.has_rounds_left and task.phase not in (*FINAL, "working"),
        next_step=step,
        next_action=step.action,
        next_command=_next_command(step),
        hint=hint_for(task, step),
        is_integrating=named.phase == "working" and family.integration is not None,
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


def with_next_step(outcome: Outcome[Standing], step: NextStep) -> Outcome[Standing]:
    """The outcome with another next step, for a caller that knows more than the record does."""
    return outcome.with_fields(next_step=step, next_action=step.action, next_command=_next_command(step))


def _next_command(step: NextStep) -> str | None:
    line = command_line(step)
    return f"{line} --json" if line else None


def _wakes_at(family: Family, task: Task) -> str | None:
    """When a task that waits out a usage limit wakes. None unless every role that is due is asleep."""
    tasks = family.members if task.id == family.root.id else [task]
    busy = [each for each in tasks if is_in_flight(family, each)]
    times: list[str] = []
    for each in (*busy, *family.candidates.values()):
        if isinstance(each.state, Running):
            if each.state.open_turns:
                return None
            times += each.state.asleep.values()
    return min(times, default=None)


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
    if task.open_gate and not task.is_plan:
        standing = replace(standing, evidence=task.evidence or NOT_TRIED)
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
        "needs_input": "A person must answer the task's question.",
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


def state_of(outcome: Outcome[Standing]) -> State:
    result, phase = outcome.result, outcome.about.phase
    if result.state:
        return result.state
    if result.status == "in_flight":
        return "working"
    if result.status == "abandoned":
        return "abandoned"
    if phase == "completed":
        return "ready to commit"
    if phase in FINAL:
        return "reviewed"
    return "needs you"


def stage_of(outcome: Outcome[Standing]) -> str:
    """What an open task waits for or is doing, in a word or two."""
    result, problem = outcome.result, outcome.error or outcome.result.failure
    if result.continued_in:
        return "followed up"
    if result.status == "green":
        return "green"
    if outcome.about.phase in FINAL:
        return "pull request" if result.pull_request_url else ""
    if result.status == "in_flight":
        if result.retry_at:
            return "asleep"
        if result.is_integrating:
            return "integrating"
        return "building units" if is_building(outcome) else outcome.about.phase.replace("_", " ")
    if problem and problem.code == "CHANGES_REQUESTED":
        return "changes requested"
    return _STAGES.get(result.status, "paused")


def state_in_words(outcome: Outcome[Standing]) -> str:
    """A task's state and stage for a person. Programs rely on the values of `status`."""
    stage = stage_of(outcome)
    return f"{state_of(outcome)} ({stage})" if stage else state_of(outcome)


def is_building(outcome: Outcome[Standing]) -> bool:
    """Whether an approved plan speaks for itself, so that its own review is past."""
    return outcome.about.phase == "working" and outcome.result.task_id is None
