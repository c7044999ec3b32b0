"""The record that a note holds. docs/state-format.md describes each field."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from rolemux.tasks.family import Family
from rolemux.tasks.ids import TaskId
from rolemux.tasks.task import QUESTION, CheckRun, PlanReader, QuickKind, ReviewKind, Task
from rolemux.tasks.unread_plans import is_unread

NOTE_FORMAT = 1
NOT_READ: PlanReader = "not_read_by_person"

Match = Literal["exact", "same_patch"]


class FileProof(Struct, frozen=True, omit_defaults=True):
    """The change to one file, as digests."""

    path: str
    patch: str
    """The digest of its removed and added lines and its mode."""
    before: str = ""
    """`MODE:BLOB`, or empty where there is no file."""
    after: str = ""
    old_path: str = ""
    sha256: str = ""
    """Of its content afterwards. The notes of 0.1.0 have neither this nor `places`."""
    places: tuple[str, ...] = ()
    """The digest of each run of changed lines, with its context."""

    @property
    def modes(self) -> tuple[str, str]:
        return self.before.partition(":")[0], self.after.partition(":")[0]

    @property
    def changes_mode(self) -> bool:
        return self.modes[0] != self.modes[1]

    @property
    def base_blob(self) -> str:
        return self.before.partition(":")[2]

    def gives(self, found: "FileProof") -> bool:
        """Whether both end in the same file."""
        if self.sha256:
            return (self.modes[1], self.sha256) == (found.modes[1], found.sha256)
        return self.after == found.after

    def ending_in(self, content: bytes) -> "FileProof":
        """This proof, as if the file held `content` afterwards."""
        blob = hashlib.sha1(b"blob %d\0%s" % (len(content), content), usedforsecurity=False).hexdigest()
        return replace(self, after=f"{self.modes[1]}:{blob}", sha256=hashlib.sha256(content).hexdigest())

    def is_content(self, content: bytes) -> bool:
        """Whether the file holds `content` afterwards."""
        return self.gives(self.ending_in(content))


class Approval(Struct, frozen=True, omit_defaults=True, dict=True):
    """A person's decision at one gate, with the change that it was about."""

    format: int
    task: TaskId
    gate: dict[str, str]
    models: dict[str, list[str]]
    verdicts: tuple[dict[str, str | int], ...]
    checks: tuple[dict[str, str | int], ...]
    files: tuple[FileProof, ...]
    committed: tuple[FileProof, ...] = ()
    """The files that `commit` carried onto another base, as it committed them."""
    person_only: tuple[str, ...] = ()
    """The files whose last edit only the approving person saw."""
    plan: str = ""
    """NOT_READ, if there was a plan and no person approved it."""
    reviewed_commit: str = ""
    """The commit or the branch's tip that was reviewed, if the change was in commits already."""

    @property
    def key(self) -> tuple[str, str, str]:
        """The same in every note and signature that records one decision.

        A gate's id comes again when a task's id is reused for the same change, so the time is part of it.
        """
        return self.task, self.gate_id, self.decided_at()

    @property
    def gate_id(self) -> str:
        return self.gate.get("id", "")

    @property
    def opened_at(self) -> str:
        """When the gate opened. The records of 0.1.0 and 0.2.0 do not say."""
        return self.gate.get("opened_at", "")

    @cached_property
    def paths(self) -> frozenset[str]:
        return frozenset(proof.path for proof in self.files)

    @cached_property
    def proofs_by_path(self) -> dict[str, list[FileProof]]:
        """The proofs of `files` and of `committed`, by their path."""
        found: dict[str, list[FileProof]] = {}
        for proof in (*self.files, *self.committed):
            found.setdefault(proof.path, []).append(proof)
        return found

    def proofs_in_place(self, path: str) -> list[FileProof]:
        """The proofs of `path`, but for those of a rename."""
        return [proof for proof in self.proofs_by_path.get(path, ()) if not proof.old_path]

    def decided_at(self) -> str:
        return self.gate.get("decided_at", "")

    def line(self) -> bytes:
        return json.dumps(msgspec.to_builtins(self), separators=(",", ":")).encode()


