"""Tries an approved change on another commit, outside any operation. No model is called."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rolemux.engine.checks import require_tests_of_the_task, run_each
from rolemux.engine.operation import Halted, Operation
from rolemux.engine.setting_up import interrupted, set_up
from rolemux.errors import EXIT_FAILED, RoleMuxError
from rolemux.gitstore import task_worktrees
from rolemux.gitstore.changes import Change
from rolemux.gitstore.checkout import look_at, write_files
from rolemux.gitstore.local_record import worktree_owner
from rolemux.process.child import Stopped
from rolemux.process.ticking import ticking
from rolemux.tasks.ids import root_id
from rolemux.tasks.task import CandidateKind, CheckRun, Task, with_checks
from rolemux.tree.worktrees import EVERYTHING, trial_folder, worktree_of
from rolemux.workspace.activity import CHECKS, clear_activity
from rolemux.workspace.workspace import Workspace


@contextmanager
def trial(
    workspace: Workspace, task: Task, commit: str, change: Change, *, prepared: bool
) -> Iterator[Workspace]:
    """A worktree that holds `change` on `commit`, and goes afterwards. For the holder of the task's claim."""
    if owner := worktree_owner(workspace.repo, task):
        # The configuration, the ignored files and the environment are those of the checkout that started it.
        workspace = workspace.checkout_at(Path(worktree_of(workspace, owner).checkout))
    # A plan's members take turns in one worktree, but a race's candidates run their checks at once.
    folder = trial_folder(workspace, task.id if isinstance(task.kind, CandidateKind) else root_id(task.id))
    task_worktrees.remove(workspace.repo, folder)
    try:
        task_worktrees.add(workspace.repo, folder, commit, folder.name)
        inside = workspace.at(folder)
        set_up(inside, task, prepared=prepared)
        write_files(inside.repo, change)
        yield inside
    finally:
        task_worktrees.remove(workspace.repo, folder)


def run_commands(inside: Workspace, task: Task, change: Change) -> tuple[list[CheckRun], list[str]]:
    """The task's commands, up to the first that fails; and the files of `change` that they rewrote."""
    operation = Operation(inside, task)
    try:
        require_tests_of_the_task(operation)
        with ticking(operation.is_stopped):
            runs = run_each(operation, task.commands)
    except Stopped:
        raise interrupted(task) from None
    except Halted as stopped:
        raise RoleMuxError(stopped.halt.code, stopped.halt.message, exit_code=EXIT_FAILED) from None
    finally:
        clear_activity(inside, task.id, CHECKS)
    on_disk = look_at(inside.repo, EVERYTHING, change).on_disk
    return runs, [path for path, (_, after) in change.items() if on_disk[path] != after]


def for_another_folder(task: Task, old: str, new: str) -> Task:
    """A planner's command may name the task's own worktree, which does not hold what is being tried."""
    if not old:
        return task
    generate, checks = (
        tuple(each.replace(old, new) for each in kind)
        for kind in (task.checks.generators, task.checks.commands)
    )
    return with_checks(task, generators=generate, commands=checks)
