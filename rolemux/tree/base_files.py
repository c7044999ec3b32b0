"""The repository's files as a task found them, so that no change is judged by rules that it brings along."""

import os
import posixpath
from contextlib import suppress

from rolemux.gitstore.changes import fetch_missing
from rolemux.gitstore.encrypted import decrypt, is_encrypted
from rolemux.gitstore.git import git, nul_split
from rolemux.gitstore.survey import would_ignore
from rolemux.gitstore.trees import (
    EMPTY_TREE,
    EXECUTABLE,
    FILE,
    FOLDER,
    SYMLINK,
    TreeReader,
    children,
    read_blob,
    read_tree,
)
from rolemux.sandbox.forbidden import matches
from rolemux.sandbox.vendor_rules import forbidden_for
from rolemux.tasks.task import Task
from rolemux.tree.sync import Sync
from rolemux.workspace.workspace import Workspace

_MOST_LINKS = 10


def start_of(workspace: Workspace, task: Task) -> str:
    """The tree that the task's change is measured from. For a unit, that of its whole plan."""
    return Sync(workspace, workspace.family(task.id), task).line.start


class BaseFiles:
    """Reads from the task's start. The person's own files, which that lacks, come from the checkout."""

    def __init__(self, workspace: Workspace, task: Task) -> None:
        self._repo, self._reader = workspace.repo, TreeReader(workspace.repo)
        self._tree = start_of(workspace, task)
        self._checkout = workspace.checkout.repo.root
        self._workspace, self._task = workspace, task

    def real_path(self, path: str) -> str | None:
        """Where `path` leads, through any links; None if that is outside the repository or inside .git."""
        for _ in range(_MOST_LINKS):
            parts = posixpath.normpath(path).split("/")
            if parts[0] in ("", "..") or ".git" in map(str.lower, parts) or "\0" in path:
                return None
            for depth in range(1, len(parts) + 1):
                if target := self._link("/".join(parts[:depth])):
                    path = posixpath.join(*parts[: depth - 1], target, *parts[depth:])
                    break
            else:
                return "/".join(parts)
        return None

    def read(self, real_path: str, most: int) -> bytes:
        """Empty if there is no such file. From disk comes only Markdown, or a rule could import `.env`."""
        file = self._checkout / real_path
        if real_path.endswith(".md") and self._is_the_persons(real_path):
            with suppress(OSError):
                if file.is_file() and file.resolve() == file:
                    with file.open("rb") as opened:
                        return opened.read(most)
        return self._stored(real_path, FILE, EXECUTABLE)[:most]

    def names_under(self, folder: str) -> list[str]:
        """The files below a folder. Some of them may be of no file that `read` gives."""
        real = self.real_path(folder)
        if real is None:
            return []
        tree = self._tree
        for name in real.split("/"):
            entry = children(self._repo, tree).get(name)
            tree = entry.id if entry and entry.mode == FOLDER else EMPTY_TREE
        top = self._checkout / real
        on_disk = (file.relative_to(top).as_posix() for file in top.rglob("*.md"))
        return sorted(f"{folder}/{name}" for name in {*read_tree(self._repo, tree), *on_disk})

    def uncommitted_names(self) -> list[str]:
        """What git does not track in the checkout. A wholly untracked folder stands for its files."""
        return nul_split(git(self._checkout, "ls-files", "-z", "--others", "--directory"))

    def _is_the_persons(self, path: str) -> bool:
        if self._reader.file(self._tree, path) or not os.path.lexists(self._checkout / path):
            return False
        family = (self._task, *self._workspace.family(self._task.id).spenders)
        if any(path in each.work.changed_files for each in family):
            return False
        if would_ignore(self._checkout, [path]):
            return True
        # A mirrored task starts from the untracked files too, so any other is newer than the task.
        is_apart = any(each.work.base_commit for each in family)
        return is_apart and bool(git(self._checkout, "ls-files", "--others", "--", f":(literal){path}"))

    def _link(self, path: str) -> str:
        file = os.path.join(self._checkout, path)
        if os.path.islink(file) and self._is_the_persons(path):
            folder = os.path.dirname(file)
            return os.path.relpath(os.path.join(folder, os.readlink(file)), folder)
        return os.fsdecode(self._stored(path, SYMLINK))

    def _stored(self, path: str, *modes: int) -> bytes:
        entry = self._reader.file(self._tree, path)
        if entry is None or entry.mode not in modes:
            return b""
        fetch_missing(self._repo, [entry])
        data = read_blob(self._repo, entry.id)
        if not is_encrypted(data):
            return data
        return decrypt(self._workspace.checkout.repo, data) if self._may_be_decrypted(path) else b""

    def _may_be_decrypted(self, path: str) -> bool:
        """Only Markdown, which no setting keeps from the roles, since a rule can import any file."""
        hidden = self._workspace.config.values.sandbox.hidden
        kept = [os.path.realpath(self._checkout / os.path.expanduser(each)) for each in hidden]
        kept += forbidden_for("", self._checkout).reads
        return path.endswith(".md") and not matches(tuple(kept), self._checkout / path)
