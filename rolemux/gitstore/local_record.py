"""What only this clone knows of a task, under refs/rolemux-local/: its checkout, its baseline, and trust."""

import json
from collections.abc import Callable

import msgspec
import pygit2
from msgspec import Struct

from rolemux.gitstore import refs
from rolemux.gitstore.changes import Layer
from rolemux.gitstore.repository import Repository
from rolemux.gitstore.task_format import json_blob
from rolemux.gitstore.trees import EMPTY_TREE, FOLDER, Entry, children, read_blob, write_tree
from rolemux.tasks.task import Snapshot, Task


class LocalRecord(Struct, frozen=True):
    home: str = ""
    """Equals the task's `home` for as long as nobody has applied it elsewhere."""
    checkout: str = ""
    baseline: tuple[Layer, ...] = ()
    trusted: tuple[str, ...] = ()
    """Digests of the task's instructions, as they were made here or shown by `trust`."""
    trusted_words: tuple[str, ...] | None = None
    """The same, for each later answer, feedback and finding. None in a record of format 1."""
    undone: Snapshot | None = None
    """The change that `undo` last took out. The task's history holds its trees."""
    reviewed_head: str | None = None
    """For a review, HEAD when it began: the commits up to there are part of its change."""


def read_local(repo: Repository, task_id: str) -> LocalRecord:
    tip = refs.target(repo, refs.LOCAL + task_id)
    if tip is None:
        return LocalRecord()
    try:
        return msgspec.convert(json.loads(read_blob(repo, children(repo, tip)["local.json"].id)), LocalRecord)
    except (KeyError, ValueError, pygit2.GitError):
        return LocalRecord()  # The task then lives nowhere, until `trust` and `apply` settle it in again.


def lives_here(repo: Repository, task: Task) -> bool:
    local = read_local(repo, task.id)
    return (local.home, local.checkout) == (task.home, repo.checkout_name)


def update_local(repo: Repository, task_id: str, change: Callable[[LocalRecord], LocalRecord]) -> None:
    with refs.writing(repo):
        old = read_local(repo, task_id)
        if (local := change(old)) == old:
            return
        files = {"local.json": json_blob(repo, msgspec.to_builtins(local))}
        # Embedded, so that the baseline outlives `git gc` even if the user rewrites their commits.
        for number, layer in enumerate(local.baseline):
            if layer.state.tree != EMPTY_TREE:
                files[f"baseline/{number}/head"] = Entry(FOLDER, layer.state.tree)
            dirty = layer.state.dirty.items()
            files |= {f"baseline/{number}/dirty/{path}": entry for path, entry in dirty if entry}
        commit = refs.write_commit(repo, write_tree(repo, files).id, f"Local record of {task_id}", [])
        refs.swap(repo, refs.LOCAL + task_id, refs.target(repo, refs.LOCAL + task_id), commit)
