"""One checkout as the workflow sees it: its tasks, who is working on them, and its configuration."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

from msgspec.structs import replace

from rolemux.errors import RoleMuxError
from rolemux.gitstore.repository import Repository
from rolemux.gitstore.residence import lives_here, read_residence, update_residence
from rolemux.gitstore.task_store import TaskStore
from rolemux.tasks.control import control
from rolemux.tasks.family import Family
from rolemux.tasks.ids import INTEGRATION, child_id, root_id
from rolemux.tasks.plan import digest
from rolemux.tasks.scope import Scope
from rolemux.tasks.task import Task
from rolemux.workflow.claims import Busy, Claims

if TYPE_CHECKING:
    from rolemux.config.schema import Config

Subject = str | Callable[[Task], str]


def timestamp(seconds: float | None = None) -> str:
    moment = datetime.now(UTC) if seconds is None else datetime.fromtimestamp(seconds, UTC)
    return moment.strftime("%Y-%m-%dT%H:%M:%SZ")


def new_mark() -> str:
    return os.urandom(8).hex()


class Workspace:
    def __init__(self, folder: Path) -> None:
        self.repo = Repository(folder)
        self.tasks = TaskStore(self.repo)
        self.claims = Claims(self.repo.local_dir / "locks")
        self.interrupted = threading.Event()
        """Set it to stop every operation that this workspace runs."""
        self.announce: Callable[[str, str], None] = lambda task_id, line: None
        """Hears a line of progress whenever an operation reaches a milestone."""

    @classmethod
    def here(cls) -> Self:
        return cls(Path.cwd())

    @cached_property
    def config(self) -> "Config":
        from rolemux.config.files import load_config

        return load_config(self.repo.root)

    def folder(self, task_id: str) -> Path:
        """For a task's logs, live progress and reports. Deleting it loses no task."""
        return self.repo.local_dir / "tasks" / task_id

    def scope(self, task: Task) -> Scope:
        return Scope(task.scope, self.repo.ignores_case)

    def family(self, task_id: str) -> Family:
        while True:
            family = self._stored_family(task_id)
            running = frozenset(task.id for task in family.members if self.claims.is_running(task.id))
            # An operation may have ended between the reading of its record and of its lock.
            suspects = [task for task in family.members if task.running_since and task.id not in running]
            if all(self.tasks.find(task.id) == task for task in suspects):
                elsewhere = frozenset(task.id for task in family.members if not lives_here(self.repo, task))
                return replace(family, running=running, elsewhere=elsewhere)

    def _stored_family(self, task_id: str) -> Family:
        task = self.tasks.load(task_id)
        root = task if task.id == root_id(task_id) else self.tasks.find(root_id(task_id))
        if root is None or not root.is_plan or root.plan is None:
            return Family(task)
        names = [*(unit.id for unit in root.plan.units), *root.former_units, INTEGRATION]
        found = {name: self.tasks.find(child_id(root.id, name)) for name in names}
        return Family(root, {name: child for name, child in found.items() if child}).with_member(task)

    @contextmanager
    def claim(self, task_id: str) -> Iterator[None]:
        """The sole right to change a task, or else the in_flight result as an error."""
        from rolemux.config.trust import refuse_in_worker

        refuse_in_worker()
        try:
            with self.claims.hold(task_id):
                yield
        except Busy:
            raise self._in_flight(task_id) from None

    def _in_flight(self, task_id: str) -> RoleMuxError:
        if not self.tasks.tip(task_id):
            return self.tasks.id_taken(task_id)
        family = self.family(task_id)
        busy = control(replace(family, running=family.running | {task_id}), task_id)
        code, message = busy.error["code"], busy.error["message"]
        return RoleMuxError(
            code, message, exit_code=busy.exit_code, retryable=True, task=busy.task, result=busy.result
        )

    def record(self, task_id: str, subject: Subject, change: Callable[[Task], Task]) -> Task:
        """One transition. What a trusted task becomes in this checkout is trusted too."""

        def keeping_trust(old: Task) -> Task:
            new = change(old)
            if new.instructions != old.instructions and self.is_trusted(old):
                self.trust(new)
            return new

        return self.tasks.update(task_id, subject, keeping_trust)

    def is_trusted(self, task: Task) -> bool:
        return digest(task.instructions) in read_residence(self.repo, task.id).trusted

    def trust(self, task: Task) -> None:
        mark = digest(task.instructions)
        update_residence(
            self.repo, task.id, lambda old: replace(old, trusted=tuple(sorted({*old.trusted, mark})))
        )

    def require_trusted(self, task: Task) -> None:
        if not self.is_trusted(task):
            root = root_id(task.id)
            then = "" if lives_here(self.repo, task) else f", then `rolemux apply {root}`"
            raise RoleMuxError(
                "UNTRUSTED",
                f"{task.id} came from a remote, and nobody here has trusted its instructions and commands. "
                f"Run `rolemux trust {root}`{then}.",
            )

    def require_here(self, task: Task) -> None:
        """A step that calls a model or runs a command needs the task's files in this working tree."""
        self.require_trusted(task)
        if not lives_here(self.repo, task):
            apply = f"Run `rolemux apply {root_id(task.id)}` to bring its change into this one."
            raise RoleMuxError("NOT_APPLIED", f"{task.id} lives in another checkout. {apply}")
