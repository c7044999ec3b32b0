"""What only this clone knows of a task, under refs/rolemux-local/: its checkout, its baseline, and trust."""

import json
from collections.abc import Callable
from functools import partial
from typing import Literal

import msgspec
import pygit2
from msgspec import Struct
from msgspec.structs import replace

from rolemux.gitstore import refs
from rolemux.gitstore.changes import Layer
from rolemux.gitstore.repository import Repository, in_worktree_of
from rolemux.gitstore.task_format import json_blob
from rolemux.gitstore.trees import EMPTY_TREE, FOLDER, Entry, children, read_blob, write_tree
from rolemux.tasks.ids import root_id
from rolemux.tasks.task import Snapshot, Task


class Worktree(Struct, frozen=True):
    commit: str
    """The commit that it is on, or is to be made on."""
    checkout: str
    """The root of the person's checkout, whose configuration and ignored files it gets."""
    prepared: bool = True
    """Whether ignored files are copied in, and the set-up runs."""
    path: str = ""
    stage: Literal["absent", "moving", "bare", "set_up", "ready"] = "absent"
    """How far building has come. While `absent`, whatever lies at `path` is half made or half removed."""
    set_up_files: dict[str, Entry | None] = {}
    """What the set-up changed among the files that git sees."""
    set_up_failed: bool = False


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
    worktree: Worktree | None = None
    """The task's own. A plan's units have none, and live in the plan's."""
    checked_beside: dict[str, Entry | None] = {}
    """The uncommitted files of the scope that the last checks saw, and that are no part of the change."""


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


def worktree_owner(repo: Repository, task: Task) -> str | None:
    """The id of the task in whose worktree `task` lives: its own, or its plan's."""
    local = read_local(repo, task.id)
    owners = (each for each in (task.id, root_id(task.id)) if local.checkout == in_worktree_of(each))
    return next(owners, None) if local.home == task.home else None


def is_elsewhere(repo: Repository, task: Task) -> bool:
    """A task's own worktree is within reach of every checkout."""
    local = read_local(repo, task.id)
    near = (repo.checkout_name, in_worktree_of(task.id), in_worktree_of(root_id(task.id)))
    return local.home != task.home or local.checkout not in near


def move_in(repo: Repository, task_id: str, home: str, checkout: str, baseline: tuple[Layer, ...]) -> None:
    """What the checks saw beside the change belongs to the place that the task has left."""
    moved = partial(replace, home=home, checkout=checkout, baseline=baseline, checked_beside={})
    update_local(repo, task_id, moved)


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
        # As a parent, a worktree's base outlives it too.
        parents = [local.worktree.commit] if local.worktree else []
        commit = refs.write_commit(repo, write_tree(repo, files).id, f"Local record of {task_id}", parents)
        refs.swap(repo, refs.LOCAL + task_id, refs.target(repo, refs.LOCAL + task_id), commit)
