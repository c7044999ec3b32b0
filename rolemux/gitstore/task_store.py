"""Tasks under refs/rolemux/tasks/, one commit for each transition."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache, partial
from typing import NamedTuple

from pygit2 import Commit, GitError
from pygit2.enums import SortMode

from rolemux.errors import RoleMuxError
from rolemux.gitstore import refs
from rolemux.gitstore.repository import Repository
from rolemux.gitstore.task_files import (
    files_refs,
    hold_files,
    keep_draft,
    needed_snapshot,
    release_files,
)
from rolemux.gitstore.task_format import read_record, without_absent_drafts, write_task
from rolemux.tasks.ids import is_task_id
from rolemux.tasks.task import Snapshot, Task
from rolemux.text import nearest, one_line


class Transition(NamedTuple):
    commit: str
    time: int
    subject: str


def damaged(task_id: str, error: Exception) -> RoleMuxError:
    message = (
        f"{task_id} is damaged: git cannot read one of its objects ({error}). If a plain `git fetch` "
        f"brought it, `rolemux pull {task_id}` gets its files. Otherwise `git fsck` tells more. To give "
        f"the task up, run `git update-ref -d {refs.TASKS}{task_id}`; `pull` can then get a pushed copy."
    )
    return RoleMuxError("BAD_STATE", message)


@contextmanager
def reading_objects(task_id: str) -> Iterator[None]:
    """Around code that reads a task's history or snapshots."""
    try:
        yield
    except (KeyError, GitError) as error:
        raise damaged(task_id, error) from None


def _snapshots(task: Task | None) -> set[Snapshot]:
    if task is None:
        return set()
    return {each for each in (task.work.snapshot, task.review.snapshot) if each}


class TaskStore:
    def __init__(self, repo: Repository) -> None:
        self.repo = repo
        # A command reads one state many times, and what a commit holds never changes.
        self._record = lru_cache(maxsize=32)(partial(read_record, repo))

    def ids(self) -> list[str]:
        return [name for name in refs.names_under(self.repo, refs.TASKS) if is_task_id(name)]

    def tip(self, task_id: str) -> str | None:
        return refs.target(self.repo, refs.TASKS + task_id) if is_task_id(task_id) else None

    def find(self, task_id: str) -> Task | None:
        tip = self.tip(task_id)
        return self._read(task_id, tip) if tip else None

    def load(self, task_id: str) -> Task:
        return self._read(task_id, self._existing_tip(task_id))

    def create(self, task: Task, subject: str) -> None:
        if not self._commit(task, subject, None, None):
            raise self.id_taken(task.id)

    def update(
        self, task_id: str, subject: str | Callable[[Task], str], change: Callable[[Task], Task]
    ) -> Task:
        """Records `change` of the stored task. If someone else moved the ref meanwhile, it decides again."""
        with refs.writing(self.repo):
            while True:
                tip = self._existing_tip(task_id)
                old = self._read(task_id, tip)
                new = change(old)
                if new == old or self._commit(new, subject(new) if callable(subject) else subject, tip, old):
                    return new

    def delete(self, task_id: str) -> None:
        """Deletes a task's history and files. The history goes last, so a kill orphans nothing."""
        with refs.writing(self.repo):
            for name in (*files_refs(self.repo, task_id), refs.TASKS + task_id):
                if tip := refs.target(self.repo, name):
                    refs.swap(self.repo, name, tip, None)

    def changed_at(self, task_id: str) -> int:
        return self.repo.lib[self._existing_tip(task_id)].peel(Commit).commit_time

    def history(self, task_id: str) -> Iterator[Transition]:
        """The oldest transition first."""
        tip = self._existing_tip(task_id)
        try:
            for commit in self.repo.lib.walk(tip, SortMode.TOPOLOGICAL | SortMode.REVERSE):
                subject = one_line(commit.raw_message.decode(errors="replace"), 200)
                yield Transition(str(commit.id), commit.commit_time, subject)
        except (KeyError, ValueError, GitError) as error:
            raise damaged(task_id, error) from None

    def states(self, task_id: str) -> Iterator[Task]:
        """The task after each transition, the oldest first."""
        return (self._read(task_id, each.commit) for each in self.history(task_id))

    @staticmethod
    def id_taken(task_id: str) -> RoleMuxError:
        message = f"A task named {task_id} exists. See `rolemux status {task_id}`, or choose another --id."
        return RoleMuxError("TASK_EXISTS", message)

    def _commit(self, task: Task, subject: str, tip: str | None, old: Task | None) -> bool:
        """`old` is the state at `tip`. False if the ref is no longer there."""
        with refs.writing(self.repo):
            tree = write_task(self.repo, task)
            commit = refs.write_commit(self.repo, tree, one_line(subject, 120), [tip] if tip else [])
            if self.tip(task.id) != tip:
                return False
            hold_files(self.repo, task)
            for snapshot in _snapshots(task) - _snapshots(old):
                if snapshot != needed_snapshot(task):
                    keep_draft(self.repo, task.id, snapshot)
            if not refs.swap(self.repo, refs.TASKS + task.id, tip, commit):
                return False
            # Releasing lists every ref, so most transitions skip it. A new phase sweeps up after a kill.
            if old and (old.phase, needed_snapshot(old)) != (task.phase, needed_snapshot(task)):
                release_files(self.repo, task)
            return True

    def _read(self, task_id: str, commit_id: str) -> Task:
        return without_absent_drafts(self.repo, self._record(task_id, commit_id))

    def _existing_tip(self, task_id: str) -> str:
        if tip := self.tip(task_id):
            return tip
        self.repo.require_present()
        message = f"There is no task {task_id[:100]!r}.{nearest(task_id, self.ids())} See `rolemux list`."
        raise RoleMuxError("UNKNOWN_TASK", message)
