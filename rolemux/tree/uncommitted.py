"""Tells whether an approved change has yet to reach a commit, so that its task has to stay."""

from rolemux.gitstore.own_work import commits_touching
from rolemux.tasks.approval import approved_task
from rolemux.tasks.family import Family
from rolemux.tree.place import line_here
from rolemux.tree.recorded import follow_ups, has_landed, noted_commits, recorded_change
from rolemux.workspace.workspace import Workspace


def awaits_a_commit(workspace: Workspace, family: Family) -> bool:
    """A review's change is the person's own, and that of a task from elsewhere has its home there."""
    task = approved_task(family)
    if task is None or task.is_review or not task.work.changed_files:
        return False
    return line_here(workspace, family.root) is not None and not _is_committed(workspace, family)


def _is_committed(workspace: Workspace, family: Family) -> bool:
    """By RoleMux, by hand on any branch, or as part of a follow-up."""
    repo, head = workspace.checkout.repo, workspace.checkout.repo.commit_id("HEAD")
    if noted_commits(repo, family) or has_landed(repo, family, head):
        return True
    line, change = line_here(workspace, family.root), recorded_change(repo, family, family.root)
    if line and change:
        for commit in commits_touching(repo, min(change), since=line.began_on):
            if has_landed(repo, family, commit):
                return True
    return any(_is_committed(workspace, each) for each in follow_ups(workspace, family.root))
