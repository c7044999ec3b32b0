"""Starts a follow-up where the result of the completed task now is."""

from rolemux.engine import starting
from rolemux.engine.driver import require_providers
from rolemux.errors import RoleMuxError
from rolemux.gitstore.changes import read_change
from rolemux.gitstore.commits import is_ancestor
from rolemux.gitstore.local_record import lives_here, worktree_owner
from rolemux.gitstore.patches import patched
from rolemux.gitstore.revisions import rewrite_of
from rolemux.proof.proofs import approval_record
from rolemux.tasks.family import Family
from rolemux.tasks.follow_up import carrying, follow_up
from rolemux.tasks.task import Task
from rolemux.tree.approved_patch import noted_commit
from rolemux.tree.files import baseline_now, baseline_of, commits_since_baseline
from rolemux.tree.missing import missing_files
from rolemux.tree.worktrees import (
    base_of,
    commit_named,
    commits_noted_for,
    remove_worktree,
    require_movable,
    versions_at,
)
from rolemux.workspace.attachments import hand_on_attachments
from rolemux.workspace.workspace import Workspace, new_mark, timestamp


def start_follow_up(workspace: Workspace, last: Task, text: str) -> Task:
    workspace.require_trusted(last)
    if not last.has_profile("implementer"):
        raise RoleMuxError("BAD_CONFIG", f"{last.id} had no implementer. Start a task with `rolemux run`.")
    family = workspace.family(last.id)
    task = follow_up(family, last, text, starting.new_id(text), new_mark(), timestamp())
    require_providers(workspace, task)
    hand_on_attachments(workspace, last, task.id)
    approval = approval_record(workspace, family, last)
    if owner := worktree_owner(workspace.repo, last):
        return _in_a_worktree(workspace, family, last, task, owner)
    is_noted = noted_commit(workspace.repo, approval, workspace.repo.commit_id("HEAD"))
    if is_noted or _is_committed_by_hand(workspace, last):
        return starting.settle_in(workspace, task, [baseline_now(workspace, task)])
    is_here = lives_here(workspace.repo, last) and not missing_files(workspace, last)
    if not is_here and (commits := commits_noted_for(workspace, family)):
        return starting.settle_in_worktree(workspace.checkout, task, commits[0])
    workspace.require_here(last)
    if not is_here:
        message = f"The result of {family.root.id} is not in these files, so nothing was started."
        raise RoleMuxError(
            "NOT_APPLIED", f"{message} Run `rolemux apply {family.root.id}`, then tell it again."
        )
    return starting.settle_in(workspace, carrying(task, family, last), baseline_of(workspace, last))


def _is_committed_by_hand(workspace: Workspace, last: Task) -> bool:
    """A commit of other files in the scope does not count."""
    if not commits_since_baseline(workspace, [last]):
        return False
    change = read_change(workspace.repo, last.work.snapshot)
    committed = versions_at(workspace, commit_named(workspace, None, "HEAD"), change)
    return all(committed[path] != before for path, (before, _) in change.items())


def _has_landed(checkout: Workspace, last: Task, commit: str, head: str) -> bool:
    """As that commit, or amended, rebased or squashed into another."""
    repo = checkout.repo
    if is_ancestor(repo, commit, head):
        return True
    change = read_change(repo, last.work.snapshot)
    there = versions_at(checkout, head, change)
    files, conflicts = patched(repo, change, there)
    return (files == there and not conflicts) or rewrite_of(repo, commit, head) is not None


def _in_a_worktree(workspace: Workspace, family: Family, last: Task, task: Task, owner: str) -> Task:
    """On the commit that holds the change, or else on its base, taking the change over."""
    checkout, commits = workspace.checkout, commits_noted_for(workspace, family)
    head = checkout.repo.commit_id("HEAD")
    if head and any(_has_landed(checkout, last, commit, head) for commit in commits):
        return starting.settle_in_worktree(checkout, task, head)
    if commits:
        return starting.settle_in_worktree(checkout, task, commits[0])
    with workspace.claim(owner):
        base = base_of(workspace, owner)
        require_movable(workspace, owner, base)
        task = starting.settle_in_worktree(checkout, carrying(task, family, last), base)
        remove_worktree(workspace, owner)
    return task
