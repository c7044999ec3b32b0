"""What must hold in any stored task, beyond its fields' types. A record from a remote may break it."""

from rolemux.errors import RoleMuxError
from rolemux.tasks.plan import plan_problems
from rolemux.tasks.roles import ROLES, Role
from rolemux.tasks.scope import WHOLE_REPOSITORY, clean_scope
from rolemux.tasks.task import (
    AUTHORING,
    AtGate,
    CandidateKind,
    IntegrationKind,
    QuickKind,
    ReviewKind,
    Task,
    UnitKind,
)

_PLAN_ONLY = ("planning", "plan_review", "plan_approval", "working")
_CODE_ONLY = ("implementing", "code_review", "code_approval", "approved", "raced")


def unsoundness(task: Task, stored_as: str) -> str | None:
    """The first rule that the task breaks, in words, or None."""
    is_child = isinstance(task.kind, UnitKind | IntegrationKind | CandidateKind)
    if task.id != stored_as:
        return "it names another id"
    if ("--" in task.id) != is_child:
        return "its id does not fit its kind"
    if task.phase in (_CODE_ONLY if task.is_plan else _PLAN_ONLY):
        return "its phase does not fit its kind"
    if any(role not in task.settings.profiles for role in _needed_roles(task)):
        return "a role has no profile"
    if not task.plan and task.phase in _PLAN_ONLY[1:]:
        return "its plan is missing"
    if not task.due and task.phase in AUTHORING:
        return "it does not say why its author is due"
    if task.question and task.phase not in AUTHORING:
        return "its question does not fit its phase"
    if task.race and task.race.winner not in ("", *task.race.labels):
        return "its race does not fit it"
    if isinstance(task.kind, CandidateKind) and task.gates:
        return "it is a candidate with a gate"
    if task.plan and plan_problems(task.plan, _may_be_a_file):
        return "its plan cannot run"
    if not all(map(_is_allowed, _scopes(task))):
        return "a scope is not allowed"
    return _gate_problem(task)


def _may_be_a_file(entry: str) -> bool:
    """Whether a scope's entry may name a file.

    Only the disk that a plan was made on could tell, so a stored plan gets the benefit of the doubt.
    """
    return "." in entry.rpartition("/")[2]


def _needed_roles(task: Task) -> tuple[Role, ...]:
    if task.is_plan:
        return ROLES
    return ("code_reviewer",) if isinstance(task.kind, ReviewKind) else ("implementer", "code_reviewer")


def _gate_problem(task: Task) -> str | None:
    at_gate = isinstance(task.state, AtGate)
    if at_gate != (task.phase in ("plan_approval", "code_approval")):
        return "its gate does not fit its phase"
    if [gate for gate in task.gates if gate.state == "open"] != list(task.gates[-1:] if at_gate else ()):
        return "its gates do not fit its state"
    if not at_gate:
        return None
    if not task.gates or task.gates[-1].subject != task.subject:
        return "its gate is about something else"
    if any(finding.blocks for finding in (*task.review.findings, *task.unit_findings)):
        return "its gate is open although a finding blocks it"
    if not all(run.passed for run in task.checks.runs):
        return "its gate is open although a check failed"
    return None


def _scopes(task: Task) -> list[tuple[str, ...]]:
    is_whole = (
        isinstance(task.kind, QuickKind | ReviewKind | CandidateKind) and task.scope == WHOLE_REPOSITORY
    )
    scopes = []
    if not (task.is_plan or is_whole):
        scopes.append(task.scope)
    if task.plan:
        scopes += [unit.scope for unit in task.plan.units]
    return scopes


def _is_allowed(scope: tuple[str, ...]) -> bool:
    try:
        return bool(clean_scope(scope, exists=lambda _: True))
    except RoleMuxError:
        return False
