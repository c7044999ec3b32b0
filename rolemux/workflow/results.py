"""A task's control result, with what only this machine can add: live progress and the gate's report."""

import time

from msgspec.structs import replace

from rolemux.outcome import Json, Outcome
from rolemux.tasks.control import control, focus
from rolemux.tasks.family import Family
from rolemux.tasks.gates import gate_voided
from rolemux.workflow.workspace import Workspace


def result(
    workspace: Workspace, task_id: str, *, full: bool = False, recheck: bool = False, waiting: bool = False
) -> Outcome:
    """With `recheck`, a gate whose files have changed reads as review_needed, though nothing is recorded.

    With `waiting`, a plan is in flight for as long as any of its units is.
    """
    family = workspace.family(task_id)
    if waiting and family.running and task_id == family.root.id:
        family = replace(family, running=family.running | {task_id})
    task = focus(family, family.member(task_id))
    if recheck and task.phase == "code_approval":
        from rolemux.workflow.files import gate_is_stale

        if gate_is_stale(workspace, task):
            family = family.with_member(gate_voided(task))
    outcome = control(family, task_id, full=full)
    if outcome.result["status"] == "approval_required":
        from rolemux.workflow.gate_report import with_report

        return with_report(workspace, family, task, outcome)
    running = live_progress(workspace, family, task_id)
    return (
        outcome.adding(**_headline(running[0]), running=running if len(running) > 1 else None)
        if running
        else outcome
    )


def live_progress(workspace: Workspace, family: Family, task_id: str) -> list[Json]:
    """One row for each role or check that is at work on the task or, for a plan, on any of its units."""
    tasks = family.members if task_id == family.root.id else [family.member(task_id)]
    working = [task for task in tasks if task.id in family.running]
    if not working:
        return []
    from rolemux.workflow.activity import activities

    now = time.time()
    return [
        {
            "task_id": task.id,
            "role": activity.seat,
            "model": task.profile(activity.seat).label if task.has_profile(activity.seat) else None,
            "elapsed_seconds": round(now - activity.started),
            "last_activity": activity.doing,
            "idle_seconds": round(now - activity.updated),
        }
        for task in working
        for activity in activities(workspace, task)
    ]


def _headline(row: Json) -> Json:
    return {name: value for name, value in row.items() if name != "task_id"}
