"""`plan graph`: a plan's units, their order and which are ready."""

from msgspec import Struct
from msgspec.structs import asdict, replace

from rolemux.outcome import Outcome
from rolemux.tasks.family import Family
from rolemux.tasks.ids import child_id
from rolemux.tasks.plan import Unit, critical_path, waves
from rolemux.tasks.standing import about, standing_of
from rolemux.workspace.workspace import Workspace


class GraphUnit(Unit, frozen=True, kw_only=True):
    status: str = "not_started"
    task_id: str | None = None


class Graph(Struct, frozen=True):
    complexity: str
    summary: str | None
    waves: list[list[str]]
    ready: list[str]
    critical_path: list[str]
    units: list[GraphUnit]
    final_checks: tuple[str, ...]


def graph(workspace: Workspace, task_id: str, *, full: bool = False) -> Outcome[Graph]:
    family = workspace.family(task_id)
    plan = family.plan
    shape = Graph(
        complexity=plan.complexity,
        summary=plan.summary if full else None,
        waves=waves(plan),
        ready=[unit.id for unit in family.ready_units()],
        critical_path=critical_path(plan),
        units=[_with_progress(family, unit if full else _outline(unit)) for unit in plan.units],
        final_checks=family.root.all_checks,
    )
    return Outcome(shape, about(family.root))


def _outline(unit: Unit) -> Unit:
    order = {"depends_on": unit.depends_on, "estimated_minutes": unit.estimated_minutes}
    return replace(Unit(unit.id, unit.objective, unit.scope, unit.context_group), **order)


def _with_progress(family: Family, unit: Unit) -> GraphUnit:
    if unit.id not in family.children:
        return GraphUnit(**asdict(unit))
    task_id = child_id(family.root.id, unit.id)
    return GraphUnit(**asdict(unit), task_id=task_id, status=standing_of(family, task_id).result.status)
