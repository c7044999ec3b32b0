"""Takes one step, or chains steps and stops at every gate, question and failure.

`work` is what each operation does. The caller hands it in, so that the engine need not know of races.
"""

from collections.abc import Iterable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait

from msgspec.structs import replace

from rolemux.engine import starting
from rolemux.engine.branch_fixes import is_rejected_for_a_fix
from rolemux.engine.driver import Action, operate, taking
from rolemux.engine.notifying import notified
from rolemux.engine.standing import standing
from rolemux.outcome import Advisory, Outcome, Refused
from rolemux.tasks.failed_checks import could_not_start, is_about_a_disowned_check
from rolemux.tasks.family import Family, as_it_stands
from rolemux.tasks.ids import child_id, root_id
from rolemux.tasks.next_step import Step, next_step
from rolemux.tasks.reviewing import CHANGES_REQUESTED
from rolemux.tasks.standing import Standing
from rolemux.tasks.steps import can_resume, for_retry, for_step
from rolemux.tasks.task import FINAL, Task
from rolemux.tasks.turns import without_halt
from rolemux.tasks.unread_plans import passed_unread, passes_unread
from rolemux.tree.place import home_of, is_mirrored, require_here
from rolemux.tree.scope_entries import shared_files
from rolemux.tree.view import is_edited_for_a_step, view
from rolemux.workspace.workspace import Workspace, timestamp


def take_step(
    workspace: Workspace,
    task_id: str,
    step: Step,
    work: Action,
    *,
    detach: bool = False,
    chained: bool = False,
    fresh_session: bool = False,
    feedback: str | None = None,
) -> Outcome[Standing]:
    """Begins one operation and drives it to its end. `fresh_session` and `feedback` are for a retry."""
    with taking(workspace, task_id) as task:
        edited = is_edited_for_a_step(workspace, task)
        command: str = step
        if step == "retry":
            ready = for_retry(task, edited, fresh_session=fresh_session, feedback=feedback)
            ready = replace(ready, driven=chained or task.driven)
            command = task.command or step
            subject = _retry_subject(task, fresh_session)
        else:
            ready = replace(for_step(task, step, edited), driven=chained)
            subject = f"Begin {step}"
        return operate(
            workspace, task, ready, command, detach=detach, subject=subject, work=work, notify=not chained
        )


def _retry_subject(task: Task, fresh_session: bool) -> str:
    if fresh_session:
        return "Retry in a fresh session"
    if task.is_plan and not task.command:
        return "Begin planning"
    return "Retry"


def run_to_a_stop(workspace: Workspace, task_id: str, command: str, work: Action) -> Outcome[Standing]:
    """Takes a task and its units as far as they go, for the holder of its claim.

    What had failed before this run is retried once.
    """
    workspace = home_of(workspace, workspace.tasks.load(task_id))
    before = workspace.family(task_id).members
    try:
        advisories = _run_family(workspace, task_id, work)
    except Refused as refused:
        has_moved = workspace.family(task_id).members != before
        if not has_moved or not isinstance(result := refused.outcome.result, Standing):
            raise
        return notified(workspace, refused.outcome.with_result(result), command)
    outcome = standing(workspace, task_id, recheck=True).advising(*advisories)
    has_moved = workspace.family(task_id).members != before
    return notified(workspace, outcome, command) if has_moved else outcome


def _run_family(workspace: Workspace, task_id: str, work: Action) -> list[Advisory]:
    advisories = chain(workspace, task_id, work) + _pass_unread(workspace, task_id)
    if is_rejected_for_a_fix(workspace, workspace.tasks.load(task_id)):
        workspace.record(task_id, "Go on to mend the findings", without_halt)
        advisories += chain(workspace, task_id, work)
    family = workspace.family(task_id)
    if family.root.phase == "working":
        if not family.integration:
            advisories += _run_units(workspace, family, work)
        family = workspace.family(task_id)
        if all(family.is_approved(unit.id) for unit in family.plan.units):
            integration = starting.start_integration(workspace, root_id(task_id))
            advisories += chain(workspace, integration.id, work)
    return advisories


