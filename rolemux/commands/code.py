"""`code review`: the checks, one review, and after a rejection one fix."""

from rolemux.engine.driver import take_step
from rolemux.engine.task_files import with_files
from rolemux.outcome import Outcome
from rolemux.tasks.standing import Standing
from rolemux.workspace.workspace import Workspace


def code_review(workspace: Workspace, task_id: str, *, detach: bool = False) -> Outcome[Standing]:
    workspace = with_files(workspace, task_id)
    return take_step(workspace, workspace.acting_task(task_id).id, "code review", detach=detach)
