"""`log`: a task's transitions."""

from msgspec import Struct

from rolemux.outcome import Outcome
from rolemux.tasks.standing import about
from rolemux.workspace.workspace import Workspace, timestamp


class Entry(Struct, frozen=True):
    commit: str
    at: str
    subject: str


class Log(Struct, frozen=True):
    entries: list[Entry]


def log(workspace: Workspace, task_id: str) -> Outcome[Log]:
    history = workspace.tasks.history(task_id)
    entries = [Entry(each.commit, timestamp(each.time), each.subject) for each in history]
    return Outcome(Log(entries), about(workspace.tasks.load(task_id)))
