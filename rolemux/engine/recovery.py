"""Takes over a task whose operation was killed, keeping its usage and the replies that had arrived."""

from rolemux.engine.reading import read_review
from rolemux.tasks.reviewing import review_received
from rolemux.tasks.task import Task
from rolemux.tasks.turns import INTERRUPTED, BadReply, halted, with_session
from rolemux.workspace.activity import activities, with_open_turns_counted
from rolemux.workspace.workspace import Workspace


def recovered(workspace: Workspace, task: Task) -> Task:
    """For the holder of the task's claim, to whom an open operation can only be a dead one."""
    if not task.is_running:
        return task
    last_seen = activities(workspace, task)
    task = with_open_turns_counted(workspace, task)
    for activity in last_seen:
        if activity.reply and activity.role in task.reviewers:
            task = _with_received_review(workspace, task, activity.role, activity.reply)
    return halted(task, INTERRUPTED)


def _with_received_review(workspace: Workspace, task: Task, role: str, reply: str) -> Task:
    try:
        review = read_review(workspace, task, role, reply)
    except BadReply:
        return task
    return review_received(with_session(task, role, established=True), role, review)
