"""`path`: the folder in which a person sees a task's files."""

import click
from msgspec import Struct

from rolemux.commands.terminal.options import task_argument
from rolemux.commands.terminal.output import reports
from rolemux.commands.terminal.working import working
from rolemux.engine.setting_up import build_worktree
from rolemux.errors import RoleMuxError
from rolemux.outcome import Outcome
from rolemux.tasks.standing import about
from rolemux.tasks.task import FINAL
from rolemux.tree.place import has_worktree, home_of, is_fit_to_show, require_here, worktree_path
from rolemux.workspace.workspace import Workspace


class TaskFolder(Struct, frozen=True):
    path: str
    worktree: str | None = None


def path(workspace: Workspace, task_id: str) -> Outcome[TaskFolder]:
    """The folder of a task's files.

    A worktree that was deleted is built again. One whose set-up failed is given as it is, to look at.
    """
    family = workspace.family(task_id)
    task, root = family.member(task_id), family.root
    if not has_worktree(workspace, task):
        require_here(workspace, task)
        return Outcome(TaskFolder(str(home_of(workspace, task).repo.root)), about(task))
    folder = worktree_path(workspace, task)
    if not folder and root.phase in FINAL:
        message = (
            f"The worktree of {root.id} was removed. `rolemux apply {root.id} --worktree` builds it again."
        )
        raise RoleMuxError("NO_WORKTREE", message)
    if not (folder and is_fit_to_show(workspace, task)):
        folder = str(build_worktree(workspace, task_id).repo.root)
    return Outcome(TaskFolder(folder, folder), about(task))


def _show_path(outcome: Outcome[TaskFolder]) -> None:
    click.echo(outcome.result.path)


@click.command("path")
@task_argument()
@reports(_show_path)
def path_command(task_id: str) -> Outcome[TaskFolder]:
    """Print the folder that holds a task's files.

    To go there: cd "$(rolemux path ID)"
    """
    with working() as workspace:
        return path(workspace, task_id)
