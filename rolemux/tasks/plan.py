"""A plan's graph of units: what makes one valid, and in which order it runs."""

from collections.abc import Iterable, Iterator
from graphlib import CycleError, TopologicalSorter
from itertools import combinations
from typing import Literal

from msgspec import Struct

from rolemux.tasks.ids import INTEGRATION, UnitId
from rolemux.tasks.scope import IsFile, overlap

Complexity = Literal["trivial", "small", "medium", "large", "system"]
MOST_UNITS: dict[Complexity, int] = {"trivial": 1, "small": 2, "medium": 6, "large": 16, "system": 40}


class Unit(Struct, frozen=True):
    id: UnitId
    objective: str
    scope: tuple[str, ...]
    context_group: str
    instructions: str = ""
    depends_on: tuple[UnitId, ...] = ()
    context_files: tuple[str, ...] = ()
    symbols: tuple[str, ...] = ()
    estimated_minutes: int | float = 5
    acceptance: tuple[str, ...] = ()
    checks: tuple[str, ...] = ()
    generate: tuple[str, ...] = ()


class Plan(Struct, frozen=True):
    summary: str
    complexity: Complexity
    units: tuple[Unit, ...]
    checks: tuple[str, ...] = ()
    """The project's full tests and linters, for the integration."""

    def unit(self, unit_id: str) -> Unit | None:
        return next((unit for unit in self.units if unit.id == unit_id), None)

    @property
    def needs_no_integration_review(self) -> bool:
        return len(self.units) == 1 and self.complexity in ("trivial", "small")


def ordered(plan: Plan) -> list[Unit]:
    """Every unit after those that it depends on."""
    by_id = {unit.id: unit for unit in plan.units}
    sorter = TopologicalSorter({unit.id: unit.depends_on for unit in plan.units})
    return [by_id[unit_id] for unit_id in sorter.static_order()]


def ancestors(plan: Plan) -> dict[str, set[str]]:
    before: dict[str, set[str]] = {}
    for unit in ordered(plan):
        before[unit.id] = set(unit.depends_on).union(*(before[each] for each in unit.depends_on))
    return before


def concurrent_pairs(plan: Plan) -> list[tuple[Unit, Unit]]:
    before = ancestors(plan)
    pairs = combinations(plan.units, 2)
    return [(a, b) for a, b in pairs if a.id not in before[b.id] and b.id not in before[a.id]]


def waves(plan: Plan) -> list[list[str]]:
    """The units' ids in groups, each of which depends only on the groups before it."""
    depth: dict[str, int] = {}
    for unit in ordered(plan):
        depth[unit.id] = 1 + max((depth[each] for each in unit.depends_on), default=-1)
    levels: list[list[str]] = [[] for _ in range(max(depth.values()) + 1)]
    for unit in plan.units:
        levels[depth[unit.id]].append(unit.id)
    return levels


def longest_chains(plan: Plan) -> dict[str, list[Unit]]:
    """For each unit, the slowest chain of work that starts with it."""
    chains: dict[str, list[Unit]] = {}
    for unit in reversed(ordered(plan)):
        following = (chains[other.id] for other in plan.units if unit.id in other.depends_on)
        chains[unit.id] = [unit, *max(following, key=minutes, default=[])]
    return {unit.id: chains[unit.id] for unit in plan.units}


def minutes(units: Iterable[Unit]) -> float:
    return sum(unit.estimated_minutes for unit in units)


def critical_path(plan: Plan) -> list[str]:
    slowest = max(longest_chains(plan).values(), key=lambda chain: (minutes(chain), len(chain)))
    return [unit.id for unit in slowest]


def plan_problems(plan: Plan, is_file: IsFile) -> list[str]:
    """Why the graph cannot run, in words that tell a planner what to change."""
    return list(_shape_problems(plan)) or list(_concurrency_problems(plan, is_file))


def _shape_problems(plan: Plan) -> Iterator[str]:
    ids = [unit.id for unit in plan.units]
    most = MOST_UNITS[plan.complexity]
    if not ids:
        yield "A ready plan needs at least one unit."
    if len(ids) > most:
        yield f"A {plan.complexity} plan has at most {most} unit(s), not {len(ids)}. Merge units."
    if INTEGRATION in ids:
        yield f"The unit id {INTEGRATION!r} is reserved: RoleMux integrates the units itself."
    for repeated in sorted({each for each in ids if ids.count(each) > 1}):
        yield f"Two units have the id {repeated!r}."
    for unit in plan.units:
        for unknown in sorted(set(unit.depends_on) - set(ids)):
            yield f"Unit {unit.id!r} depends on the unknown unit {unknown!r}."


def _concurrency_problems(plan: Plan, is_file: IsFile) -> Iterator[str]:
    try:
        pairs = concurrent_pairs(plan)
    except CycleError as cycle:
        yield f"The dependencies form a cycle: {' -> '.join(cycle.args[1])}."
        return
    for one, other in pairs:
        both = f"Units {one.id!r} and {other.id!r} may run at the same time"
        if shared := overlap(one.scope, other.scope, is_file):
            yield f"{both}, but their scopes overlap: {' and '.join(shared)}. Order, merge or narrow them."
        if one.context_group == other.context_group:
            yield f"{both}, but share the context_group {one.context_group!r}. Order them or use two groups."
