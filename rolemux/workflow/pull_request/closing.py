"""Closes the pull requests of decided tasks and deletes their branches."""

from collections.abc import Iterator
from contextlib import suppress

from rolemux.errors import RoleMuxError
from rolemux.gitstore.review_branches import ReviewBranches
from rolemux.gitstore.side_worktree import remove_leftover_worktree
from rolemux.outcome import Advisory
from rolemux.tasks.publishing import branches_of, with_pull_request
from rolemux.tasks.task import Task
from rolemux.workflow.pull_request.connecting import pulls_of
from rolemux.workflow.workspace import Workspace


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
    if (pull := pulls.find(names)) and pull.is_open:
        pulls.close(pull)
        decision = "abandoned" if task.phase == "abandoned" else "approved"
        # A courtesy, and not worth the risk of posting twice.
        with suppress(RoleMuxError):
            pulls.say(
                pull, f"`{task.id}` was {decision} in RoleMux, so this review is closed without a merge."
            )
    ReviewBranches(workspace.repo, pulls.remote, names).delete()
    workspace.record(task.id, "Close the pull request", lambda task: with_pull_request(task, closed=True))
