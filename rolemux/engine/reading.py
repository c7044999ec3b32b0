"""Reads each role's reply with what the workspace knows: its secrets, its files and the task's family."""

from functools import partial

from rolemux.tasks import replies
from rolemux.tasks.authoring import Draft, Report
from rolemux.tasks.task import Asking, Review, Task
from rolemux.tree.scope_entries import checked_scope, names_a_file
from rolemux.workspace.privacy import scrubber
from rolemux.workspace.workspace import Workspace


def read_plan(workspace: Workspace, task: Task, text: str | None) -> Draft | Asking:
    family = workspace.family(task.id)
    clean, is_file = partial(checked_scope, workspace), partial(names_a_file, workspace)
    return replies.read_plan(text, scrubber(workspace), family, clean, is_file)


def read_work(workspace: Workspace, task: Task, text: str | None) -> Report | Asking:
    return replies.read_implementer(text, scrubber(workspace), task, partial(checked_scope, workspace))


def read_review(workspace: Workspace, task: Task, role: str, text: str | None) -> Review:
    return replies.read_review(text, scrubber(workspace), task, role)
