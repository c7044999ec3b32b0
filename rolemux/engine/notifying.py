"""Runs the person's `notify` command when a task stops for them, or its pull request is green."""

import json

from rolemux.envelope import envelope
from rolemux.outcome import Advisory, Outcome
from rolemux.process.child import Child, Stopped
from rolemux.process.shell import shell_for
from rolemux.tasks.standing import EXIT_CODES, Standing
from rolemux.text import one_line
from rolemux.workspace.workspace import Workspace

_TIMEOUT_SECONDS = 30


def notified(workspace: Workspace, outcome: Outcome[Standing], command: str) -> Outcome[Standing]:
    """`outcome`, with an advisory if the person could not be told of it."""
    config, status = workspace.config, outcome.result.status
    if status not in (*EXIT_CODES, "green") or status == "in_flight":
        return outcome
    if "notify" in config.untrusted:
        message = f"{config.project_file} sets `notify`, which runs only after `rolemux trust`."
        outcome = outcome.advising(Advisory("UNTRUSTED", message))
    if not config.values.notify.strip():
        return outcome
    if problem := _run(workspace, json.dumps(envelope(outcome, command.replace(" ", "-")))):
        return outcome.advising(Advisory("NOTIFY_FAILED", f"The `notify` command {problem}"))
    return outcome


def _run(workspace: Workspace, text: str) -> str:
    """What went wrong, if anything. Not in a worktree, where a model may have rewritten the script."""
    command, folder = workspace.config.values.notify, workspace.checkout.repo.root
    try:
        with Child([shell_for(command), "-c", command], cwd=folder, timeout=_TIMEOUT_SECONDS) as child:
            child.send(f"{text}\n", last=True)
            for _ in child.chunks():
                pass
            code = child.exit_code
            return f"exited with {code}. {one_line(child.stderr, 300)}".strip() if code else ""
    except Stopped:
        return f"was stopped after {_TIMEOUT_SECONDS} seconds."
    except (OSError, ValueError) as error:
        return f"could not be started: {error}."
