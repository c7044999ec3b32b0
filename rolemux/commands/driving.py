"""How an act goes on once it has recorded its event: for one step, or to the next stop.

This is also the process that `--detach` starts: `python -m rolemux.commands.driving ROOT JOB ID CLAIM LIVE`.
"""

import os
import sys
import traceback
from pathlib import Path
from typing import Literal

from rolemux.engine import scheduler
from rolemux.engine.detaching import detach_operation, save_ending
from rolemux.engine.driver import check_review_and_fix, drive, operate
from rolemux.engine.notifying import notified
from rolemux.engine.operation import Operation
from rolemux.outcome import Outcome, failure_of
from rolemux.process.signals import stopping_on_signals
from rolemux.race.running import race_or_implement
from rolemux.tasks.next_step import Step
from rolemux.tasks.standing import Standing
from rolemux.tasks.task import Task
from rolemux.workspace.workspace import Workspace

Until = Literal["step", "stop"]
"""How far an act drives the task: through one operation, or until it needs a person."""


def _work(operation: Operation) -> None:
    check_review_and_fix(operation, race_or_implement)


def take_step(
    workspace: Workspace,
    task_id: str,
    step: Step,
    *,
    detach: bool = False,
    fresh_session: bool = False,
    feedback: str | None = None,
) -> Outcome[Standing]:
    """Takes one step that needs no word of a person's."""
    return scheduler.take_step(
        workspace, task_id, step, _work, detach=detach, fresh_session=fresh_session, feedback=feedback
    )


def drive_one_step(
    workspace: Workspace, taken: Task, ready: Task, command: str, subject: str, *, detach: bool
) -> Outcome[Standing]:
    """Records an event that makes `ready` of `taken`, and drives the operation that it calls for."""
    return operate(workspace, taken, ready, command, detach=detach, subject=subject, work=_work)


def drive_to_a_stop(workspace: Workspace, task_id: str, command: str, *, detach: bool) -> Outcome[Standing]:
    """Chains steps until the task needs a person. For the holder of its claim."""
    if detach:
        return detach_operation(workspace, task_id, "run")
    return scheduler.run_to_a_stop(workspace, task_id, command, _work)


def _drive_detached(root: str, job: str, task_id: str, claim: str, live: str) -> None:
    """Does a job under the two locks that its parent handed over, and saves the outcome for `wait`."""
    locks = (int(claim), int(live))
    for descriptor in locks:
        os.set_inheritable(descriptor, False)
    workspace = Workspace(Path(root))
    with workspace.claims.hold(task_id, inherited=locks), stopping_on_signals(workspace.interrupted):
        outcome: Outcome[object]
        try:
            task = workspace.tasks.load(task_id)
            if job == "run":
                outcome = drive_to_a_stop(workspace, task_id, "run", detach=False)
            elif job == "follow":
                from rolemux.commands.follow import follow

                outcome = follow(workspace, task_id)
            else:
                outcome = notified(workspace, drive(workspace, task, _work), task.command)
        except Exception as error:
            traceback.print_exc()
            outcome = failure_of(error)
        save_ending(workspace, task_id, outcome)


if __name__ == "__main__":
    _drive_detached(*sys.argv[1:])
