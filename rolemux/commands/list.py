"""`list`: every task, the newest first."""

from msgspec import Struct

from rolemux.outcome import Advisory, Outcome
from rolemux.tasks.family import Family
from rolemux.tasks.standing import standing_of
from rolemux.tasks.task import Task
from rolemux.text import one_line
from rolemux.workspace.current import open_families
from rolemux.workspace.workspace import Workspace


class Listed(Struct, frozen=True):
    id: str
    phase: str
    kind: str
    status: str
    next_action: str
    elsewhere: bool | None
    title: str
    created_at: str


class Listing(Struct, frozen=True):
    tasks: list[Listed]


def list_tasks(workspace: Workspace, *, only_open: bool = False) -> Outcome[Listing]:
    unreadable: list[Advisory] = []
    families = open_families(workspace, unreadable) if only_open else workspace.families(unreadable)
    groups = [[_listed(family, task) for task in family.members] for family in families]
    groups.sort(key=lambda members: members[0].created_at, reverse=True)
    return Outcome(Listing([row for members in groups for row in members])).advising(*unreadable)


def _listed(family: Family, task: Task) -> Listed:
    outcome = standing_of(family, task.id)
    return Listed(
        id=task.id,
        phase=outcome.about.phase,
        kind=task.kind,
        status=outcome.result.status,
        next_action=outcome.result.next_action,
        elsewhere=outcome.result.elsewhere,
        title=one_line(task.unit.objective if task.unit else task.text[:400], 60),
        created_at=task.created_at,
    )
