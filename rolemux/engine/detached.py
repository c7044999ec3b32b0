"""The process that `--detach` starts: `python -m rolemux.engine.detached ROOT JOB ID CLAIM_FD LIVE_FD`."""

import os
import sys
import traceback
from pathlib import Path

from rolemux.engine.detaching import save_ending
from rolemux.engine.driver import drive
from rolemux.engine.notifying import notified
from rolemux.engine.scheduler import run_to_a_stop
from rolemux.outcome import Outcome, failure_of
from rolemux.process.signals import stopping_on_signals
from rolemux.workspace.workspace import Workspace


def main(root: str, job: str, task_id: str, claim: str, live: str) -> None:
    locks = (int(claim), int(live))
    for descriptor in locks:
        os.set_inheritable(descriptor, False)
    workspace = Workspace(Path(root))
    with workspace.claims.hold(task_id, inherited=locks), stopping_on_signals(workspace.interrupted):
        outcome: Outcome[object]
        try:
            task = workspace.tasks.load(task_id)
            if job == "run":
                outcome = run_to_a_stop(workspace, task_id, "run")
            else:
                outcome = notified(workspace, drive(workspace, task), task.command)
        except Exception as error:
            traceback.print_exc()
            outcome = failure_of(error)
        save_ending(workspace, task_id, outcome)


if __name__ == "__main__":
    main(*sys.argv[1:])
