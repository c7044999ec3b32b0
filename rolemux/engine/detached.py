"""The process that `--detach` starts: `python -m rolemux.engine.detached ROOT JOB ID CLAIM_FD LIVE_FD`."""

import os
import sys
import traceback
from pathlib import Path

from rolemux.engine.detaching import save_ending
from rolemux.engine.driver import drive
from rolemux.engine.scheduler import run_to_a_stop
from rolemux.engine.setting_up import with_files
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
            outcome = (
                run_to_a_stop(with_files(workspace, task_id), task_id)
                if job == "run"
                else drive(workspace, task)
            )
        except Exception as error:
            traceback.print_exc()
            outcome = failure_of(error)
        save_ending(workspace, task_id, outcome)


if __name__ == "__main__":
    main(*sys.argv[1:])
