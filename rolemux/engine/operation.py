"""What the parts of one running operation share."""

import threading
from collections.abc import Callable

from msgspec.structs import replace

from rolemux.gitstore import refs
from rolemux.outcome import Advisory
from rolemux.providers.early import EarlyTurn
from rolemux.tasks.authoring import notes_taken
from rolemux.tasks.ids import root_id
from rolemux.tasks.rebasing import resolution_due
from rolemux.tasks.seen_files import SeenFiles, with_seen_files
from rolemux.tasks.steering import back_to_its_author, has_words_for_its_author
from rolemux.tasks.task import Halt, Task
from rolemux.text import listed
from rolemux.tree.neighbours import Neighbours
from rolemux.tree.watch import TreeWatch
from rolemux.workspace.transcript import note
from rolemux.workspace.workspace import Subject, Workspace

Transition = Callable[[Task], Task]


class Halted(Exception):
    """The operation cannot go on."""

    def __init__(self, halt: Halt) -> None:
        self.halt = halt


class Operation:
    """One step of a task. `workspace` is the task's worktree."""

    def __init__(self, workspace: Workspace, task: Task) -> None:
        self.workspace = workspace
        self.task = task
        self.stop = threading.Event()
        self.neighbours = Neighbours(workspace.checkout, task, self.stop)
        self.tree = TreeWatch(workspace.checkout, task.id, workspace.repo.root)
        self.advisories: list[Advisory] = []
        self.refused_hosts: dict[str, tuple[str, ...]] = {}
        """For each command that has run, the hosts that the sandbox kept it from."""
        self.early: dict[str, EarlyTurn] = {}
        """By role, the programs that wait for their prompts."""
        self._unrecorded: list[SeenFiles] = []

    def read_files(self) -> Halt | None:
        """Takes the files as they are now, and returns why the operation cannot go on with them, if so.

        The next record stores what was seen, which saves a durable write.
        """
        self.workspace.repo.require_present()
        self.workspace.checkout.repo.require_present()
        seen = self.tree.read_files(self.task)
        self._unrecorded.append(seen)
        self.task = with_seen_files(self.task, seen)
        if seen.conflicts:
            self.record(
                f"Merge with conflicts in {listed(seen.conflicts)}",
                lambda task: replace(resolution_due(task, seen.conflicts), state=task.state),
            )
            self.tree.forget_conflicts(self.task)
        return seen.halt

    def require_files(self) -> None:
        if halt := self.read_files():
            raise Halted(halt)

    def record(self, subject: Subject, *changes: Transition, quietly: bool = False) -> None:
        def all_changes(task: Task) -> Task:
            for seen in self._unrecorded:
                task = with_seen_files(task, seen)
            for change in changes:
                task = change(task)
            return task

        with refs.writing(self.workspace.repo):
            self.task = task = self.workspace.record(self.task.id, subject, all_changes)
            self._unrecorded = []
        if not quietly:
            self.workspace.announce(task.id, subject(task) if callable(subject) else subject)

    def take_notes(self) -> None:
        """Adds to the task's guidance what a person has told it meanwhile. It comes before a turn."""
        with refs.writing(self.workspace.repo):
            notes = self.workspace.tasks.load(self.task.id).notes
            if notes:
                self.record("Take the person's note", notes_taken, quietly=True)
        for text in notes:
            note(self.workspace, self.task.id, self.task.author, "told", text)

    def put_words_first(self) -> None:
        """Makes the author due again, if a check or a review would start over words that it has not had."""
        if has_words_for_its_author(self.workspace.tasks.load(self.task.id)):
            self.record(f"Go back to the {self.task.author} with the person's note", back_to_its_author)

    def is_stopped(self) -> bool:
        claims = self.workspace.claims
        task_ids = {self.task.id, root_id(self.task.id)}
        if self.workspace.interrupted.is_set() or any(map(claims.is_cancelled, task_ids)):
            self.stop.set()
        if not (self.workspace.repo.is_present and self.workspace.checkout.repo.is_present):
            self.stop.set()
        return self.stop.is_set()