def approvals_in(lines: Iterable[bytes]) -> list[Approval]:
    """The approvals in a note's lines.

    A line that is no record of a known format proves nothing, and is passed over.
    """
    found = []
    for line in lines:
        try:
            found.append(msgspec.convert(json.loads(line), Approval))
        except (ValueError, RecursionError):
            continue
    return [each for each in found if each.format == NOTE_FORMAT]


def approved_task(family: Family) -> Task | None:
    """The member whose stored change a person approved at the last gate."""
    task = family.integration or family.root
    if task.phase != "completed" or not task.gates:
        return None
    gate = task.gates[-1]
    if (gate.kind, gate.state, gate.subject) != ("code", "approve", task.subject):
        return None
    return task


def approval_of(family: Family, task: Task, files: Iterable[FileProof]) -> Approval:
    """The record of a task's approval.

    It holds no prose, since notes travel whether or not their tasks do.
    """
    gate = task.gates[-1]
    decision = {
        "id": gate.id,
        "opened_at": gate.opened_at,
        "decided_by": gate.decided_by,
        "decided_at": gate.decided_at,
    }
    if gate.decided_via:
        decision["decided_via"] = gate.decided_via
    reviewed_commit = task.work.base_commit if isinstance(task.kind, ReviewKind) else None
    return Approval(
        format=NOTE_FORMAT,
        task=family.root.id,
        gate=decision,
        models=models_of(family),
        verdicts=tuple(_verdicts(family)),
        checks=tuple(map(_check, task.checks.runs)),
        files=tuple(files),
        person_only=task.review.person_only,
        plan=NOT_READ if who_read_the_plan(family.root) == NOT_READ else "",
        reviewed_commit=reviewed_commit or "",
    )


def _verdicts(family: Family) -> Iterator[dict[str, str | int]]:
    for member in family.members:
        for verdict in member.review.verdicts:
            yield {
                "task": member.id,
                "round": verdict.round,
                "reviewer": verdict.reviewer,
                "model": f"{verdict.provider}/{verdict.model}",
                "verdict": verdict.verdict,
            }


def _check(run: CheckRun) -> dict[str, str | int]:
    ran = "confined" if run.confined else "unconfined"
    return {"command": run.command, "exit_code": run.exit_code, "ran": ran}


def models_of(family: Family) -> dict[str, list[str]]:
    """For each role, the models that had a hand in the change, also in a task that it took over."""
    used = []
    if isinstance(family.root.kind, QuickKind):
        for role, carried in family.root.kind.carried_models.items():
            used += [(role, model) for model in carried]
    for task in family.spenders:
        for row in task.agents.spending:
            if row.role != QUESTION and not task.never_answered(row):
                used.append((row.role, f"{row.provider}/{row.model}"))
    models: dict[str, list[str]] = {}
    for role, model in dict.fromkeys(used):
        models.setdefault(role, []).append(model)
    return models


def who_read_the_plan(root: Task) -> PlanReader:
    if isinstance(root.kind, QuickKind):
        return root.kind.carried_plan
    if not root.is_plan:
        return "none"
    return NOT_READ if is_unread(root) else "approved_by_person"


def keys_of(approval: Approval) -> set[str]:
    """What an approval is filed under, so that a commit finds its own without reading the others."""
    keys = set()
    for proof in (*approval.files, *approval.committed):
        keys.update([by_path(proof.path), *keys_of_change(proof), *keys_in_any_file(proof)])
    return keys


def keys_of_change(proof: FileProof) -> list[str]:
    """The keys under which an approval of this very change is filed, the most telling first."""
    first_place = [by_place(proof.path, place) for place in proof.places[:1]]
    return [by_base(proof.path, proof.before), *first_place, f"patch {proof.patch} {proof.path}"]


def keys_in_any_file(proof: FileProof) -> list[str]:
    """The keys that name no path. They lead to an edit whose file has been renamed since."""
    if not (proof.before and proof.after):
        return []
    return [f"edit {digest} " for digest in (proof.patch, *proof.places[:1])]


def by_path(path: str) -> str:
    return f"path - {path}"


def path_in(key: str) -> str:
    """The path that a key names, which may be none."""
    return key.split(" ", 2)[2]


def by_gate(task_id: str, gate_id: str) -> str:
    return f"gate {gate_id} {task_id}"


def by_base(path: str, before: str) -> str:
    return f"base {before} {path}"


def by_place(path: str, place: str) -> str:
    return f"place {place} {path}"
