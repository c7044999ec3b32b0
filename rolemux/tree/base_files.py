"""The repository's files as they were at a task's base, so that no change is judged by rules of its own."""

import os
import posixpath
from contextlib import suppress

from rolemux.gitstore.changes import Layer, fetch_missing
from rolemux.gitstore.trees import (
    EMPTY_TREE,
    EXECUTABLE,
    FILE,
    FOLDER,
    SYMLINK,
    Entry,
    TreeReader,
    children,
    read_blob,
    read_tree,
)
from rolemux.gitstore.worktree import TreeState
from rolemux.tasks.scope import Scope
from rolemux.tasks.task import ReviewKind, Task
from rolemux.tree.files import baseline_of
from rolemux.workspace.workspace import Workspace

_MOST_LINKS = 10


class BaseFiles:
    """Git holds most of them. The user's own, which were uncommitted or ignored then, are read from disk."""

    def __init__(self, workspace: Workspace, task: Task) -> None:
        self._repo, self._reader = workspace.repo, TreeReader(workspace.repo)
        members = workspace.family(task.id).with_member(task).members
        layers = (layer for member in members for layer in baseline_of(workspace, member))
        self._layers: list[Layer] = sorted(layers, key=lambda layer: layer.taken_at)
        self._touched = {
            path
            for each in members
            for path in (*each.work.changed_files, *each.work.out_of_scope, *each.work.unseen)
        }
        # A plan has no baseline before its first unit, and that of a review lists no ignored file.
        self._trusts_the_disk = not self._layers or isinstance(task.kind, ReviewKind)
        self._first = self._layers[0].state if self._layers else self._head()

    def real_path(self, path: str) -> str | None:
        """Where `path` leads, through any links; None if that is outside the repository or inside .git."""
        for _ in range(_MOST_LINKS):
            parts = posixpath.normpath(path).split("/")
            if parts[0] in ("", "..") or ".git" in map(str.lower, parts) or "\0" in path:
                return None
            links = ((at, self._link("/".join(parts[:at]))) for at in range(1, len(parts) + 1))
            at, target = next((each for each in links if each[1]), (0, ""))
            if not target:
                return "/".join(parts)
            path = posixpath.join(*parts[: at - 1], target, *parts[at:])
        return None

    def read(self, real_path: str, most: int) -> bytes:
        """Empty if there is no such file. From disk comes only Markdown, or a rule could import `.env`."""
        file = self._repo.root / real_path
        if self._is_users_own(real_path) and real_path.endswith(".md"):
            with suppress(OSError):
                if file.is_file() and file.resolve() == file:
                    with file.open("rb") as opened:
                        return opened.read(most)
            return b""
        return self._stored(real_path, FILE, EXECUTABLE)[:most]

    def names_under(self, folder: str) -> list[str]:
        """Some of them may be of no file at the base."""
        real = self.real_path(folder)
        if real is None:
            return []
        tree = self._first.tree
        for name in real.split("/"):
            entry = children(self._repo, tree).get(name)
            tree = entry.id if entry and entry.mode == FOLDER else EMPTY_TREE
        top = self._repo.root / real
        on_disk = (file.relative_to(top).as_posix() for file in top.rglob("*.md"))
        return sorted(f"{folder}/{name}" for name in {*read_tree(self._repo, tree), *on_disk})

    def _head(self) -> TreeState:
        head = self._repo.commit_id("HEAD")
        return TreeState(head, self._repo.tree_id(head) if head else EMPTY_TREE)

    def _is_users_own(self, path: str) -> bool:
        if path in self._touched:
            return False
        ignored = (name for name in self._first.ignored if name.endswith("/"))
        was_dirty = path in self._first.outside or path in self._first.ignored
        return self._trusts_the_disk or was_dirty or path.startswith(tuple(ignored))

    def _link(self, path: str) -> str:
        if not self._is_users_own(path):
            return os.fsdecode(self._stored(path, SYMLINK))
        file = self._repo.root / path
        return os.path.relpath(file.parent / os.readlink(file), file.parent) if os.path.islink(file) else ""

    def _stored(self, path: str, *modes: int) -> bytes:
        state = next((each.state for each in self._layers if Scope(each.scope).covers(path)), self._first)
        entry: Entry | None = state.file(self._reader, path)
        if entry is None or entry.mode not in modes:
            return b""
        fetch_missing(self._repo, [entry])
        return read_blob(self._repo, entry.id)
