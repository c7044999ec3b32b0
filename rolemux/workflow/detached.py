"""The process that `--detach` starts: `python -m rolemux.workflow.detached ROOT JOB ID CLAIM_FD LIVE_FD`."""

import os
import sys
import traceback
from pathlib import Path

from rolemux.outcome import Outcome
from rolemux.workflow.detaching import save_ending
from rolemux.workflow.driver import drive
from rolemux.workflow.scheduler import run_to_a_stop
from rolemux.workflow.signals import stopping_on_signals
from rolemux.workflow.workspace import Workspace


def main(root: str, job: str, task_id: str, claim: str, live: str) -> None:
    locks = (int(claim), int(live))
    for descriptor in locks:
        os.set_inheritable(descriptor, False)
    workspace = Workspace(Path(root))
    with workspace.claims.hold(task_id, inherited=locks), stopping_on_signals(workspace):
        try:
            task = workspace.tasks.load(task_id)
            outcome = run_to_a_stop(workspace, task_id) if job == "run" else drive(workspace, task)
        except Exception as error:
            traceback.print_exc()
            outcome = Outcome.of_error(error)
        save_ending(workspace, task_id, outcome)


if __name__ == "__main__":
    main(*sys.argv[1:])
