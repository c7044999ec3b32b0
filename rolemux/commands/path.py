"""`path`: the folder that holds a task's files."""

import os

import click
from msgspec import Struct

from rolemux.commands.terminal.options import task_argument
from rolemux.commands.terminal.output import reports
from rolemux.commands.terminal.working import working
from rolemux.engine.task_files import with_files
from rolemux.errors import RoleMuxError
from rolemux.gitstore.local_record import worktree_owner
from rolemux.outcome import Outcome
from rolemux.tasks.standing import about
from rolemux.tasks.task import FINAL
from rolemux.tree.worktrees import worktree_of
from rolemux.workspace.workspace import Workspace


class Folder(Struct, frozen=True):
    path: str
    worktree: str | None = None


def path(workspace: Workspace, task_id: str) -> Outcome[Folder]:
    """A worktree that was deleted is built again. One whose set-up failed is given as it is, to look at."""
    task = workspace.tasks.load(task_id)
    if (owner := worktree_owner(workspace.repo, task)) is None:
        workspace = workspace.of(task_id)
        workspace.require_here(task)
        return Outcome(Folder(str(workspace.repo.root)), about(task))
    worktree = worktree_of(workspace, owner)
    if not worktree.path and workspace.tasks.load(owner).phase in FINAL:
        message = f"The worktree of {owner} was removed. `rolemux apply {owner} --worktree` builds it again."
        raise RoleMuxError("NO_WORKTREE", message)
    is_shown_as_it_is = worktree.set_up_failed or workspace.claims.is_running(owner)
    if not (is_shown_as_it_is and os.path.isdir(worktree.path)):
        with_files(workspace, task_id, even_finished=True)
    folder = worktree_of(workspace, owner).path
    return Outcome(Folder(folder, folder), about(task))


def _show_path(outcome: Outcome[Folder]) -> None:
    click.echo(outcome.result.path)


@click.command("path")
@task_argument()
@reports(_show_path)
def path_command(task_id: str) -> Outcome[Folder]:
    """Print the folder that holds a task's files.

    To go there: cd "$(rolemux path ID)"
    """
    with working() as workspace:
        return path(workspace, task_id)
