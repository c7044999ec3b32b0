"""A task's standing, with what only this machine can add: live progress and the gate's report."""

import time

from msgspec.structs import replace

from rolemux.engine.open_tasks import OpenTasks
from rolemux.errors import RoleMuxError
from rolemux.gitstore.task_store import reading_objects
from rolemux.outcome import Advisory, Outcome
from rolemux.tasks.family import Family, focus
from rolemux.tasks.standing import Progress, Standing, standing_of, succeeded
from rolemux.tasks.task import Task
from rolemux.tree.place import line_here, worktree_path
from rolemux.workspace.activity import activities
from rolemux.workspace.workspace import Workspace


def standing(
    workspace: Workspace, task_id: str, *, full: bool = False, recheck: bool = False, waiting: bool = False
) -> Outcome[Standing]:
    """Where a task stands, and what comes next.

    With `recheck`, a gate whose files have changed reads as review_needed, though nothing is recorded.
    With `waiting`, a plan is in flight for as long as any of its units is.
    """
    family = workspace.family(task_id)
    if waiting and family.running and task_id == family.root.id:
        family = replace(family, running=family.running | {task_id})
    if _depends_on_the_files(workspace, family, focus(family, family.member(task_id))):
        # This loads the working tree's readers and diffs, which `status` is otherwise quicker without.
        from rolemux.engine.gate_report import standing_with_files

        with workspace.repo.only_looking(), reading_objects(task_id):
            outcome = standing_with_files(workspace, family, task_id, full=full, recheck=recheck)
    else:
        outcome = standing_of(family, task_id, full=full)
    outcome = outcome.with_fields(worktree=worktree_path(workspace, family.member(task_id)))
    if outcome.about.phase == "completed":
        outcome = OpenTasks(workspace).with_state(family, outcome)
    return _with_progress(outcome, live_progress(workspace, family, task_id))


def at_a_glance(
    workspace: Workspace, family: Family, task_id: str, trouble: list[Advisory]
) -> Outcome[Standing]:
    """What `status` would say, without the gate's report, for a list of tasks. One failure hides no row."""
    task = focus(family, family.member(task_id))
    if not _depends_on_the_files(workspace, family, task):
        return standing_of(family, task_id)
    from rolemux.engine.gate_report import standing_as_the_files_are

    try:
        with workspace.repo.only_looking(), reading_objects(task.id):
            return standing_as_the_files_are(workspace, family, task_id)
    except RoleMuxError as error:
        trouble.append(Advisory(error.code, error.message))
        return standing_of(family, task_id)


def reported(workspace: Workspace, task_id: str, *, recheck: bool = False) -> Outcome[Standing]:
    """The standing with exit code 0, for a command that did its job whatever the task's status."""
    return succeeded(standing(workspace, task_id, recheck=recheck))


def live_progress(workspace: Workspace, family: Family, task_id: str) -> list[Progress]:
    """One row for each role or check that is at work on the task or, for a plan, on any of its units."""
    tasks = family.members if task_id == family.root.id else [family.member(task_id)]
    racing = [task for task in family.candidates.values() if workspace.claims.is_running(task.id)]
    now = time.time()
    rows = []
    for task in [each for each in tasks if each.id in family.running] + racing:
        for activity in activities(workspace, task):
            row = Progress(
                task_id=task.id,
                role=activity.role,
                model=task.profile(activity.role).label if task.has_profile(activity.role) else None,
                elapsed_seconds=round(now - activity.started),
                last_activity=activity.doing,
                idle_seconds=round(now - activity.updated),
            )
            rows.append(row)
    return rows


def _depends_on_the_files(workspace: Workspace, family: Family, task: Task) -> bool:
    if task.id in family.running or task.phase == "abandoned":
        return False
    if task.open_gate or (task.halt and task.halt.status == "review_needed"):
        return True
    line = line_here(workspace, task)
    return line is not None and line.undone is not None


def _with_progress(outcome: Outcome[Standing], running: list[Progress]) -> Outcome[Standing]:
    if not running or outcome.result.approval_id:
        return outcome
    first = running[0]
    return outcome.with_fields(
        role=first.role,
        model=first.model,
        elapsed_seconds=first.elapsed_seconds,
        last_activity=first.last_activity,
        idle_seconds=first.idle_seconds,
        running=tuple(running) if len(running) > 1 else (),
    )
