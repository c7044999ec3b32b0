"""What publishing, importing comments and closing a pull request mean for a task."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from msgspec.structs import replace

from rolemux.tasks import gates
from rolemux.tasks.digests import digest
from rolemux.tasks.pull_request import Comment, versions_of
from rolemux.tasks.task import FINAL, Task

BRANCH_PREFIX = "rolemux-review/"


class Branches(NamedTuple):
    base: str
    head: str


def branches_of(task: Task) -> Branches:
    """Never stored, so no record can name someone's own branch. The digest parts two tasks of one name."""
    folder = f"{BRANCH_PREFIX}{task.id}-{digest([task.created_at, task.text])[:8]}"
    return Branches(f"{folder}/base", f"{folder}/head")


def is_decided(task: Task) -> bool:
    return task.phase in (*FINAL, "working")


def closing_is_due(task: Task) -> bool:
    return task.pull_request is not None and not task.pull_request.closed and is_decided(task)


def reason_to_wait(task: Task) -> str | None:
    """Why the author cannot be given feedback now."""
    if task.is_running:
        return "the task is running in another checkout"
    if task.question:
        return f"the {task.author}'s question needs an answer first"
    if task.halt and task.halt.status == "budget_exhausted":
        return "the budget needs extending first"
    return None


def with_pull_request(task: Task, **changes: Any) -> Task:
    assert task.pull_request
    return replace(task, pull_request=replace(task.pull_request, **changes))


def comments_imported(task: Task, comments: Sequence[Comment], feedback: str, now: str) -> Task:
    """Request changes and the note of what it holds are one transition, which no crash can part."""
    assert task.pull_request
    task = with_pull_request(task, imported=task.pull_request.imported | versions_of(comments))
    if not task.open_gate:
        return gates.changes_requested(task, feedback)
    authors = ", ".join(dict.fromkeys(comment.author for comment in comments))
    response = gates.Response("request_changes", feedback, authors)
    return gates.decided(task, task.open_gate.id, response, now, edited=False)
