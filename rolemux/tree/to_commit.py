"""Tells an approved change that a person may still alter from one that has gone on."""

from rolemux.gitstore.changes import read_change
from rolemux.tasks.task import Task
from rolemux.tree.line import committed_paths
from rolemux.tree.recorded import follow_ups, noted_commits
from rolemux.workspace.workspace import Workspace


def is_still_to_commit(workspace: Workspace, task: Task) -> bool:
    """Whether this is an approved change that no commit and no follow-up has taken yet."""
    if task.phase != "completed" or workspace.is_elsewhere(task):
        return False
    repo, family = workspace.checkout.repo, workspace.family(task.id)
    if noted_commits(repo, family) or follow_ups(workspace, family.root):
        return False
    return not committed_paths(repo, read_change(repo, task.work.snapshot), repo.commit_id("HEAD"))
