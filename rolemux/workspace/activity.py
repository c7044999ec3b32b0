"""Live progress. It lies beside the refs, so another process can show it and a kill does not lose usage."""

import json
import time
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct, field

from rolemux.config.disk import replace_text
from rolemux.tasks.family import Family
from rolemux.tasks.task import Task
from rolemux.tasks.turns import Tally, request_mark, turn_ended
from rolemux.workspace.workspace import Workspace

CHECKS, SET_UP = "checks", "set_up"
_MOST_BYTES = 64 * 1024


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
    replace_text(_file(workspace, task_id, activity.role), _line(activity), durable=False)


def update_activity(workspace: Workspace, task_id: str, activity: Activity) -> None:
    """Adds a line, since replacing a file makes the disk write it out while the provider waits."""
    with suppress(FileNotFoundError), _file(workspace, task_id, activity.role).open("a") as file:
        if file.tell() < _MOST_BYTES:
            file.write(f"\n{_line(activity)}")
            return
    save_activity(workspace, task_id, activity)


def _line(activity: Activity) -> str:
    return json.dumps(msgspec.to_builtins(activity))


def clear_activity(workspace: Workspace, task_id: str, role: str) -> None:
    _file(workspace, task_id, role).unlink(missing_ok=True)


def activities(workspace: Workspace, task: Task) -> list[Activity]:
    """What is being done for the task, or what its open operation was doing when it was killed."""
    if not task.is_running and not workspace.claims.is_running(task.id):
        return []
    found = (_saved(workspace, task.id, role) for role in task.open_turns or [CHECKS, SET_UP])
    return [activity for activity in found if activity]


def _saved(workspace: Workspace, task_id: str, role: str) -> Activity | None:
    with suppress(FileNotFoundError):
        for line in reversed(_file(workspace, task_id, role).read_bytes().splitlines()):
            with suppress(ValueError):  # It may be half written.
                return msgspec.convert(json.loads(line), Activity)
    return None


def unrecorded_reply(workspace: Workspace, task: Task, role: str) -> str | None:
    """One that had arrived when its operation was killed, if the role has been told nothing new since."""
    session = task.agents.sessions.get(role)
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
