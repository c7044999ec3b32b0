"""`run`: chains the steps, and stops at every gate, question and failure."""

from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait

from rolemux.outcome import Advisory, Outcome
from rolemux.tasks.control import as_it_stands
from rolemux.tasks.family import Family
from rolemux.tasks.ids import child_id, root_id
from rolemux.tasks.steps import can_resume
from rolemux.tasks.task import FINAL, Task
from rolemux.workflow import starting, steps
from rolemux.workflow.detaching import detach_operation
from rolemux.workflow.files import gate_is_stale, is_edited
from rolemux.workflow.operation import thread_pool
from rolemux.workflow.results import result
from rolemux.workflow.workspace import Workspace


def run_new(
    workspace: Workspace,
    text: str,
    *,
    scope: str | None = None,
    checks: Sequence[str] = (),
    generate: Sequence[str] = (),
    task_id: str | None = None,
    detach: bool = False,
) -> Outcome:
    task = starting.start_task(
        workspace, text, scope=scope, checks=checks, generate=generate, task_id=task_id
    )
    return resume(workspace, task.id, detach=detach).advising(
        *starting.project_profiles(workspace.config, task)
    )


def resume(workspace: Workspace, task_id: str, *, detach: bool = False) -> Outcome:
    family = workspace.family(task_id)
    with workspace.claim(family.root.id):
        if not detach:
            return run_to_a_stop(workspace, family.root.id)
        workspace.require_here(family.root)
        return detach_operation(workspace, family.root.id, "run")


def run_to_a_stop(workspace: Workspace, task_id: str) -> Outcome:
    """For the holder of the task's claim. What had failed before this run is retried once."""
    advisories = _chain(workspace, task_id)
    family = workspace.family(task_id)
    if family.root.phase == "working":
        advisories += [] if family.integration else _run_units(workspace, family)
        family = workspace.family(task_id)
        if all(family.is_approved(unit.id) for unit in family.plan.units):
            advisories += _chain(workspace, starting.start_integration(workspace, root_id(task_id)).id)
    outcome = result(workspace, task_id)
    return outcome.advising(*(each for each in dict.fromkeys(advisories) if each not in outcome.advisories))


def _chain(workspace: Workspace, task_id: str) -> list[Advisory]:
    """Takes one task from step to step for as long as no person is needed."""
    advisories: list[Advisory] = []
    with workspace.claim(task_id):
        outcome = _first_step(
            workspace, as_it_stands(workspace.family(task_id), workspace.tasks.load(task_id))
        )
        while outcome:
            advisories += outcome.advisories
            outcome = _next_step(workspace, workspace.tasks.load(task_id))
    return advisories


def _first_step(workspace: Workspace, task: Task) -> Outcome | None:
    stalled = task.halt is not None and task.halt.status == "no_progress"
    edited_by_hand = gate_is_stale(workspace, task) or (stalled and is_edited(workspace, task))
    return (
        steps.retry(workspace, task.id) if edited_by_hand or can_resume(task) else _next_step(workspace, task)
    )


def _next_step(workspace: Workspace, task: Task) -> Outcome | None:
    if task.halt or task.question or task.open_gate or task.phase in (*FINAL, "working"):
        return None
    if task.phase == "planning":
        return steps.retry(workspace, task.id, subject="Begin planning")
    if task.phase == "implementing":
        return steps.implement(workspace, task.id)
    return steps.review_step(workspace, task.id, "plan review" if task.is_plan else "code review")


def _run_units(workspace: Workspace, family: Family) -> list[Advisory]:
    """Once one unit needs a person, those under way run to their own stop and no further one starts."""
    plan_id, most = family.root.id, workspace.config.values.max_parallel
    advisories: list[Advisory] = []
    working: dict[Future[list[Advisory]], str] = {}
    tried: set[str] = set()
    with thread_pool(most) as pool:
        while True:
            family = workspace.family(plan_id)
            is_stuck = any(not family.is_approved(name) for name in tried - set(working.values()))
            for name in [] if is_stuck else _runnable(family, tried)[: most - len(working)]:
                tried.add(name)
                working[pool.submit(_run_unit, workspace, plan_id, name)] = name
            if not working:
                return advisories
            for finished in wait(working, return_when=FIRST_COMPLETED).done:
                del working[finished]
                advisories += finished.result()


def _runnable(family: Family, tried: set[str]) -> list[str]:
    begun = {name for name, task in family.children.items() if task.phase not in FINAL}
    ready = {unit.id for unit in family.ready_units()}
    return [unit.id for unit in family.by_priority() if unit.id in (begun | ready) - tried]


def _run_unit(workspace: Workspace, plan_id: str, unit_id: str) -> list[Advisory]:
    starting.start_unit(workspace, plan_id, unit_id)
    return _chain(workspace, child_id(plan_id, unit_id))
