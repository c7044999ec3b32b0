"""Which task a command means, when it is given the beginning of an id, or no id."""

from contextlib import suppress

from msgspec import Struct

from rolemux.engine.open_tasks import OpenTasks
from rolemux.errors import RoleMuxError
from rolemux.gitstore.finished import TaskSurvey, survey
from rolemux.gitstore.memos import read_memo, write_memo
from rolemux.tasks.family import focus
from rolemux.tasks.ids import root_id, starting_with
from rolemux.tasks.task import Task
from rolemux.text import one_line
from rolemux.workspace.workspace import Workspace

_MOST_SHOWN = 20


class PossibleTasks(Struct, frozen=True):
    """The result when a command could mean several tasks."""

    tasks: list[str]


class _Reread(Struct):
    """A stored review that the person has asked for again, which moves no ref."""

    review: str
    latest_tip: str | None
    """The tip of the task that had changed last. Any later change outdates this memo."""


def task_named(workspace: Workspace, typed: str) -> str:
    """The id that `typed` is, or that only it begins. Other text is returned for the caller to refuse."""
    if not typed or workspace.tasks.tip(typed):
        return typed
    names = starting_with(typed, workspace.tasks.ids())
    if len(names) > 1:
        raise _ambiguous(workspace, names, f"{len(names)} ids begin with {typed!r}, so give more of one:")
    return names[0] if names else typed


def current_task(workspace: Workspace, *, own: bool = False, or_finished: bool = False) -> str:
    """The id of this worktree's task, or of the one unfinished task, or else of the task that changed last.

    An open review counts only while it is the latest. `own` is for a command that delivers the person's
    work, whatever was reviewed since. `or_finished` is for a command that also acts on a completed task.
    """
    if workspace.repo.task_id and workspace.tasks.tip(workspace.repo.task_id):
        return workspace.repo.task_id
    tasks = OpenTasks(workspace)
    unfinished = [family.root for family in tasks.unfinished([])]
    names = [task.id for task in unfinished if not task.is_review]
    last = _latest(workspace, tasks.survey, own=own, or_finished=or_finished)
    if last and last not in names:
        is_an_open_review = any(task.id == last and not task.only_gives_a_verdict for task in unfinished)
        if own and _is_completed(workspace, last):
            return last
        if (is_an_open_review and not own) or (or_finished and _is_completed(workspace, last)):
            names.append(last)
    if len(names) > 1:
        raise _ambiguous(workspace, names, f"This could mean {len(names)} tasks, so give the id of one:")
    if names:
        return names[0]
    if last is None:
        raise RoleMuxError("UNKNOWN_TASK", 'There is no task yet. Start one: rolemux run "what to change"')
    return last


def note_reread(workspace: Workspace, review: str) -> None:
    """Makes a stored review the latest task, until any task changes."""
    latest_tip = workspace.tasks.tip(survey(workspace.repo).changed_last or review)
    write_memo(workspace.repo, "reread.json", _Reread(review, latest_tip))


def _latest(workspace: Workspace, found: TaskSurvey, *, own: bool, or_finished: bool) -> str | None:
    """The task that the person dealt with last."""
    last = found.own_last if own else found.changed_last
    if last is None:
        return None
    reread = read_memo(workspace.repo, "reread.json", _Reread)
    if reread and not own and reread.latest_tip == workspace.tasks.tip(last):
        last = reread.review if workspace.tasks.tip(reread.review) else last
    task = _readable(workspace, last)
    if or_finished and task and task.only_gives_a_verdict:  # A hook asked for that review.
        last = found.own_last or last
    return root_id(last) if workspace.tasks.tip(root_id(last)) else last


def _readable(workspace: Workspace, task_id: str) -> Task | None:
    with suppress(RoleMuxError):
        return workspace.tasks.find(task_id)
    return None


def _is_completed(workspace: Workspace, task_id: str) -> bool:
    families = workspace.families([], task_id)
    return any(focus(family, family.root).phase == "completed" for family in families)


def _ambiguous(workspace: Workspace, names: list[str], heading: str) -> RoleMuxError:
    tasks = [task for name in names if (task := _readable(workspace, name))]
    tasks.sort(key=lambda task: task.created_at, reverse=True)
    lines = [heading]
    for task in tasks[:_MOST_SHOWN]:
        lines.append(f"  {task.id}  {one_line(task.text, 50)}")
    if len(tasks) > _MOST_SHOWN:
        lines.append("  and more: see `rolemux list`")
    return RoleMuxError("AMBIGUOUS_TASK", "\n".join(lines), result=PossibleTasks([task.id for task in tasks]))