def _pass_unread(workspace: Workspace, task_id: str) -> list[Advisory]:
    task = workspace.tasks.load(task_id)
    if not passes_unread(task):
        return []
    require_here(workspace, task)
    if not workspace.confinement().confining:
        return [Advisory("NO_SANDBOX", "No sandbox works here, so the plan waits for a person after all.")]
    subject = "Pass the plan on its reviewer's approval; no person has read it"
    workspace.record_over(task, passed_unread(task, timestamp()), subject)
    workspace.announce(task_id, subject)
    return []


def chain(workspace: Workspace, task_id: str, work: Action) -> list[Advisory]:
    """Takes one task from step to step for as long as no person is needed."""
    advisories: list[Advisory] = []
    with workspace.claim(task_id):
        task = as_it_stands(workspace.family(task_id), workspace.tasks.load(task_id))
        step = next_step(task).step
        if _needs_a_retry(workspace, task):
            step = "retry"
        elif task.halt == CHANGES_REQUESTED and is_mirrored(workspace, task) and view(workspace, task).edited:
            step = "code review"
        while step:
            advisories += take_step(workspace, task_id, step, work, chained=True).advisories
            step = next_step(workspace.tasks.load(task_id)).step
    return advisories


def _needs_a_retry(workspace: Workspace, task: Task) -> bool:
    if could_not_start(task):
        return True
    stalled = is_about_a_disowned_check(task) or (task.halt is not None and task.halt.status == "no_progress")
    awaits_review = task.open_gate or (task.halt and task.halt.status == "review_needed")
    if awaits_review:
        files = view(workspace, task)
        if files.missing:  # Single files that the person has put back are their edit.
            return not (files.is_all_missing or files.is_undone)
        return files.is_stale or not task.open_gate
    if task.halt and task.halt.code == "SCOPE_VIOLATION":
        return all(map(workspace.scope(task).covers, task.halt.paths))
    return can_resume(task) or (stalled and bool(view(workspace, task).edited))


def _run_units(workspace: Workspace, family: Family, work: Action) -> list[Advisory]:
    """Runs a plan's units side by side. Once one needs a person, no further one starts."""
    plan_id, most = family.root.id, workspace.config.values.max_parallel
    advisories: list[Advisory] = []
    working: dict[Future[list[Advisory]], str] = {}
    tried: set[str] = set()
    with ThreadPoolExecutor(most) as pool:
        while True:
            family = workspace.family(plan_id)
            is_stuck = any(not family.is_approved(name) for name in tried - set(working.values()))
            for name in _runnable(family, tried):
                if is_stuck or len(working) == most or _must_wait(workspace, family, name, working.values()):
                    continue
                tried.add(name)
                working[pool.submit(_run_unit, workspace, plan_id, name, work)] = name
            if not working:
                return advisories
            for finished in wait(working, return_when=FIRST_COMPLETED).done:
                del working[finished]
                advisories += finished.result()


def _runnable(family: Family, tried: set[str]) -> list[str]:
    begun = {name for name, task in family.children.items() if task.phase not in FINAL}
    ready = {unit.id for unit in family.ready_units()}
    return [unit.id for unit in family.by_priority() if unit.id in (begun | ready) - tried]


def _must_wait(workspace: Workspace, family: Family, name: str, working: Iterable[str]) -> bool:
    """Whether a unit shares files with one that is at work, as in a plan that 0.1.0 stored it may."""
    scopes = {unit.id: family.children.get(unit.id, unit).scope for unit in family.plan.units}
    return any(shared_files(workspace, scopes[name], scopes.get(other, ())) for other in working)


def _run_unit(workspace: Workspace, plan_id: str, unit_id: str, work: Action) -> list[Advisory]:
    starting.start_unit(workspace, plan_id, unit_id)
    return chain(workspace, child_id(plan_id, unit_id), work)
