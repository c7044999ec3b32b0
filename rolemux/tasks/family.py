"""A plan with its units and its integration. Any other task is a family of one."""

from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from rolemux.errors import RoleMuxError
from rolemux.tasks.ids import INTEGRATION, root_id, unit_name
from rolemux.tasks.plan import Plan, Unit, longest_chains, minutes, ordered
from rolemux.tasks.task import CandidateKind, Spending, Task, with_agents
from rolemux.tasks.turns import INTERRUPTED, halted
from rolemux.tasks.usage import Usage

CandidateResult = Literal["passed", "failed_checks", "stopped", "unfinished"]


def result_of(candidate: Task) -> CandidateResult:
    """How far a race's candidate has come."""
    if candidate.phase == "raced":
        return "passed"
    if candidate.failed_check and not candidate.is_running:
        return "failed_checks"
    if candidate.halt or candidate.question:
        return "stopped"
    return "unfinished"


def _as_a_losers(row: Spending) -> Spending:
    return replace(row, role="candidate")


def tree_owner(task: Task) -> str:
    """The id of the task whose worktree `task` works in: its plan's, or else its own."""
    return task.id if isinstance(task.kind, CandidateKind) else root_id(task.id)


class Family(Struct, frozen=True):
    root: Task
    children: dict[str, Task] = {}
    """By unit id; the integration is under INTEGRATION."""
    running: frozenset[str] = frozenset()
    """The members whose lock another process holds."""
    elsewhere: frozenset[str] = frozenset()
    """The members that live in another checkout."""
    candidates: dict[str, Task] = {}
    """Those of the root's race, by label. They are no members: each has files of its own."""

    @property
    def members(self) -> list[Task]:
        return [self.root, *self.children.values()]

    @property
    def integration(self) -> Task | None:
        return self.children.get(INTEGRATION)

    @property
    def plan(self) -> Plan:
        if not self.root.is_plan or self.root.plan is None:
            why = (
                "has no plan yet"
                if self.root.is_plan
                else f"is a {self.root.kind.name} task, which has no plan"
            )
            message = f"{self.root.id} {why}. Run `rolemux status {self.root.id}` to see its next step."
            raise RoleMuxError("WRONG_PHASE", message)
        return self.root.plan

    @property
    def started_units(self) -> list[Task]:
        """Those of the current plan, each after the ones it depends on."""
        units = ordered(self.root.plan) if self.root.is_plan and self.root.plan else []
        return [self.children[unit.id] for unit in units if unit.id in self.children]

    @property
    def units_as_they_wrote(self) -> list[Task]:
        """The started units, the approved ones first: an open one may have extended its scope over theirs."""
        return sorted(self.started_units, key=lambda unit: unit.phase != "approved")

    @property
    def authors(self) -> list[Task]:
        """The members whose files make up the change, in the order in which they wrote."""
        if not self.root.is_plan:
            return [self.root]
        return [*self.units_as_they_wrote, *filter(None, [self.integration])]

    def member(self, task_id: str) -> Task:
        return next(task for task in self.members if task.id == task_id)

    def with_member(self, task: Task) -> "Family":
        if task.id == self.root.id:
            return replace(self, root=task)
        return replace(self, children={**self.children, unit_name(task.id): task})

    @property
    def spenders(self) -> list[Task]:
        """The members and the candidates. What a loser spent is filed under the role `candidate`."""
        winner = self.root.race.winner if self.root.race else ""
        candidates = (
            task
            if label == winner
            else with_agents(task, spending=tuple(map(_as_a_losers, task.agents.spending)))
            for label, task in self.candidates.items()
        )
        return [*self.members, *candidates]

    def usage_by_role(self) -> dict[tuple[str, str], Usage]:
        """Over all members, for each role and model."""
        sums: dict[tuple[str, str], Usage] = {}
        for row in (row for task in self.spenders for row in task.agents.spending):
            key = (row.role, f"{row.provider}/{row.model}")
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


def as_it_stands(family: Family, task: Task) -> Task:
    """The task as a reader should see it: an open operation whose lock nobody holds was interrupted."""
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
