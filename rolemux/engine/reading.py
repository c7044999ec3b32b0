"""Reads each role's reply. pydantic is slow to load, so it loads here, once a provider is at work."""

from functools import partial
from typing import TYPE_CHECKING

from rolemux.tasks.plan import Plan
from rolemux.tasks.task import Review, Task, base_role
from rolemux.workspace.files import checked_scope
from rolemux.workspace.privacy import scrubber
from rolemux.workspace.workspace import Workspace

if TYPE_CHECKING:
    from rolemux.tasks.replies import ImplementerReply


def load_validator(role: str) -> None:
    from rolemux.tasks import replies

    replies.build_validator(base_role(role))


def read_plan(workspace: Workspace, task: Task, text: str | None) -> Plan | str:
    """A plan, or a question."""
    from rolemux.tasks import replies

    family = workspace.family(task.id)
    return replies.read_plan(text, scrubber(workspace), family, partial(checked_scope, workspace))


def read_work(workspace: Workspace, text: str | None) -> "ImplementerReply | str":
    """The implementer's reply, or its question."""
    from rolemux.tasks import replies

    return replies.read_implementer(text, scrubber(workspace))


def read_review(workspace: Workspace, task: Task, role: str, text: str | None) -> Review:
    from rolemux.tasks import replies

    return replies.read_review(text, scrubber(workspace), task, role)
