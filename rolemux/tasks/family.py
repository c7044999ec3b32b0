"""A plan with its units and its integration. Any other task is a family of one."""

from collections.abc import Iterable

from msgspec import Struct
from msgspec.structs import replace

from rolemux.errors import RoleMuxError
from rolemux.tasks.ids import INTEGRATION, child_id
from rolemux.tasks.plan import Plan, Unit, ancestors, longest_chains, minutes, ordered
from rolemux.tasks.scope import Scope
from rolemux.tasks.task import FORMAT, Brief, Session, Task
from rolemux.tasks.usage import Usage


class Family(Struct, frozen=True):
    root: Task
    children: dict[str, Task] = {}
    """By unit id; the integration is under INTEGRATION."""
    running: frozenset[str] = frozenset()
    """The members whose lock another process holds."""
    elsewhere: frozenset[str] = frozenset()
    """The members that live in another checkout."""

    @property
    def members(self) -> list[Task]:
        return [self.root, *self.children.values()]

    @property
    def integration(self) -> Task | None:
        return self.children.get(INTEGRATION)

    @property
    def plan(self) -> Plan:
        if not self.root.is_plan or self.root.plan is None:
            why = "has no plan yet" if self.root.is_plan else f"is a {self.root.kind} task, which has no plan"
            message = f"{self.root.id} {why}. Run `rolemux status {self.root.id}` to see its next step."
            raise RoleMuxError("WRONG_PHASE", message)
        return self.root.plan

    @property
    def started_units(self) -> list[Task]:
        """Those of the current plan, each after the ones it depends on."""
        units = ordered(self.root.plan) if self.root.is_plan and self.root.plan else []
        return [self.children[unit.id] for unit in units if unit.id in self.children]

    def member(self, task_id: str) -> Task:
        return next(task for task in self.members if task.id == task_id)

    def with_member(self, task: Task) -> "Family":
        if task.id == self.root.id:
            return replace(self, root=task)
        return replace(self, children={**self.children, task.id.partition("--")[2]: task})

    def usage_by_seat(self) -> dict[tuple[str, str], Usage]:
        """Over all members, for each seat and model."""
        sums: dict[tuple[str, str], Usage] = {}
        for row in (row for task in self.members for row in task.spending):
            key = (row.seat, f"{row.provider}/{row.model}")
            sums[key] = sums.get(key, Usage()) + row.usage
        return sums

    def is_approved(self, unit_id: str) -> bool:
        return unit_id in self.children and self.children[unit_id].phase == "approved"

    def by_priority(self) -> list[Unit]:
        """The units, the one that heads the longest chain of remaining work first."""
        chains = longest_chains(self.plan)
        return sorted(self.plan.units, key=lambda unit: -minutes(chains[unit.id]))

    def ready_units(self) -> list[Unit]:
        if self.root.phase != "working":
            return []
        waiting = (unit for unit in self.by_priority() if unit.id not in self.children)
        return [unit for unit in waiting if all(map(self.is_approved, unit.depends_on))]


def unit_task(family: Family, unit_id: str, home: str, now: str) -> Task:
    root, plan = family.root, family.plan
    unit = plan.unit(unit_id)
    if unit is None:
        names = ", ".join(each.id for each in plan.units)
        raise RoleMuxError("UNKNOWN_UNIT", f"{root.id} has no unit {unit_id[:80]!r}. Choose from {names}.")
    _require_approved_units(family, unit.depends_on, f"Unit {unit.id}")
    before = ancestors(plan)[unit.id]
    lane = [
        each.id for each in ordered(plan) if each.id in before and each.context_group == unit.context_group
    ]
    # The panel joins the final code review, which for a one-unit plan is the unit's own.
    panel = root.settings.panel if plan.needs_no_integration_review else ()
    return Task(
        format=FORMAT,
        id=child_id(root.id, unit.id),
        kind="unit",
        phase="implementing",
        text=root.text,
        created_at=now,
        home=home,
        settings=replace(root.settings, panel=panel),
        scope=unit.scope,
        checks=unit.checks,
        generate=unit.generate,
        unit=unit,
        brief=Brief("start"),
        sessions=_implementer_session(family, lane[-1]) if lane else {},
    )


def integration_task(family: Family, home: str, now: str) -> Task:
    root, plan = family.root, family.plan
    _require_approved_units(family, [unit.id for unit in plan.units], "Integration")
    units = family.started_units
    scope = Scope(_union(unit.scope for unit in units))
    strays = _union(unit.out_of_scope for unit in units)
    alone = plan.needs_no_integration_review
    return Task(
        format=FORMAT,
        id=child_id(root.id, INTEGRATION),
        kind="integration",
        phase="code_review",
        text=root.text,
        created_at=now,
        home=home,
        settings=root.settings,
        scope=scope.entries,
        checks=_union([*(unit.checks for unit in units), root.checks]),
        generate=_union([*(unit.generate for unit in units), root.generate]),
        plan=plan,
        directions=tuple(each for task in (root, *units) for each in task.directions if each.kind != "note"),
        summary=units[0].summary if alone else plan.summary,
        baseline_fixed=True,
        generated={path: blob for unit in units for path, blob in unit.generated.items()},
        out_of_scope=tuple(path for path in strays if not scope.covers(path)),
        already_modified=_union(unit.already_modified for unit in units),
        unseen=_union(unit.unseen for unit in units),
        unshown=units[0].unshown if alone else (),
        reviewed=units[0].reviewed if alone else None,
        unit_findings=tuple(
            replace(finding, unit=unit.id.partition("--")[2])
            for unit in units
            for finding in unit.open_findings
        ),
        # With one unit there is nothing to integrate, and feedback goes to the session that wrote the code.
        sessions=_implementer_session(family, plan.units[0].id) if alone else {},
    )


def _require_approved_units(family: Family, unit_ids: Iterable[str], who: str) -> None:
    look = f"Run `rolemux status {family.root.id}` to see the next step."
    if family.root.phase != "working":
        state = "is finished" if family.root.phase in ("completed", "abandoned") else "is not approved yet"
        raise RoleMuxError("WRONG_PHASE", f"The plan {family.root.id} {state}. {look}")
    if waiting := [each for each in unit_ids if not family.is_approved(each)]:
        raise RoleMuxError("WRONG_PHASE", f"{who} waits for the approval of {', '.join(waiting)}. {look}")


def _implementer_session(family: Family, unit_id: str) -> dict[str, Session]:
    session = family.children[unit_id].sessions.get("implementer")
    profile = family.root.profile("implementer")
    if session is None or (session.provider, session.model) != (profile.provider, profile.model):
        return {}
    return {"implementer": replace(session, briefed=False, cut_short=False, directions_heard=0)}


def _union(groups: Iterable[Iterable[str]]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(item for group in groups for item in group))
