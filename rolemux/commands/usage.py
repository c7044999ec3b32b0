"""`usage`: the requests and tokens that a task, or all of them, have used."""

import time

from msgspec import Struct
from msgspec.structs import asdict

from rolemux.outcome import Advisory, Outcome
from rolemux.tasks.family import Family
from rolemux.tasks.standing import about
from rolemux.tasks.usage import Counts, Usage, total
from rolemux.workspace.activity import with_live_usage
from rolemux.workspace.workspace import Workspace


class RoleCounts(Counts, frozen=True, kw_only=True):
    models: list[str]


class TaskUsage(Struct, frozen=True):
    roles: dict[str, RoleCounts]
    totals: Counts


class UsageOfAll(TaskUsage, frozen=True):
    models: dict[str, Counts]
    task_count: int


def usage(workspace: Workspace, task_id: str) -> Outcome[TaskUsage]:
    family = with_live_usage(workspace, workspace.family(task_id))
    task = family.member(task_id)
    sums = (family if task.id == family.root.id else Family(task)).usage_by_role()
    return Outcome(_summed(sums), about(task))


def usage_of_all(workspace: Workspace, since_days: float | None) -> Outcome[UsageOfAll]:
    """With `since_days`, the whole use of each task that has changed since then."""
    unreadable: list[Advisory] = []
    sums: dict[tuple[str, str], Usage] = {}
    count = 0
    for family in workspace.families(unreadable):
        if since_days is not None and _days_unchanged(workspace, family) > since_days:
            continue
        count += 1
        for key, used in with_live_usage(workspace, family).usage_by_role().items():
            sums[key] = sums.get(key, Usage()) + used
    by_model = {
        model: total(used for (_, each), used in sums.items() if each == model).counts() for _, model in sums
    }
    return Outcome(UsageOfAll(**asdict(_summed(sums)), models=by_model, task_count=count)).advising(
        *unreadable
    )


def _days_unchanged(workspace: Workspace, family: Family) -> float:
    return (time.time() - max(workspace.tasks.changed_at(task.id) for task in family.members)) / (24 * 3600)


def _summed(sums: dict[tuple[str, str], Usage]) -> TaskUsage:
    roles = {}
    for role in dict.fromkeys(role for role, _ in sums):
        by_model = {model: used for (each, model), used in sums.items() if each == role}
        roles[role] = RoleCounts(**asdict(total(by_model.values()).counts()), models=list(by_model))
    return TaskUsage(roles, total(sums.values()).counts())
