"""`python -m tests.e2e.racer ROOT NAME PACE`: a host that takes the task NAME to its end, among rivals."""

import shlex
import signal
import sys
import time

from tests.e2e.driving import Installed

# What a command may meet when a rival was quicker.
_OVERTAKEN = ("TASK_EXISTS", "IN_FLIGHT", "WRONG_PHASE", "STALE_GATE")


def race(project, name, pace):
    scope = [] if name == "plan" else ["--scope", f"{name}.py", "--check", f"grep draft {name}.py"]
    first = ["run"] if pace == "run" else ["quick" if scope else "plan", "start"]
    place = ["--worktree"] if name.startswith("tree") else []
    result = project.look(*first, "--task", f"Build {name}", "--id", name, *scope, *place)
    while True:
        assert result.code in (None, "APPROVAL_REQUIRED", *_OVERTAKEN), result
        status = project.look("status", name)
        assert status.exit_code == 0 and status.status != "failed", status
        if status.phase == "completed":
            return land(project, name) if place else None
        if status.approval_id:
            result = project.look(*project.approval_of(status))
        elif pace == "run" and status.status != "in_flight":
            result = project.look("resume", name)
        else:
            result = project.look(*shlex.split(status.next_command)[1:-1])


def land(project, name):
    while (result := project.look("commit", name)).exit_code:
        assert result.error["retryable"], result
        time.sleep(0.2)


if __name__ == "__main__":
    root, name, pace = sys.argv[1:]
    project = Installed(root)
    signal.alarm(600)  # A hang ends as a failure.
    print("ready", flush=True)
    sys.stdin.read()
    race(project, name, pace)
