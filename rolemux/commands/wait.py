"""`wait`: joins a running operation."""

import time
from collections.abc import Callable

import click

from rolemux.commands.terminal.options import task_argument
from rolemux.commands.terminal.output import reports
from rolemux.engine.detaching import saved_ending
from rolemux.engine.driver import operation_standing
from rolemux.engine.standing import standing
from rolemux.outcome import Outcome, Refused
from rolemux.tasks.standing import Standing
from rolemux.workspace.workspace import Workspace

_POLL_SECONDS = 0.05


def running_members(workspace: Workspace, task_id: str) -> list[str]:
    """The ids of the task, and of its units, that a process is working on."""
    return [task.id for task in workspace.with_its_children(task_id) if workspace.claims.is_running(task.id)]


def went_idle(workspace: Workspace, task_id: str, timeout: float | None, tick: Callable[[], None]) -> bool:
    """Waits until no member of the task runs. False if `timeout` comes first."""
    deadline = None if timeout is None else time.monotonic() + timeout
    while busy := running_members(workspace, task_id):
        while any(map(workspace.claims.is_running, busy)):
            if deadline is not None and time.monotonic() >= deadline:
                return False
            tick()
            time.sleep(_POLL_SECONDS)
    return True


def wait(
    workspace: Workspace, task_id: str, timeout: float | None = None, tick: Callable[[], None] = lambda: None
) -> Outcome[Standing]:
    """The outcome of the running operation, once it ends. `tick` is called until then."""
    if not went_idle(workspace, task_id, timeout, tick):
        return standing(workspace, task_id, waiting=True)
    ending = saved_ending(workspace, task_id)
    if ending is None:
        return operation_standing(workspace, task_id)
    if ending.result is None:
        raise Refused(ending)
    return ending.with_result(ending.result)


@click.command("wait")
@task_argument()
@click.option("--timeout", type=click.FloatRange(min=0), metavar="S", help="Give up after S seconds: exit 6.")
@reports(read_only=True)
def wait_command(task_id: str, timeout: float | None) -> Outcome[Standing]:
    """Wait for a running operation, and end with its result."""
    return wait(Workspace.here(), task_id, timeout)
