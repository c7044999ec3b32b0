"""Reaches a gate's pull request, and closes it once the gate is decided."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from rolemux.errors import RoleMuxError
from rolemux.github.access import find_target
from rolemux.github.pulls import Pulls
from rolemux.gitstore.review_branches import ReviewBranches, remove_leftover_worktree
from rolemux.outcome import Advisory
from rolemux.tasks.publishing import branches_of, with_pull_request
from rolemux.tasks.task import Task
from rolemux.text import one_line
from rolemux.workspace.workspace import Workspace


def pulls_of(workspace: Workspace, task: Task) -> Pulls:
    pulls = Pulls(find_target(workspace.repo, workspace.config), workspace.secrets())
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


def close_pull_requests(workspace: Workspace, tasks: list[Task]) -> Iterator[Advisory]:
    """The decision stands whatever happens here, so a failure is only an advisory."""
    for task in tasks:
        try:
            _close(workspace, task)
        except (RoleMuxError, OSError) as error:
            yield Advisory(
                "PULL_REQUEST_LEFT",
                f"The decision stands, but the pull request or its branches are still there. {error}\n"
                f"To repeat the clean-up, run `rolemux approval sync {task.id}`.",
            )


def _close(workspace: Workspace, task: Task) -> None:
    remove_leftover_worktree(workspace.repo)
    pulls, names = pulls_of(workspace, task), branches_of(task)
    if (pull := pulls.find(names.head)) and pull.is_open:
        pulls.close(pull)
        decision = "abandoned" if task.phase == "abandoned" else "approved"
        # A courtesy, and not worth the risk of posting twice.
        with suppress(RoleMuxError):
            pulls.say(
                pull, f"`{task.id}` was {decision} in RoleMux, so this review is closed without a merge."
            )
    ReviewBranches(workspace.repo, pulls.remote, names).delete()
    workspace.record(task.id, "Close the pull request", lambda task: with_pull_request(task, closed=True))
