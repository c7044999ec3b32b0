"""Which of a change's files a person means by the paths that they typed."""

import os
from collections.abc import Collection, Sequence
from pathlib import Path

from rolemux.errors import RoleMuxError
from rolemux.gitstore.changes import Change
from rolemux.gitstore.diffs import renames
from rolemux.tasks.scope import Scope
from rolemux.tasks.task import Task
from rolemux.text import listed
from rolemux.tree.place import worktree_path
from rolemux.workspace.workspace import Workspace


def files_named(workspace: Workspace, task: Task, change: Change, typed: str) -> list[str]:
    """The changed files that a path, a folder or a glob names. As in git, it starts at the current folder.

    One that names nothing there starts at the repository's root, as the gate's list of files does.
    """
    if not typed:
        return []
    absolute = Path(os.path.abspath(typed))
    absolute = absolute.parent.resolve() / absolute.name
    roots = [workspace.repo.root, workspace.checkout.repo.root, worktree_path(workspace, task)]
    for root in filter(None, roots):
        if absolute.is_relative_to(root):
            if found := _covered(absolute.relative_to(root).as_posix(), change):
                return found
            break
    if os.path.lexists(absolute):
        return []
    return _covered(os.path.normpath(typed), change)


def _covered(entry: str, paths: Collection[str]) -> list[str]:
    if entry == ".":
        return list(paths)
    if entry in paths:
        return [entry]
    return list(filter(Scope((entry,)).covers, paths))


def required_files(workspace: Workspace, task: Task, change: Change, typed: Sequence[str]) -> list[str]:
    """The files that all these paths name. Each must name at least one."""
    paths = []
    for each in typed:
        found = files_named(workspace, task, change, each)
        if not found:
            message = f"{each[:200]!r} names no file of the change, which has {listed(change, 20)}."
            raise RoleMuxError("USAGE", message)
        paths += found
    return paths


def with_both_names(workspace: Workspace, change: Change, paths: Collection[str]) -> list[str]:
    """The paths, and the other name of each file among them that the change renames."""
    chosen = set(paths)
    for new, old in renames(workspace.repo, change).items():
        if new in chosen or old in chosen:
            chosen.update([new, old])
    return sorted(chosen)
