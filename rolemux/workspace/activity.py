"""Live progress. It lies beside the refs, so another process can show it and a kill does not lose usage."""

import json
import time
from pathlib import Path

import msgspec
from msgspec import Struct, field

from rolemux.config.disk import replace_text
from rolemux.tasks.family import Family
from rolemux.tasks.task import Task
from rolemux.tasks.turns import Tally, request_mark, turn_ended
from rolemux.workspace.workspace import Workspace

CHECKS, SET_UP = "checks", "set_up"


class Activity(Struct, rename={"role": "seat"}):
    role: str
    """A role, CHECKS or SET_UP."""
    doing: str = "waiting for the model"
    started: float = field(default_factory=time.time)
    updated: float = field(default_factory=time.time)
    tally: Tally = field(default_factory=Tally)
    reply: str | None = None
    """Kept from the moment that it arrives, since the provider takes a while to exit after it."""
    request: str = ""
    """What the turn answers, as `request_mark` names it."""


def _file(workspace: Workspace, task_id: str, role: str) -> Path:
    return workspace.folder(task_id) / f"activity-{role}.json"


def save_activity(workspace: Workspace, task_id: str, activity: Activity) -> None:
    replace_text(
        _file(workspace, task_id, activity.role), json.dumps(msgspec.to_builtins(activity)), durable=False
    )


def clear_activity(workspace: Workspace, task_id: str, role: str) -> None:
    _file(workspace, task_id, role).unlink(missing_ok=True)


def activities(workspace: Workspace, task: Task) -> list[Activity]:
    """What is being done for the task, or what its open operation was doing when it was killed."""
    if not task.is_running and not workspace.claims.is_running(task.id):
        return []
    found = (_saved(workspace, task.id, role) for role in task.open_turns or [CHECKS, SET_UP])
    return [activity for activity in found if activity]


def _saved(workspace: Workspace, task_id: str, role: str) -> Activity | None:
    try:
        return msgspec.convert(json.loads(_file(workspace, task_id, role).read_bytes()), Activity)
    except (FileNotFoundError, ValueError):
        return None  # Not written yet, or torn by a power cut.


def unrecorded_reply(workspace: Workspace, task: Task, role: str) -> str | None:
    """One that had arrived when its operation was killed, if the role has been told nothing new since."""
    session = task.sessions.get(role)
    activity = _saved(workspace, task.id, role) if session and session.cut_short else None
    return activity.reply if activity and activity.request == request_mark(task, role) else None


def with_live_usage(workspace: Workspace, family: Family) -> Family:
    for member in family.members:
        family = family.with_member(with_open_turns_counted(workspace, member))
    return family


def with_open_turns_counted(workspace: Workspace, task: Task) -> Task:
    for activity in activities(workspace, task):
        if activity.role in task.open_turns:
            task = turn_ended(task, activity.role, activity.tally)
    return task
