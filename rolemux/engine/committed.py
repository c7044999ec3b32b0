"""Tells which approved changes have reached a commit, whoever made it."""

from contextlib import suppress

from rolemux.errors import RoleMuxError
from rolemux.gitstore.changes import read_change
from rolemux.gitstore.merging import carry
from rolemux.gitstore.notes import read_notes
from rolemux.gitstore.own_work import commits_touching
from rolemux.gitstore.staging import uncommitted_paths
from rolemux.gitstore.task_store import reading_objects
from rolemux.tasks.approval import approvals_in
from rolemux.tasks.family import Family
from rolemux.tasks.task import Task
from rolemux.tree.line import committed_paths
from rolemux.tree.place import is_mirrored, line_here
from rolemux.workspace.workspace import Workspace


def committed_among(workspace: Workspace, families: list[Family]) -> list[str]:
    """The ids of those approved tasks whose change a commit holds. A damaged task counts as uncommitted."""
    checkout = workspace.checkout
    noted: set[tuple[str, str, str]] = set()
    for lines in read_notes(checkout.repo).values():
        noted.update(approval.key for approval in approvals_in(lines))
    found = []
    with checkout.repo.only_looking():
        for family in families:
            name, task = family.root.id, family.integration or family.root
            gate = task.gates[-1]
            with suppress(RoleMuxError), reading_objects(name):
                if (name, gate.id, gate.decided_at) in noted or _is_committed_by_hand(checkout, task):
                    found.append(name)
    return found


def _is_committed_by_hand(checkout: Workspace, task: Task) -> bool:
    """Whether a commit on any branch has the change as approved, or HEAD has it with the person's edits."""
    repo, line = checkout.repo, line_here(checkout, task)
    change, head = read_change(repo, task.work.snapshot), repo.commit_id("HEAD")
    if not change or head is None:
        return False
    since = line.began_on if line else task.work.base_commit
    for commit in [head, *commits_touching(repo, min(change), since=since)]:
        merged = carry(repo, change, repo.tree_id(commit), history=commit)
        if not merged.conflicts and merged.tree == repo.tree_id(commit):
            return True
    if not is_mirrored(checkout, task) or len(committed_paths(repo, change, head)) < len(change):
        return False
    return change.keys().isdisjoint(uncommitted_paths(repo))
