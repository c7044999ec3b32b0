"""Hands an operation to a process of its own, which outlives the caller, and joins it again."""

import json
from pathlib import Path
from typing import Literal

import msgspec

from rolemux.config.disk import replace_text
from rolemux.engine.standing import reported
from rolemux.outcome import Outcome
from rolemux.process.daemon import start_daemon
from rolemux.process.folders import make_folder
from rolemux.tasks.standing import Standing
from rolemux.workspace.workspace import Workspace

Job = Literal["drive", "run", "follow"]


def detach_operation(workspace: Workspace, task_id: str, job: Job) -> Outcome[Standing]:
    """Starts the process. It inherits the task's locks, so the task is never unclaimed in between."""
    folder = workspace.folder(task_id)
    make_folder(folder)
    with workspace.claims.handing_over(task_id) as locks, (folder / "detached.log").open("wb") as log:
        arguments = (str(workspace.repo.root), job, task_id, *map(str, locks))
        start_daemon("rolemux.commands.driving", *arguments, log=log, inheriting=locks)
    return reported(workspace, task_id)


def _ending_file(workspace: Workspace, task_id: str) -> Path:
    return workspace.folder(task_id) / "detached.json"


def _tips(workspace: Workspace, task_id: str) -> list[str | None]:
    members = workspace.family(task_id).members
    names = [task.id for task in members]
    # The following of a pull request may have ended at the gate of a fix.
    names += [task.following.next_fix for task in members if task.following and task.following.next_fix]
    return [workspace.tasks.tip(name) for name in names]


def save_ending(workspace: Workspace, task_id: str, outcome: Outcome[object]) -> None:
    ending = msgspec.to_builtins([_tips(workspace, task_id), outcome])
    replace_text(_ending_file(workspace, task_id), json.dumps(ending))


def saved_ending(workspace: Workspace, task_id: str) -> Outcome[Standing | None] | None:
    """A detached operation's own outcome, for as long as nothing has happened since."""
    try:
        tips, outcome = json.loads(_ending_file(workspace, task_id).read_bytes())
        ending = msgspec.convert(outcome, Outcome[Standing | None])
    except (FileNotFoundError, msgspec.ValidationError):
        return None  # An earlier release may have written it.
    return ending if tips == _tips(workspace, task_id) else None
