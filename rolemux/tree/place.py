"""Where a task lives: the checkout that it belongs to, and whether a command can reach its files."""

from pathlib import Path

from rolemux.errors import RoleMuxError
from rolemux.gitstore.local_record import Line, read_local
from rolemux.process.worktree_mark import is_linked
from rolemux.tasks.family import tree_owner
from rolemux.tasks.ids import root_id
from rolemux.tasks.task import Task
from rolemux.workspace.workspace import Workspace


def line_here(workspace: Workspace, task: Task) -> Line | None:
    """The task's line as it is stored, or None if the task lives elsewhere."""
    if workspace.is_elsewhere(task):
        return None
    return read_local(workspace.repo, tree_owner(task)).line


def is_mirrored(workspace: Workspace, task: Task) -> bool:
    line = line_here(workspace, task)
    return line is not None and line.mirror is not None


def has_worktree(workspace: Workspace, task: Task) -> bool:
    """Whether this is a `--worktree` task, whose folder the person may look into."""
    line = line_here(workspace, task)
    return line is not None and line.mirror is None


def is_ready(workspace: Workspace, task: Task) -> bool:
    """Whether the task lives here, in a worktree that has been built and set up."""
    line = line_here(workspace, task)
    return line is not None and line.worktree.stage == "ready"


def worktree_path(workspace: Workspace, task: Task) -> str | None:
    """The folder of a `--worktree` task, also one that has to be built again."""
    line = line_here(workspace, task)
    if line is None or line.mirror:
        return None
    return line.worktree.path or None


def checkout_of(workspace: Workspace, line: Line) -> Workspace:
    """The person's checkout that the line belongs to."""
    if line.mirror is None:
        return workspace.checkout_at(Path(line.checkout))
    return workspace if workspace.repo.checkout_name == line.mirror.checkout else workspace.checkout


def works_apart(workspace: Workspace, task: Task) -> bool:
    """Whether this is a `--worktree` task, here or in the checkout that it lives in."""
    return task.work.base_commit is not None or has_worktree(workspace, task)


def apply_command(workspace: Workspace, task: Task) -> str:
    """The command that brings the task's change back to where the task works."""
    return f"rolemux apply {root_id(task.id)}{' --worktree' if works_apart(workspace, task) else ''}"


def require_trusted(workspace: Workspace, *tasks: Task) -> None:
    for task in tasks:
        if not workspace.is_trusted(task):
            then = f", then `{apply_command(workspace, task)}`" if workspace.is_elsewhere(task) else ""
            message = (
                f"{task.id} has instructions, commands or feedback that nobody here has trusted. "
                f"Run `rolemux trust {root_id(task.id)}`{then}."
            )
            raise RoleMuxError("UNTRUSTED", message)


def require_here(workspace: Workspace, task: Task) -> None:
    """Refuses a step that calls a model or runs a command, unless the task is trusted and lives here."""
    require_trusted(workspace, task)
    if workspace.is_elsewhere(task):
        apply = f"Run `{apply_command(workspace, task)}` to bring its change here."
        raise RoleMuxError("NOT_APPLIED", f"{task.id} lives in another checkout. {apply}")


def commit_named(workspace: Workspace, revision: str | None, flag: str) -> str:
    """The commit that an option names, or HEAD without one."""
    if commit := workspace.repo.commit_id("HEAD" if revision is None else revision):
        return commit
    if revision is None:
        raise RoleMuxError("USAGE", "A worktree starts from a commit, and HEAD has none yet. Commit first.")
    message = f"{flag} {revision[:100]!r} names no commit. Give a branch, a tag or a commit id."
    raise RoleMuxError("USAGE", message)


def require_commit(workspace: Workspace, task_id: str, commit: str) -> None:
    if workspace.repo.commit_id(commit) is None:
        message = (
            f"{task_id} is based on commit {commit}, which this clone lacks. Run "
            f"`git fetch origin {commit}`, or have its author push a branch that holds it, and try again."
        )
        raise RoleMuxError("MISSING_BASE", message)


def home_of(workspace: Workspace, task: Task) -> Workspace:
    """The checkout whose configuration the task uses: the one that started it, or else this one."""
    line = line_here(workspace, task)
    return checkout_of(workspace, line) if line else workspace.checkout


def is_fit_to_show(workspace: Workspace, task: Task) -> bool:
    """Whether the task's worktree exists, and is whole or in the hands of a running command."""
    line = line_here(workspace, task)
    if line is None or not is_linked(workspace.repo.common_dir, line.worktree.path):
        return False
    return line.worktree.stage in ("ready", "stale") or workspace.claims.is_running(tree_owner(task))
