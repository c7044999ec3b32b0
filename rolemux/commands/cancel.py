"""`cancel`: stops a running operation."""

import click

from rolemux.commands.terminal.options import task_argument
from rolemux.commands.terminal.output import reports
from rolemux.commands.wait import running_members, went_idle
from rolemux.engine.standing import reported
from rolemux.errors import EXIT_FAILED, RoleMuxError
from rolemux.outcome import Advisory, Outcome
from rolemux.tasks.mending import no_longer_followed
from rolemux.tasks.standing import Standing
from rolemux.workspace.workspace import Workspace

_TIMEOUT_SECONDS = 60


def cancel(workspace: Workspace, task_id: str, timeout: float = _TIMEOUT_SECONDS) -> Outcome[Standing]:
    if not running_members(workspace, task_id):
        if _stop_following(workspace, task_id):
            return reported(workspace, task_id)
        return reported(workspace, task_id).advising(Advisory("IDLE", "Nothing was running here."))
    with workspace.claims.cancelling(task_id):
        if not went_idle(workspace, task_id, timeout, lambda: None):
            message = f"{task_id} has not stopped. If its process is suspended, continue it or end it."
            raise RoleMuxError("NOT_STOPPED", message, exit_code=EXIT_FAILED, retryable=True)
    _stop_following(workspace, task_id)
    return reported(workspace, task_id)


def _stop_following(workspace: Workspace, task_id: str) -> bool:
    """Takes a followed pull request out of the inbox. False if the task has none."""
    task = workspace.gate_owner(task_id)
    if not (task.phase == "completed" and task.following and task.following.is_open):
        return False
    with workspace.claim(task.id):
        workspace.record(task.id, "Stop following the pull request", no_longer_followed)
    return True


@click.command("cancel")
@task_argument()
@reports()
def cancel_command(task_id: str) -> Outcome[Standing]:
    """Stop a running operation. `retry` takes it up again."""
    return cancel(Workspace.here(), task_id)
