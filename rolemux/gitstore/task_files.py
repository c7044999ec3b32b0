"""The refs that hold a task's changed files, apart from its history so that an earlier draft need not travel.

The present snapshot lies in a parentless commit under refs/rolemux/files/ID/. Its name and its id follow from
the snapshot alone, so no clone ever moves such a ref, and a plain `git push` needs no force. Every earlier
snapshot lies in a kept pack, which no ref reaches, so that not even `git push --mirror` sends it.
"""

import pygit2
from pygit2.enums import ObjectType

from rolemux.gitstore import refs
from rolemux.gitstore.keeping import keep_private
from rolemux.gitstore.repository import Repository
from rolemux.gitstore.shared_refs import move
from rolemux.gitstore.trees import EMPTY_TREE, FOLDER, Entry, children, write_object, write_tree
from rolemux.tasks.digests import digest
from rolemux.tasks.task import Snapshot, Task

FILES = "refs/rolemux/files/"


def needed_snapshot(task: Task) -> Snapshot | None:
    """The one snapshot that another clone needs to read, decide or carry on the task."""
    if task.phase == "abandoned":
        return None
    return task.work.snapshot


def is_here(repo: Repository, snapshot: Snapshot) -> bool:
    return all(tree == EMPTY_TREE or tree in repo.lib for tree in (snapshot.before, snapshot.after))


def files_ref(task_id: str, snapshot: Snapshot) -> str:
    """The name of the ref for this snapshot. It ends as the `subject` of a gate on that snapshot begins."""
    subject = digest({"before": snapshot.before, "after": snapshot.after})
    return f"{FILES}{task_id}/{subject[:16]}"


def files_refs(repo: Repository, task_id: str) -> list[str]:
    prefix = f"{FILES}{task_id}/"
    return [prefix + name for name in refs.names_under(repo, prefix)]


def write_files_tree(repo: Repository, snapshot: Snapshot) -> str:
    sides = {"before": Entry(FOLDER, snapshot.before), "after": Entry(FOLDER, snapshot.after)}
    return write_tree(repo, sides).id


def write_files_commit(repo: Repository, snapshot: Snapshot) -> str:
    """The same commit in every clone, since it has no parent and a fixed time."""
    author = pygit2.Signature("RoleMux", "rolemux@localhost", 0, 0)
    text = repo.lib.create_commit_string(
        author, author, "Changed files\n", write_files_tree(repo, snapshot), []
    )
    return write_object(repo, ObjectType.COMMIT, str(text).encode())


def hold_files(repo: Repository, task: Task) -> None:
    """Makes the ref that a state needs. It comes before the state, so that a kill loses nothing."""
    snapshot = needed_snapshot(task)
    if snapshot is None:
        return
    name = files_ref(task.id, snapshot)
    if refs.target(repo, name) is None and is_here(repo, snapshot):
        move(repo, name, None, write_files_commit(repo, snapshot))


def release_files(repo: Repository, task: Task) -> None:
    """Moves to the drafts whatever the task's stored state, `task`, no longer needs."""
    snapshot = needed_snapshot(task)
    for name in files_refs(repo, task.id):
        if snapshot and name == files_ref(task.id, snapshot):
            continue
        if tip := refs.target(repo, name):
            if repo.commit_id(tip) == tip:
                _keep_sides(repo, task.id, [side.id for side in children(repo, tip).values()])
            refs.swap(repo, name, tip, None)


def keep_draft(repo: Repository, task_id: str, snapshot: Snapshot) -> None:
    """Keeps a snapshot from `git gc`, in this clone only."""
    if is_here(repo, snapshot):
        _keep_sides(repo, task_id, [snapshot.before, snapshot.after])


def _keep_sides(repo: Repository, task_id: str, trees: list[str]) -> None:
    if wanted := [tree for tree in trees if tree != EMPTY_TREE and tree in repo.lib]:
        keep_private(repo, task_id, wanted, ())
