"""How tasks that share a checkout, and units that share a worktree, keep out of each other's way."""

import json
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import cast

from rolemux.config.disk import replace_text
from rolemux.errors import RoleMuxError
from rolemux.process.child import Stopped
from rolemux.process.locks import FileLock
from rolemux.tasks.family import Family, tree_owner
from rolemux.tasks.ids import root_id
from rolemux.tasks.scope import Scope
from rolemux.tasks.standing import EXIT_CODES
from rolemux.tasks.task import FINAL, Task
from rolemux.tree.line import Author
from rolemux.tree.place import line_here
from rolemux.tree.scope_entries import shared_files
from rolemux.tree.step_times import note_step_progress
from rolemux.workspace.workspace import Workspace, new_mark


def _writer_file(workspace: Workspace, task_id: str) -> Path:
    """Names who is writing for a task, from the start of a step to its end. A kill leaves it behind."""
    return workspace.folder(task_id) / "writer"


def note_writer(workspace: Workspace, task_id: str, author: Author) -> None:
    replace_text(_writer_file(workspace, task_id), author, durable=False)
    if author == "person":  # The step has just looked at what its last command wrote.
        note_step_progress(workspace, task_id)


def forget_writer(workspace: Workspace, task_id: str) -> None:
    _writer_file(workspace, task_id).unlink(missing_ok=True)


def cut_short_author(workspace: Workspace, tasks: Iterable[Task]) -> Author | None:
    """Who was writing for any of these tasks in a step that has not ended."""
    for task in tasks:
        with suppress(FileNotFoundError):
            return cast(Author, _writer_file(workspace, task.id).read_text() or "unknown")
    return None


def scope_of_busy_units(workspace: Workspace, family: Family, task: Task) -> Scope:
    """The files that the plan's other units may be in the middle of writing."""
    entries: list[str] = []
    for other in family.members:
        if other.id != task.id and other.phase not in FINAL and _writer_file(workspace, other.id).exists():
            entries += other.scope
    return Scope(tuple(entries), workspace.repo.ignores_case)


class Neighbours:
    """The locks that one task's step shares with the others in its checkout or its worktree."""

    def __init__(self, workspace: Workspace, task: Task, stop: threading.Event) -> None:
        self._workspace, self._task, self._stop = workspace, task, stop
        line = line_here(workspace, task)
        self._mirror = line.mirror if line else None
        self._in_worktree = workspace.folder(tree_owner(task))
        self._shared = self._in_worktree
        if self._mirror:
            self._shared = workspace.repo.common_dir / self._mirror.checkout / "rolemux" / "checkout"

    def reserve(self) -> None:
        """Refuses while another task that may write any of the same files is at work there."""
        task = self._task
        if not (task.may_fix and task.scope):
            return
        with FileLock(self._shared / "scopes.lock"):
            for file in (self._shared / "at-work").glob("[!.]*"):
                if file.name != task.id and self._workspace.claims.is_running(file.name):
                    with suppress(FileNotFoundError):
                        self._require_apart(file.name, json.loads(file.read_bytes()))
            replace_text(self._shared / "at-work" / task.id, json.dumps(task.scope), durable=False)

    def release(self) -> None:
        """At the end of a step."""
        note_step_progress(self._workspace, self._task.id)
        (self._shared / "at-work" / self._task.id).unlink(missing_ok=True)

    def _require_apart(self, other: str, scope: list[str]) -> None:
        shared = shared_files(self._workspace, self._task.scope, scope)
        if not shared:
            return
        message = (
            f"{other} is at work on {shared[1]}, which {self._task.id} may change too, and each would "
            f"take the other's edits for its own. Run `rolemux wait {other}`, then try again."
        )
        if self._mirror:
            message += f" Or give it a worktree: `rolemux apply {root_id(self._task.id)} --worktree`."
        raise RoleMuxError("FILES_IN_USE", message, exit_code=EXIT_CODES["in_flight"], retryable=True)

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Around an implementer's turn. Many units may write at once."""
        with self._holding(FileLock(self._in_worktree / "writers.lock", shared=True)):
            try:
                yield
            finally:
                replace_text(self._in_worktree / "last-writer", new_mark(), durable=False)

    def last_writer(self) -> bytes:
        file = self._in_worktree / "last-writer"
        return file.read_bytes() if file.exists() else b""

    def wrote_since(self, last_writer: bytes) -> bool:
        lock = FileLock(self._in_worktree / "writers.lock")
        nobody_writes_now = lock.try_acquire()
        lock.release()
        return not nobody_writes_now or self.last_writer() != last_writer

    @contextmanager
    def nobody_writing(self) -> Iterator[None]:
        with self._holding(FileLock(self._in_worktree / "writers.lock")):
            yield

    @contextmanager
    def only_checker(self) -> Iterator[None]:
        with self._holding(FileLock(self._shared / "checks.lock")):
            yield

    @contextmanager
    def _holding(self, lock: FileLock) -> Iterator[None]:
        if not lock.acquire_unless(self._stop):
            raise Stopped
        try:
            yield
        finally:
            lock.release()
