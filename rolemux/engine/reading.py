"""Reads each role's reply. pydantic is slow to load, so it loads here, once a provider is at work."""

from functools import partial

from rolemux.tasks.authoring import Draft, Report
from rolemux.tasks.task import Asking, Review, Task, base_role
from rolemux.workspace.files import checked_scope
from rolemux.workspace.privacy import scrubber
from rolemux.workspace.scope_entries import names_a_file
from rolemux.workspace.workspace import Workspace


def load_validator(role: str) -> None:
    from rolemux.tasks import replies

    replies.build_validator(base_role(role))


def read_plan(workspace: Workspace, task: Task, text: str | None) -> Draft | Asking:
    from rolemux.tasks import replies

    family = workspace.family(task.id)
    clean, is_file = partial(checked_scope, workspace), partial(names_a_file, workspace)
    return replies.read_plan(text, scrubber(workspace), family, clean, is_file)


def read_work(workspace: Workspace, task: Task, text: str | None) -> Report | Asking:
    from rolemux.tasks import replies

    return replies.read_implementer(text, scrubber(workspace), task, partial(checked_scope, workspace))


def read_review(workspace: Workspace, task: Task, role: str, text: str | None) -> Review:
    from rolemux.tasks import replies

    return replies.read_review(text, scrubber(workspace), task, role)


def read_judgement(workspace: Workspace, labels: list[str], text: str | None) -> tuple[str, str]:
    from rolemux.tasks import replies

    return replies.read_judgement(text, scrubber(workspace), labels)
