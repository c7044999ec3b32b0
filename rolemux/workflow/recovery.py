"""Joining, stopping, ending and adopting a task."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager

from rolemux.config.trust import refuse_in_worker
from rolemux.errors import EXIT_FAILED, RoleMuxError
from rolemux.gitstore.changes import no_longer_ignored, write_snapshot
from rolemux.outcome import Advisory, Outcome
from rolemux.tasks import amendments
from rolemux.tasks.authoring import with_change
from rolemux.tasks.steps import for_adopt, refusal
from rolemux.tasks.task import FINAL, Task
from rolemux.workflow.activity import recovered
from rolemux.workflow.deciding import finish_pull_requests
from rolemux.workflow.detaching import saved_ending
from rolemux.workflow.driver import operation_result
from rolemux.workflow.files import baseline_of, current_change
from rolemux.workflow.privacy import persons_text
from rolemux.workflow.results import result
from rolemux.workflow.steps import acting_task
from rolemux.workflow.workspace import Workspace

_POLL_SECONDS = 0.05
_CANCEL_PATIENCE_SECONDS = 60


def with_its_children(workspace: Workspace, task_id: str) -> list[Task]:
    family = workspace.family(task_id)
    return family.members if family.root.id == task_id else [family.member(task_id)]


@contextmanager
def claiming(workspace: Workspace, tasks: Sequence[Task]) -> Iterator[None]:
    with ExitStack() as claims:
        for task in tasks:
            claims.enter_context(workspace.claim(task.id))
        yield


def _went_idle(workspace: Workspace, task_id: str, timeout: float | None, tick: Callable[[], None]) -> bool:
    deadline = None if timeout is None else time.monotonic() + timeout
    while busy := [
        task.id for task in with_its_children(workspace, task_id) if workspace.claims.is_running(task.id)
    ]:
        while any(map(workspace.claims.is_running, busy)):
            if deadline is not None and time.monotonic() >= deadline:
                return False
            tick()
            time.sleep(_POLL_SECONDS)
    return True


def wait(
    workspace: Workspace, task_id: str, timeout: float | None = None, tick: Callable[[], None] = lambda: None
) -> Outcome:
    """`tick` is called for as long as the task is busy."""
    if not _went_idle(workspace, task_id, timeout, tick):
        return result(workspace, task_id, waiting=True)
    return saved_ending(workspace, task_id) or operation_result(workspace, task_id)


def cancel(workspace: Workspace, task_id: str, patience: float = _CANCEL_PATIENCE_SECONDS) -> Outcome:
    refuse_in_worker()
    if not any(workspace.claims.is_running(task.id) for task in with_its_children(workspace, task_id)):
        return result(workspace, task_id).succeeded().advising(Advisory("IDLE", "Nothing was running here."))
    with workspace.claims.cancelling(task_id):
        if not _went_idle(workspace, task_id, patience, lambda: None):
            message = f"{task_id} has not stopped. If its process is suspended, continue it or end it."
            raise RoleMuxError("NOT_STOPPED", message, exit_code=EXIT_FAILED, retryable=True)
    return result(workspace, task_id).succeeded()


def abandon(workspace: Workspace, task_id: str) -> Outcome:
    """Keeps the record and the files. A plan ends together with its units and its integration."""
    family = workspace.family(task_id)
    task = family.member(task_id)
    ending = with_its_children(workspace, family.root.id if task.kind == "integration" else task_id)
    with claiming(workspace, ending):
        task = acting_task(workspace, task_id)
        if task.phase in ("completed", "approved"):
            raise refusal(task, "abandon", "it is already approved")
        for each in reversed(ending):
            workspace.record(each.id, "Abandon", lambda task: _abandoned(workspace, task))
        left_open = finish_pull_requests(workspace, task_id)
        return result(workspace, task_id).succeeded().advising(*left_open)


def _abandoned(workspace: Workspace, task: Task) -> Task:
    return task if task.phase in FINAL else amendments.abandoned(recovered(workspace, task))


def adopt(workspace: Workspace, task_id: str, note: str) -> Outcome:
    note = persons_text(workspace, note, "note")
    task = acting_task(workspace, task_id)
    with workspace.claim(task.id):
        workspace.require_here(task)
        for_adopt(recovered(workspace, workspace.tasks.load(task.id)))
        change = current_change(workspace, task)
        if not change:
            message = f"Nothing in the scope of {task.id} has changed. Edit the files, then adopt them."
            raise RoleMuxError("WRONG_PHASE", message)
        snapshot = write_snapshot(workspace.repo, change)
        yours = no_longer_ignored(baseline_of(workspace, task), change)

        def adopted(task: Task) -> Task:
            return amendments.adopted(
                with_change(for_adopt(recovered(workspace, task)), snapshot, change, yours), note
            )

        workspace.record(task.id, f"Adopt the files: {note}", adopted)
        return result(workspace, task.id)
