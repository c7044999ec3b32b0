"""Which tasks are open, and which one a command means when it is given no id."""

from msgspec import Struct

from rolemux.errors import RoleMuxError
from rolemux.gitstore.finished import TaskSurvey, survey
from rolemux.outcome import Advisory
from rolemux.tasks.family import Family, focus
from rolemux.tasks.ids import root_id
from rolemux.tasks.task import FINAL, ReviewKind, Task
from rolemux.text import one_line
from rolemux.workspace.workspace import Workspace

_MOST_SHOWN = 20


class PossibleTasks(Struct, frozen=True):
    """The result when a missing id could mean several tasks."""

    tasks: list[str]


def open_families(workspace: Workspace, unreadable: list[Advisory]) -> list[Family]:
    return _open_among(workspace, survey(workspace.repo), unreadable)


def current_task(workspace: Workspace, *, own: bool = False) -> str:
    """The id of this worktree's task; or of the one open task but for reviews; or of the last changed.

    `own` is for a command that takes the person's work further, whatever they or a hook had reviewed since.
    """
    if workspace.repo.task_id and workspace.tasks.tip(workspace.repo.task_id):
        return workspace.repo.task_id
    found = survey(workspace.repo)
    tasks = []
    for family in _open_among(workspace, found, []):
        if not isinstance(family.root.kind, ReviewKind):
            tasks.append(family.root)
    if len(tasks) == 1:
        return tasks[0].id
    if tasks:
        raise _ambiguous(tasks)
    last = found.own_last if own else found.changed_last
    if last is None:
        raise RoleMuxError("UNKNOWN_TASK", 'There is no task yet. Start one: rolemux run "what to change"')
    root = root_id(last)
    return root if workspace.tasks.tip(root) else last


def _ambiguous(tasks: list[Task]) -> RoleMuxError:
    tasks = sorted(tasks, key=lambda task: task.created_at, reverse=True)
    lines = [f"{len(tasks)} tasks are open, so give the id of one:"]
    for task in tasks[:_MOST_SHOWN]:
        lines.append(f"  {task.id}  {one_line(task.text, 60)}")
    if len(tasks) > _MOST_SHOWN:
        lines.append("  and more: see `rolemux list --open`")
    return RoleMuxError("AMBIGUOUS_TASK", "\n".join(lines), result=PossibleTasks([task.id for task in tasks]))


def _open_among(workspace: Workspace, found: TaskSurvey, unreadable: list[Advisory]) -> list[Family]:
    if not found.unfinished:
        return []
    return [family for family in workspace.families(unreadable, *found.unfinished) if _is_open(family)]


def _is_open(family: Family) -> bool:
    return family.root.phase not in FINAL and focus(family, family.root).phase not in FINAL
