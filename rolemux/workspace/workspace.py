"""One checkout: its tasks, who is working on them, and its configuration."""

import os
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

from msgspec.structs import replace

from rolemux.credentials import Secrets, passwords_in, secrets_among
from rolemux.errors import RoleMuxError
from rolemux.gitstore.env_files import secrets_in_env_files
from rolemux.gitstore.local_record import LocalRecord, read_local, update_local
from rolemux.gitstore.repository import Repository, main_checkout
from rolemux.gitstore.task_store import TaskStore
from rolemux.outcome import Advisory, Refused
from rolemux.tasks.digests import digest
from rolemux.tasks.family import Family, focus, tree_owner
from rolemux.tasks.ids import INTEGRATION, child_id, root_id
from rolemux.tasks.prose import with_new_prose_filtered
from rolemux.tasks.scope import Scope
from rolemux.tasks.standing import standing_of
from rolemux.tasks.task import CandidateKind, PlanKind, Task
from rolemux.workspace.claims import Busy, Claims
from rolemux.workspace.originals import Originals
from rolemux.workspace.slots import Slots

if TYPE_CHECKING:
    from rolemux.config.schema import Config
    from rolemux.sandbox.choosing import Choice
    from rolemux.workspace.transcript import TranscriptLine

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
        self.originals = Originals(self.repo.local_dir / "typed")
        self._secrets: Secrets | None = None
        self._confinement: Choice | None = None
        self.began = time.time()
        self.slots = Slots()
        self.trees_seen: set[str] = set()
        """The tasks whose files this command has taken in for a step."""
        self.interrupted = threading.Event()
        """Set it to stop every operation that this workspace runs."""
        self.announce: Callable[[str, str], None] = lambda task_id, line: None
        """Hears a line of progress whenever an operation reaches a milestone."""
        self.overhear: Callable[[TranscriptLine], None] = lambda line: None
        """Hears each line that is added to a transcript."""

    @classmethod
    def here(cls) -> Self:
        return cls(Path.cwd())

    @cached_property
    def config(self) -> "Config":
        from rolemux.config.files import load_config

        return self.checkout.config if self.repo.mark else load_config(self.repo.root)

    @cached_property
    def checkout(self) -> "Workspace":
        """The person's: this one, or the one that this task's worktree was made from."""
        return self.checkout_at(Path(self.repo.mark.checkout)) if self.repo.mark else self

    def checkout_at(self, root: Path) -> "Workspace":
        """If that checkout is gone, this one or the main one stands in."""
        if root == self.repo.root:
            return self
        if (root / ".git").exists() and (found := self.at(root)).repo.common_dir == self.repo.common_dir:
            return found
        if not self.repo.mark:
            return self
        if main := main_checkout(self.repo):
            return self.at(main)
        message = f"This worktree was made from {root}, which is gone. Put a checkout there again."
        raise RoleMuxError("NOT_A_REPOSITORY", message)

    def in_worktree(self, folder: Path) -> "Workspace":
        """A task's worktree that was made from this checkout, and so has its configuration."""
        inside = self.at(folder)
        inside.checkout = self
        return inside

    def at(self, folder: Path) -> "Workspace":
        """Another working tree of this repository, for the same command."""
        other = Workspace(folder)
        other.claims, other.interrupted, other.announce = self.claims, self.interrupted, self.announce
        other.began, other.slots, other.trees_seen = self.began, self.slots, self.trees_seen
        other.overhear = self.overhear
        return other

    def is_elsewhere(self, task: Task) -> bool:
        """Whether the task lives in another clone, or is mirrored into another checkout of this one."""
        own = read_local(self.repo, task.id)
        line = own.line if task.id == tree_owner(task) else read_local(self.repo, tree_owner(task)).line
        if line is None or own.home != task.home:
            return True
        if line.mirror is None or line.mirror.checkout == self.repo.checkout_name:
            return False
        return line.mirror.checkout != self.checkout.repo.checkout_name

    def confinement(self) -> "Choice":
        """Raises NO_SANDBOX or UNTRUSTED when no task may start."""
        from rolemux.sandbox.choosing import choose_sandbox

        if self.repo.mark:
            return self.checkout.confinement()
        self._confinement = self._confinement or choose_sandbox(self.config)
        return self._confinement

    def secrets(self, *, afresh: bool = False) -> Secrets:
        """The filter, with the values of the environment, of ignored `.env` files and of typed passwords."""
        if self.checkout is not self:
            return self.checkout.secrets(afresh=afresh)
        if afresh or self._secrets is None:
            values = {password: "" for typed in self.originals for password in passwords_in(typed)}
            values |= secrets_in_env_files(self.repo.root)
            self._secrets = Secrets(values | secrets_among(os.environ.items(), self._key_variables()))
        return self._secrets

    def _key_variables(self) -> list[str]:
        with suppress(RoleMuxError):  # A task can be abandoned or pushed while the configuration is broken.
            return [each.api_key_env for each in self.config.values.providers.values() if each.api_key_env]
        return []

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
            suspects = [task for task in family.members if task.is_running and task.id not in running]
            if all(self.tasks.find(task.id) == task for task in suspects):
                elsewhere = frozenset(task.id for task in family.members if self.is_elsewhere(task))
                return replace(family, running=running, elsewhere=elsewhere)

    def families(self, unreadable: list[Advisory], *only: str) -> Iterator[Family]:
        """Every task, or `only` these, each once. One that cannot be read is noted and hides no other."""
        covered: set[str] = set()
        for task_id in only or self.tasks.ids():
            try:
                if task_id not in covered:
                    family = self.family(task_id)
                    covered.update(task.id for task in family.children.values())
                    if not isinstance(family.root.kind, CandidateKind):  # Its race stands for it.
                        yield family
            except RoleMuxError as error:
                unreadable.append(Advisory(error.code, error.message))

    def acting_task(self, task_id: str) -> Task:
        """An approved plan's id stands for its integration, or for the unit that is stuck."""
        family = self.family(task_id)
        return focus(family, family.member(task_id))

    def gate_owner(self, task_id: str) -> Task:
        """A plan's id serves for the latest of its two gates."""
        family = self.family(task_id)
        task, integration = family.member(task_id), family.integration
        if task.is_plan and integration and integration.gates:
            return integration
        return task

    def with_its_children(self, task_id: str) -> list[Task]:
        family = self.family(task_id)
        return family.members if family.root.id == task_id else [family.member(task_id)]

    def _stored_family(self, task_id: str) -> Family:
        task = self.tasks.load(task_id)
        root = task if task.id == root_id(task_id) else self.tasks.find(root_id(task_id))
        if task.race:
            entered = {label: self.tasks.find(child_id(task.id, label)) for label in task.race.labels}
            return Family(task, candidates={label: each for label, each in entered.items() if each})
        if root is None or not isinstance(root.kind, PlanKind) or root.plan is None:
            return Family(task)
        names = [*(unit.id for unit in root.plan.units), *root.kind.former_units, INTEGRATION]
        found = {name: self.tasks.find(child_id(root.id, name)) for name in names}
        return Family(root, {name: child for name, child in found.items() if child}).with_member(task)

    @contextmanager
    def claim(self, task_id: str) -> Iterator[None]:
        """The sole right to change a task, or else the in_flight standing as an error."""
        try:
            with self.claims.hold(task_id):
                yield
        except Busy:
            raise self._in_flight(task_id) from None

    @contextmanager
    def claiming(self, tasks: Iterable[Task]) -> Iterator[None]:
        with ExitStack() as claims:
            for task in tasks:
                claims.enter_context(self.claim(task.id))
            yield

    def _in_flight(self, task_id: str) -> RoleMuxError:
        if not self.tasks.tip(task_id):
            return self.tasks.id_taken(task_id)
        family = self.family(task_id)
        busy = standing_of(replace(family, running=family.running | {task_id}), task_id)
        dropped = "This command ran and recorded nothing, so any text given to it must be given again."
        return Refused(busy.advising(Advisory("NOT_RUN", dropped)))

    def record_over(self, old: Task, new: Task, subject: str) -> Task:
        """Records a transition that was decided on `old`, unless a fetch has replaced that meanwhile."""

        def unless_moved(stored: Task) -> Task:
            if replace(stored, notes=old.notes) != old:
                message = f"{old.id} changed meanwhile, so nothing was done. Run the command again."
                raise RoleMuxError("STALE_GATE" if old.open_gate else "WRONG_PHASE", message, retryable=True)
            return replace(new, notes=(*new.notes, *stored.notes[len(old.notes) :]))

        return self.record(old.id, subject, unless_moved)

    def record(self, task_id: str, subject: Subject, change: Callable[[Task], Task]) -> Task:
        """One transition, with no key in its prose. What a trusted task becomes here is trusted too."""
        strike = self.secrets().strike

        def struck_subject(new: Task) -> str:
            return strike(subject(new) if callable(subject) else subject)

        def keeping_trust(old: Task) -> Task:
            new = with_new_prose_filtered(old, change(old), strike)
            has_news = new.instructions != old.instructions or not new.words <= old.words
            if has_news and self.is_trusted(old):
                self.trust(old)
                self.trust(new)
            return new

        return self.tasks.update(task_id, struck_subject, keeping_trust)

    def is_trusted(self, task: Task) -> bool:
        local = read_local(self.repo, task.id)
        return task.words.issubset(local.trusted_words) and digest(task.instructions) in local.trusted

    def trust(self, task: Task) -> None:
        def trusting(old: LocalRecord) -> LocalRecord:
            trusted = sorted({*old.trusted, digest(task.instructions)})
            words = sorted({*old.trusted_words, *task.words})
            return replace(old, trusted=tuple(trusted), trusted_words=tuple(words))

        update_local(self.repo, task.id, trusting)
