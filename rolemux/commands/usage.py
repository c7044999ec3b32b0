"""`usage`: the requests and tokens that a task has used."""

from msgspec import Struct
from msgspec.structs import asdict

from rolemux.outcome import Outcome
from rolemux.tasks.family import Family
from rolemux.tasks.standing import about
from rolemux.tasks.usage import Counts, total
from rolemux.workspace.activity import with_live_usage
from rolemux.workspace.workspace import Workspace


class RoleCounts(Counts, frozen=True, kw_only=True):
    models: list[str]


class TaskUsage(Struct, frozen=True):
    roles: dict[str, RoleCounts]
    totals: Counts


def usage(workspace: Workspace, task_id: str) -> Outcome[TaskUsage]:
    family = with_live_usage(workspace, workspace.family(task_id))
    task = family.member(task_id)
    sums = (family if task.id == family.root.id else Family(task)).usage_by_role()
    roles = {}
    for role in dict.fromkeys(role for role, _ in sums):
        by_model = {model: used for (each, model), used in sums.items() if each == role}
        roles[role] = RoleCounts(**asdict(total(by_model.values()).counts()), models=list(by_model))
    return Outcome(TaskUsage(roles, total(sums.values()).counts()), about(task))
