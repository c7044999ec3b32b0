"""Live progress. It lies beside the refs, so another process can show it and a kill does not lose usage."""

import json
import time
from pathlib import Path

import msgspec
from msgspec import Struct, field

from rolemux.config.disk import replace_text
from rolemux.tasks.reviewing import ballot_cast
from rolemux.tasks.task import Task
from rolemux.tasks.turns import INTERRUPTED, Tally, halted, turn_ended, with_session
from rolemux.workflow.privacy import scrubber
from rolemux.workflow.workspace import Workspace

CHECKS = "checks"


class Activity(Struct):
    seat: str
    """A seat, or CHECKS."""
    doing: str = "waiting for the model"
    started: float = field(default_factory=time.time)
    updated: float = field(default_factory=time.time)
    tally: Tally = field(default_factory=Tally)
    reply: str | None = None
    """Kept from the moment that it arrives, since the provider takes a while to exit after it."""


def _file(workspace: Workspace, task_id: str, seat: str) -> Path:
    return workspace.folder(task_id) / f"activity-{seat}.json"


def save_activity(workspace: Workspace, task_id: str, activity: Activity) -> None:
    replace_text(
        _file(workspace, task_id, activity.seat), json.dumps(msgspec.to_builtins(activity)), durable=False
    )


def clear_activity(workspace: Workspace, task_id: str, seat: str) -> None:
    _file(workspace, task_id, seat).unlink(missing_ok=True)


def activities(workspace: Workspace, task: Task) -> list[Activity]:
    """What the task's open operation is doing, or was doing when it was killed."""
    found = []
    for seat in (task.open_turns or (CHECKS,)) if task.running_since else ():
        try:
            found.append(msgspec.convert(json.loads(_file(workspace, task.id, seat).read_bytes()), Activity))
        except (FileNotFoundError, ValueError):
            continue  # Not written yet, or torn by a power cut.
    return found


def with_open_turns_counted(workspace: Workspace, task: Task) -> Task:
    for activity in activities(workspace, task):
        if activity.seat != CHECKS:
            task = turn_ended(task, activity.seat, activity.tally)
    return task


def recovered(workspace: Workspace, task: Task) -> Task:
    """For the holder of the task's claim, to whom an open operation can only be a dead one."""
    if not task.running_since:
        return task
    last_seen = activities(workspace, task)
    task = with_open_turns_counted(workspace, task)
    for activity in last_seen:
        if activity.reply and activity.seat in task.reviewers:
            task = _with_received_ballot(workspace, task, activity.seat, activity.reply)
    return halted(task, INTERRUPTED)


def _with_received_ballot(workspace: Workspace, task: Task, seat: str, reply: str) -> Task:
    from rolemux.tasks.replies import BadReply, read_ballot

    try:
        ballot = read_ballot(reply, scrubber(workspace), task, seat)
    except BadReply:
        return task
    return ballot_cast(with_session(task, seat, established=True), seat, ballot)
