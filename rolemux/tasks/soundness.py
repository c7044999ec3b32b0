"""What must hold in any stored task, beyond its fields' types. A record from a remote may break it."""

from rolemux.errors import RoleMuxError
from rolemux.tasks.plan import plan_problems
from rolemux.tasks.roles import ROLES
from rolemux.tasks.scope import WHOLE_REPOSITORY, clean_scope
from rolemux.tasks.task import AUTHORING, Task

_PLAN_ONLY = ("planning", "plan_review", "plan_approval", "working")
_CODE_ONLY = ("implementing", "code_review", "code_approval", "approved")


def unsoundness(task: Task, stored_as: str) -> str | None:
    at_gate = task.phase in ("plan_approval", "code_approval")
    needed = ROLES if task.is_plan else ("code_reviewer",) if task.kind == "review" else ROLES[2:]
    rules = {
        "it names another id": task.id == stored_as,
        "its id does not fit its kind": ("--" in task.id) == (task.kind in ("unit", "integration")),
        "its phase does not fit its kind": task.phase not in (_CODE_ONLY if task.is_plan else _PLAN_ONLY),
        "a role has no profile": all(role in task.settings.profiles for role in needed),
        "its plan is missing": bool(task.plan) or task.phase not in _PLAN_ONLY[1:],
        "its unit is missing": bool(task.unit) or task.kind != "unit",
        "its brief is missing": bool(task.brief) or task.phase not in AUTHORING,
        "its gate does not fit its phase": at_gate == (task.open_gate is not None),
        "its gate is about something else": not task.open_gate or task.open_gate.subject == task.subject,
        "its plan cannot run": not task.plan or not plan_problems(task.plan),
        "a scope is not allowed": all(map(_is_allowed, _scopes(task))),
    }
    return next((problem for problem, holds in rules.items() if not holds), None)


def _scopes(task: Task) -> list[tuple[str, ...]]:
    own = [] if task.is_plan or (task.kind, task.scope) == ("review", WHOLE_REPOSITORY) else [task.scope]
    return own + [unit.scope for unit in (task.plan.units if task.plan else ())]


def _is_allowed(scope: tuple[str, ...]) -> bool:
    try:
        return bool(clean_scope(scope, exists=lambda _: True))
    except RoleMuxError:
        return False
