"""`work start`, `work integrate` and `work adopt`."""

from rolemux.engine import starting
from rolemux.engine.driver import take_step
from rolemux.engine.recovery import recovered
from rolemux.engine.task_files import with_files
from rolemux.errors import RoleMuxError
from rolemux.gitstore.changes import delta, no_longer_ignored, write_snapshot
from rolemux.outcome import Outcome
from rolemux.tasks import amendments
from rolemux.tasks.ids import root_id
from rolemux.tasks.looks import Look, with_look
from rolemux.tasks.standing import Standing
from rolemux.tasks.steps import for_adopt
from rolemux.tasks.task import Task
from rolemux.workspace.files import baseline_of, current_change, recorded_change, waits_at_its_gate
from rolemux.workspace.oversize import within_limits
from rolemux.workspace.privacy import persons_text
from rolemux.workspace.standing import standing
from rolemux.workspace.workspace import Workspace


def work_start(workspace: Workspace, plan_id: str, unit_id: str) -> Outcome[Standing]:
    workspace = with_files(workspace, plan_id)
    return standing(workspace, starting.start_unit(workspace, _plan_id(workspace, plan_id), unit_id).id)


def work_integrate(workspace: Workspace, plan_id: str, *, detach: bool = False) -> Outcome[Standing]:
    workspace = with_files(workspace, plan_id)
    task = starting.start_integration(workspace, _plan_id(workspace, plan_id))
    if task.phase == "completed" or waits_at_its_gate(workspace, task):
        return standing(workspace, task.id)
    return take_step(workspace, task.id, "work integrate", detach=detach)


def _plan_id(workspace: Workspace, task_id: str) -> str:
    workspace.tasks.load(task_id)
    return root_id(task_id)


def adopt(workspace: Workspace, task_id: str, note: str) -> Outcome[Standing]:
    workspace = with_files(workspace, task_id)
    note = persons_text(workspace, note, "note")
    task = workspace.acting_task(task_id)
    with workspace.claim(task.id):
        workspace.require_here(task)
        for_adopt(recovered(workspace, workspace.tasks.load(task.id)))
        change = current_change(workspace, task)
        if halt := within_limits(workspace.repo, change, {}).halt:
            raise RoleMuxError(halt.code, halt.message)
        if not change:
            message = f"Nothing in the scope of {task.id} has changed. Edit the files, then adopt them."
            raise RoleMuxError("WRONG_PHASE", message)
        look = Look(
            snapshot=write_snapshot(workspace.repo, change),
            changed_files=tuple(change),
            touched=tuple(delta(recorded_change(workspace, task), change)),
            writer="either",
            users_own=tuple(no_longer_ignored(baseline_of(workspace, task), change)),
        )

        def adopted(task: Task) -> Task:
            return amendments.adopted(with_look(for_adopt(recovered(workspace, task)), look), note)

        workspace.record(task.id, f"Adopt the files: {note}", adopted)
        return standing(workspace, task.id)
