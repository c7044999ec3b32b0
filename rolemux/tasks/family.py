"""A plan with its units and its integration. Any other task is a family of one."""

from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from rolemux.errors import RoleMuxError
from rolemux.tasks.ids import INTEGRATION, root_id, unit_name
from rolemux.tasks.plan import Plan, Unit, longest_chains, minutes, ordered
from rolemux.tasks.task import CandidateKind, Task, with_agents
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
        root = self.root
        if root.is_plan and root.plan is not None:
            return root.plan
        if root.is_plan:
            why = "has no plan yet"
        else:
            why = f"is a {root.kind.name} task, which has no plan"
        message = f"{root.id} {why}. Run `rolemux status {root.id}` to see its next step."
        raise RoleMuxError("WRONG_PHASE", message)

    @property
    def started_units(self) -> list[Task]:
        """The started units of the current plan, each after the ones it depends on."""
        if not (self.root.is_plan and self.root.plan):
            return []
        return [self.children[unit.id] for unit in ordered(self.root.plan) if unit.id in self.children]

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
        spenders = self.members
        for label, task in self.candidates.items():
            if label != self.winner:
                spending = tuple(replace(row, role="candidate") for row in task.agents.spending)
                task = with_agents(task, spending=spending)
            spenders.append(task)
        return spenders

    @property
    def winner(self) -> str:
        """The label of the candidate that has won the root's race. Empty if none has."""
        return self.root.race.winner if self.root.race else ""

    def usage_by_role(self) -> dict[tuple[str, str], Usage]:
        """The usage of all members and candidates, for each role and model."""
        sums: dict[tuple[str, str], Usage] = {}
        for task in self.spenders:
            for row in task.agents.spending:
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
        ready = []
        for unit in self.by_priority():
            if unit.id not in self.children and all(map(self.is_approved, unit.depends_on)):
                ready.append(unit)
        return ready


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
    if family.integration:
        return family.integration
    for unit in family.started_units:
        if needs_attention(family, unit):
            return unit
    return task
