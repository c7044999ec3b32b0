"""How tasks that share one checkout keep out of each other's way."""

import json
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from rolemux.config.disk import replace_text
from rolemux.errors import RoleMuxError
from rolemux.process.child import Stopped
from rolemux.process.locks import FileLock
from rolemux.tasks.ids import root_id
from rolemux.tasks.scope import Scope
from rolemux.tasks.standing import EXIT_CODES
from rolemux.tasks.task import Task
from rolemux.tree.scope_entries import shared_files
from rolemux.workspace.workspace import Workspace, new_mark

_FORGOTTEN_AFTER_SECONDS = 24 * 3600


def _writable(task: Task) -> tuple[str, ...]:
    return task.scope if task.may_fix else ()


class Neighbours:
    def __init__(self, workspace: Workspace, stop: threading.Event) -> None:
        self._workspace = workspace
        self._stop = stop
        self._folder = workspace.repo.git_dir / "rolemux" / "checkout"

    @contextmanager
    def present(self, task: Task) -> Iterator[None]:
        """Tells the others that changes within this task's scope are accounted for."""
        self._announce(task, None)
        try:
            yield
        finally:
            self._announce(task, time.time())

    def reserve(self, task: Task) -> None:
        """Refuses while another task that may write any of the same files is at work in this checkout."""
        if not _writable(task):
            return
        with FileLock(self._folder / "scopes.lock"):
            for other, scope, _ in self._others(task):
                if self._workspace.claims.is_running(other) and (
                    shared := shared_files(self._workspace, task.scope, scope)
                ):
                    message = (
                        f"{other} is at work on {shared[1]}, which {task.id} may change too, and each would "
                        f"take the other's edits for its own. Run `rolemux wait {other}`, then try again."
                    )
                    if not self._workspace.repo.task_id:
                        message += f" Or give it a worktree: `rolemux apply {root_id(task.id)} --worktree`."
                    raise RoleMuxError(
                        "FILES_IN_USE", message, exit_code=EXIT_CODES["in_flight"], retryable=True
                    )
            self._announce(task, None)

    def _announce(self, task: Task, ended: float | None) -> None:
        replace_text(self._folder / "scopes" / task.id, json.dumps([_writable(task), ended]), durable=False)

    def _others(self, task: Task) -> Iterator[tuple[str, list[str], float | None]]:
        """Each other task that has worked here, with its scope and when it last stopped."""
        for file in (self._folder / "scopes").glob("[!.]*"):
            try:
                scope, ended = json.loads(file.read_bytes())
            except (FileNotFoundError, ValueError):
                continue
            if file.name != task.id:
                yield file.name, scope, ended

    def scope_of_others(self, task: Task, since: float, *, after_a_kill: bool) -> Scope:
        """The scopes of the other tasks that have had an operation open since then."""
        entries: list[str] = []
        for other, scope, ended in self._others(task):
            is_open = ended is None and (after_a_kill or self._workspace.claims.is_running(other))
            if is_open or (ended or 0) >= since:
                entries += scope
            elif ended and ended < since - _FORGOTTEN_AFTER_SECONDS:
                (self._folder / "scopes" / other).unlink(missing_ok=True)
        return Scope(tuple(entries), self._workspace.repo.ignores_case)

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Around an implementer's turn. Many may write at once."""
        with self._holding(FileLock(self._folder / "writers.lock", shared=True)):
            try:
                yield
            finally:
                replace_text(self._folder / "last-writer", new_mark(), durable=False)

    def last_writer(self) -> bytes:
        file = self._folder / "last-writer"
        return file.read_bytes() if file.exists() else b""

    def wrote_since(self, last_writer: bytes) -> bool:
        lock = FileLock(self._folder / "writers.lock")
        nobody_writes_now = lock.try_acquire()
        lock.release()
        return not nobody_writes_now or self.last_writer() != last_writer

    @contextmanager
    def nobody_writing(self) -> Iterator[None]:
        with self._holding(FileLock(self._folder / "writers.lock")):
            yield

    @contextmanager
    def only_checker(self) -> Iterator[None]:
        with self._holding(FileLock(self._folder / "checks.lock")):
            yield

    @contextmanager
    def _holding(self, lock: FileLock) -> Iterator[None]:
        if not lock.acquire_unless(self._stop):
            raise Stopped
        try:
            yield
        finally:
            lock.release()
