"""Claims the task that a command acts on, and closes an operation of it that was killed."""

from collections.abc import Iterator
from contextlib import contextmanager

from rolemux.engine.reading import read_review
from rolemux.tasks.reviewing import review_received
from rolemux.tasks.task import FINAL, Task
from rolemux.tasks.turns import INTERRUPTED, BadReply, halted, with_session
from rolemux.tree.place import require_here
from rolemux.workspace.activity import activities, with_open_turns_counted
from rolemux.workspace.workspace import Workspace


@contextmanager
def claimed(
    workspace: Workspace, task_id: str, *, anywhere: bool = False, with_units: bool = False
) -> Iterator[Task]:
    """The task as it is stored, with the sole right to change it, and with no dead operation left open.

    It must be trusted and live here, unless the command only writes its record and so works `anywhere`.
    `with_units` also claims and recovers a plan's units and integration that are under way.
    """
    tasks = [workspace.tasks.load(task_id)]
    if with_units:
        tasks += [task for task in workspace.with_its_children(task_id) if task.phase not in FINAL]
    with workspace.claiming(tasks):
        if not anywhere:
            require_here(workspace, workspace.tasks.load(task_id))
        for each in tasks:
            task = workspace.tasks.load(each.id)
            if task.is_running and not workspace.is_elsewhere(task):
                workspace.record_over(task, recovered(workspace, task), "Close the interrupted operation")
        yield workspace.tasks.load(task_id)


def recovered(workspace: Workspace, task: Task) -> Task:
    """The task with its open operation halted, keeping the usage and the reviews that had arrived.

    For the holder of the task's claim, to whom an open operation can only be a dead one.
    """
    if not task.is_running:
        return task
    last_seen = activities(workspace, task)
    task = with_open_turns_counted(workspace, task)
    if task.notes:
        from rolemux.engine.steering import with_heard_messages

        task = with_heard_messages(workspace, task)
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
