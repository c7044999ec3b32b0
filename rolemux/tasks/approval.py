"""The record that a note holds, and when a commit's file counts as approved. See docs/sharing.md."""

import json
from collections.abc import Iterable
from typing import Literal

import msgspec
from msgspec import Struct

from rolemux.tasks.family import Family
from rolemux.tasks.ids import TaskId
from rolemux.tasks.task import Task

NOTE_FORMAT = 1

Match = Literal["exact", "same_patch"]


class FileProof(Struct, frozen=True, omit_defaults=True):
    path: str
    patch: str
    """The digest of its removed and added lines and its mode."""
    before: str = ""
    """`MODE:BLOB`, or empty where there is no file."""
    after: str = ""
    old_path: str = ""


class Approval(Struct, frozen=True, omit_defaults=True):
    format: int
    task: TaskId
    gate: dict[str, str]
    models: dict[str, list[str]]
    verdicts: tuple[dict[str, str | int], ...]
    checks: tuple[dict[str, str | int], ...]
    files: tuple[FileProof, ...]
    committed: tuple[FileProof, ...] = ()
    """The files that `commit` carried onto another base, as it committed them."""

    def line(self) -> bytes:
        return json.dumps(msgspec.to_builtins(self), separators=(",", ":")).encode()


def approvals_in(lines: Iterable[bytes]) -> list[Approval]:
    """A line that is no record of a known format proves nothing, and is passed over."""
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
    gate = task.gates[-1] if task.gates and task.phase == "completed" else None
    holds = gate and (gate.kind, gate.state, gate.subject) == ("code", "approve", task.subject)
    return task if holds else None


def approval_of(family: Family, task: Task, files: Iterable[FileProof]) -> Approval:
    """It holds no prose, since notes travel whether or not their tasks do."""
    models: dict[str, list[str]] = {}
    for role, model in family.usage_by_role():
        models.setdefault(role, []).append(model)
    gate = task.gates[-1]
    return Approval(
        format=NOTE_FORMAT,
        task=family.root.id,
        gate={"id": gate.id, "decided_by": gate.decided_by, "decided_at": gate.decided_at},
        models=models,
        verdicts=tuple(
            {
                "task": member.id,
                "round": each.round,
                "reviewer": each.reviewer,
                "model": f"{each.provider}/{each.model}",
                "verdict": each.verdict,
            }
            for member in family.members
            for each in member.verdicts
        ),
        checks=tuple({"command": run.command, "exit_code": run.exit_code} for run in task.check_runs),
        files=tuple(files),
    )


def match(approval: Approval, found: FileProof) -> Match | None:
    """On a base that the record knows, only its very bytes pass; on any other, the same lines do."""
    place = (found.path, found.old_path)
    approved = [each for each in approval.files if (each.path, each.old_path) == place]
    proofs = approved + [each for each in approval.committed if (each.path, each.old_path) == place]
    results = {each.after for each in proofs if each.before == found.before}
    if not (found.after in results if results else any(each.patch == found.patch for each in proofs)):
        return None
    return "exact" if any(each.after == found.after for each in approved) else "same_patch"
