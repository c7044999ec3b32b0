"""Runs a task's checks in a clean tree, outside any operation. No model is called."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from msgspec.structs import replace

from rolemux.engine.operation import Halted, Operation
from rolemux.engine.running import require_tests_of_the_task, run_each
from rolemux.engine.setting_up import interrupted, set_up
from rolemux.errors import EXIT_FAILED, RoleMuxError
from rolemux.gitstore.changes import afters
from rolemux.gitstore.checkout import is_submodule
from rolemux.gitstore.snapshots import hashed_files
from rolemux.process.child import Stopped
from rolemux.process.ticking import ticking
from rolemux.tasks.task import CheckRun, Task
from rolemux.tree.landing import Landing
from rolemux.tree.place import line_here
from rolemux.tree.scratch import fill_scratch_tree, scratch_tree
from rolemux.workspace.activity import CHECKS, clear_activity
from rolemux.workspace.workspace import Workspace


class Tried(NamedTuple):
    runs: list[CheckRun]
    """The task's commands, up to the first that fails."""
    rewritten: list[str]
    """The files of the change that they rewrote."""

    @property
    def passed(self) -> bool:
        return all(run.passed for run in self.runs) and not self.rewritten


@contextmanager
def trial(
    workspace: Workspace, task: Task, commit: str | None, *, prepared: bool = True
) -> Iterator[Workspace]:
    """A scratch tree at `commit` that can run the project, and holds no output of an earlier build."""
    line = line_here(workspace, task)
    with scratch_tree(workspace, task, commit) as inside:
        prepared = prepared and (line.worktree.prepared if line else not task.is_review)
        set_up(inside, task, prepared=prepared, may_be_large=True, clean=True)
        yield inside


def has_passed_on(task: Task, tree: str) -> bool:
    """Whether the task's commands have all passed on exactly that tree."""
    passed = {run.command for run in task.checks.runs if run.passed and run.tree == tree}
    return passed.issuperset(task.commands)


def check_landing(workspace: Workspace, task: Task, landing: Landing) -> Tried:
    """Runs the task's commands on exactly what would be committed."""
    workspace.announce(task.id, f"Check the change on top of {(landing.parent or 'nothing')[:12]}")
    line = line_here(workspace, task)
    with trial(workspace, task, landing.parent) as inside:
        fill_scratch_tree(inside, landing.tree)
        operation = Operation(inside, task)
        try:
            require_tests_of_the_task(operation)
            with ticking(operation.is_stopped):
                runs = run_each(operation, task.commands, written_for=line.worktree.path if line else "")
        except Stopped:
            raise interrupted(task) from None
        except Halted as stopped:
            raise RoleMuxError(stopped.halt.code, stopped.halt.message, exit_code=EXIT_FAILED) from None
        finally:
            clear_activity(inside, task.id, CHECKS)
        meant = afters(landing.change)
        on_disk = hashed_files(inside.repo, inside.repo.root, meant)
    rewritten = [path for path, entry in meant.items() if on_disk[path] != entry and not is_submodule(entry)]
    return Tried([replace(run, tree=landing.tree) for run in runs], rewritten)
