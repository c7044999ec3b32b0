"""One task's status and its next step."""

from typing import Literal

from msgspec import Struct

from rolemux.tasks.budgets import FLAG_OF_LIMIT
from rolemux.tasks.ids import root_id
from rolemux.tasks.roles import dashed
from rolemux.tasks.task import Halt, IntegrationKind, Task, base_role

_WORTH_RETRYING = ("RATE_LIMITED", "PROVIDER_UNAVAILABLE", "BAD_REPLY", "INTERRUPTED", "REVIEW_NEEDED")


# The operations that need no person, by their commands.
Step = Literal["implement", "code review", "plan review", "work integrate", "retry"]

RESUME_ALL = "rolemux resume --all"


class NextStep(Struct, frozen=True):
    action: str
    command: str | None = None
    """Safe to run as it stands. Made of fixed words and validated ids only, since a host runs it."""
    hint: str | None = None
    """What a person could do, when the next move is theirs."""
    step: Step | None = None
    """The operation that `run` takes by itself."""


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
    if task.halt:
        return _after_halt(task, task.halt)
    if task.question:
        verb = "plan" if task.is_plan else "implement"
        answer = f"rolemux {verb} answer {task.id}"
        hint = f"{answer} --grant, or {answer} --answer TEXT" if task.needs else f"{answer} --answer TEXT"
        return NextStep(f"{verb}_answer", hint=hint)
    if task.open_gate:
        return NextStep("approval_respond")
    if task.phase in ("completed", "abandoned", "approved", "raced", "working"):
        return NextStep("stop")
    if task.is_plan:
        return _step("plan review" if task.plan else "retry", task.id)
    if isinstance(task.kind, IntegrationKind):
        return _step("work integrate", root_id(task.id))
    return _step("implement" if task.phase == "implementing" else "code review", task.id)


def _step(step: Step, task_id: str) -> NextStep:
    return NextStep(step.replace(" ", "_"), f"{step} {task_id}", step=step)


def _after_halt(task: Task, halt: Halt) -> NextStep:
    retry = f"rolemux retry {task.id}"
    if halt.code in _WORTH_RETRYING:
        return NextStep("retry", f"retry {task.id}")
    session = task.agents.sessions.get(halt.role or "")
    is_full = halt.code == "TOO_LARGE" and session is not None and session.established
    if halt.code == "SESSION_LOST" or is_full:
        return NextStep("retry", f"retry {task.id} --fresh-session")
    if halt.limit:
        role = "" if halt.limit == "task_max_tokens" else f" --role {dashed(base_role(halt.role or ''))}"
        extend = f"rolemux budget extend {task.id}{role} {FLAG_OF_LIMIT[halt.limit]} N"
        return NextStep("budget_extend", hint=extend)
    if halt.status == "exhausted":
        return NextStep("stop", hint=f"rolemux budget extend {task.id} --review-rounds N")
    if halt.code == "CHANGES_REQUESTED" and task.work.base_commit:
        return NextStep(
            "inspect",
            hint="review it again once the findings are settled",
        )
    amend = f"rolemux amend {task.id} --role {dashed(halt.role or task.author)} --runner P --model M"
    otherwise = "keep the plan" if task.is_plan else "edit the files"
    hints = {
        "NO_PROGRESS": f"{retry} --feedback TEXT, or {otherwise} and retry",
        "CHANGES_REQUESTED": f"edit the files, then rolemux review --id {task.id}; or add --fix",
        "SCOPE_VIOLATION": f"rolemux scope extend {task.id} --scope S to keep those files; {retry}",
        "CONFLICT": f"{retry} has the implementer merge the two, unless you take your side back first",
        "LOCAL_EDITS": f"move your version away, then {retry}",
        "IN_THE_WAY": f"move that away, then {retry}",
        "HEAD_MOVED": f"switch back to go on where the task began, or stay to go on here; then {retry}",
        "FILES_KEEP_CHANGING": f"leave those files alone, ignore them, or use amend --generate; then {retry}",
        "CHANGE_TOO_LARGE": f"delete, ignore or restore those files, or use Git LFS; then {retry}",
        "TOO_LARGE": f"give the model a larger context, then {retry} --fresh-session; or {amend}",
        "CHECK_CANNOT_START": f"install what it needs and {retry}, or amend --drop-check CMD --add-check CMD",
        "CHECK_FAILED": f"mend your edits and approve --with-edits again, or rolemux resume {task.id}",
        "SETUP_FAILED": f"mend the set-up, then {retry}",
        "TESTS_THE_CHECKOUT": f"mend that, or rolemux amend {task.id} --check CMD; then {retry}",
        "NO_IMAGES": f"{amend}, then {retry}",
        "NO_WINNER": f"rolemux compare {task.id}, then pick a candidate, or tell the task more",
        "AUTH_REQUIRED": f"sign in, then {retry}",
    }
    return NextStep("inspect", hint=hints.get(halt.code, f"{retry}, or {amend}"))
