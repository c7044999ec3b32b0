"""Runs a task's checks in a clean tree, outside any operation. No model is called."""

from typing import NamedTuple

from msgspec.structs import replace

from rolemux.engine.operation import Halted, Operation
from rolemux.engine.running import require_tests_of_the_task, run_each
from rolemux.engine.setting_up import interrupted
from rolemux.engine.trials import trial
from rolemux.errors import EXIT_FAILED, RoleMuxError
from rolemux.gitstore.changes import afters
from rolemux.process.child import Stopped
from rolemux.process.ticking import ticking
from rolemux.tasks.task import CheckRun, Task
from rolemux.tree.landing import Landing, rewritten_files
from rolemux.tree.place import line_here
from rolemux.tree.scratch import fill_scratch_tree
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


def has_passed_on(task: Task, tree: str) -> bool:
    """Whether the task's commands have all passed on exactly that tree."""
    passed = {run.command for run in task.checks.runs if run.passed and run.clean and run.tree == tree}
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
        rewritten = list(rewritten_files(inside.repo, afters(landing.change)))
    return Tried([replace(run, tree=landing.tree, clean=True) for run in runs], rewritten)
