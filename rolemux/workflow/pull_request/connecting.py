"""Reaches a task's pull request by way of the user's configuration, never by way of its stored record."""

from collections.abc import Iterator
from contextlib import contextmanager

from rolemux.errors import RoleMuxError
from rolemux.github.access import find_target
from rolemux.github.pulls import Pulls
from rolemux.tasks.task import Task
from rolemux.text import one_line
from rolemux.workflow.workspace import Workspace


def pulls_of(workspace: Workspace, task: Task) -> Pulls:
    pulls = Pulls(find_target(workspace.repo, workspace.config))
    record = task.pull_request
    # A record without a URL is of an attempt that failed, perhaps because of the very configuration.
    if record and record.url and not record.closed and not pulls.is_at(record.host, record.repository):
        raise RoleMuxError(
            "NO_GITHUB",
            f"{task.id} was published to {one_line(record.host)}/{record.repository}, but this checkout is "
            f"set up for {pulls.host}/{pulls.repository}. If you trust the former, name it under [github].",
        )
    return pulls


@contextmanager
def pointing_to_local_review(task_id: str) -> Iterator[None]:
    try:
        yield
    except RoleMuxError as error:
        error.message += f"\nTo review without GitHub, run `rolemux approval show {task_id}`."
        raise
