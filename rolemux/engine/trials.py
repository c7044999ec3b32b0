"""Clean scratch trees, in which a task's commands can be tried on exactly the given files."""

from collections.abc import Iterator
from contextlib import contextmanager

from rolemux.engine.operation import Operation
from rolemux.engine.setting_up import set_up
from rolemux.tasks.task import Task
from rolemux.tree.place import line_here
from rolemux.tree.scratch import fill_scratch_tree, scratch_tree
from rolemux.workspace.workspace import Workspace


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


@contextmanager
def trying(operation: Operation, commit: str | None, tree: str | None = None) -> Iterator[Operation]:
    """The same operation, in a scratch tree at `commit` that holds the files of `tree`, or the commit's."""
    with trial(operation.workspace.checkout, operation.task, commit) as inside:
        if tree:
            fill_scratch_tree(inside, tree)
        there = Operation(inside, operation.task)
        there.stop, there.refused_hosts = operation.stop, operation.refused_hosts
        yield there
