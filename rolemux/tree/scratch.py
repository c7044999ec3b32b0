"""A clean worktree that lasts for one command, and that no person is shown."""

from collections.abc import Iterator
from contextlib import contextmanager

from rolemux.gitstore.changes import diff
from rolemux.gitstore.checkout import check_out
from rolemux.gitstore.trees import tree_of
from rolemux.tasks.family import tree_owner
from rolemux.tasks.task import Task
from rolemux.tree.place import home_of
from rolemux.tree.removal import remove_scratch_tree, scratch_name
from rolemux.tree.worktree import add_worktree, worktrees_folder
from rolemux.workspace.workspace import Workspace


@contextmanager
def scratch_tree(workspace: Workspace, task: Task, commit: str | None) -> Iterator[Workspace]:
    """A clean worktree at `commit` that lasts for one command. For the holder of the task's claim."""
    checkout = home_of(workspace, task)
    folder = worktrees_folder(checkout) / scratch_name(tree_owner(task))
    remove_scratch_tree(checkout, folder)
    try:
        add_worktree(checkout, folder, commit, folder.name)
        yield checkout.in_worktree(folder)
    finally:
        remove_scratch_tree(checkout, folder)


def fill_scratch_tree(inside: Workspace, tree: str) -> None:
    """Takes a scratch tree from its commit to `tree`, over whatever its set-up has written."""
    change = diff(inside.repo, tree_of(inside.repo, inside.repo.commit_id("HEAD")), tree)
    check_out(inside.repo, inside.repo.root, change, overwrite=True)
