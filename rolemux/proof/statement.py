"""What a person signs: an in-toto Statement of one approval. docs/state-format.md has its fields."""

import json
from functools import cached_property

import msgspec
from msgspec import Struct, field

from rolemux.tasks.approval import NOT_READ, NOTE_FORMAT, Approval, FileProof, who_read_the_plan
from rolemux.tasks.evidence import NOT_TRIED, Evidence
from rolemux.tasks.family import Family
from rolemux.tasks.ids import TaskId
from rolemux.tasks.task import Task

STATEMENT_TYPE = "https://in-toto.io/Statement/v1"
PREDICATE_TYPE = "urn:rolemux:approval:v1"


class Subject(Struct, frozen=True):
    name: str
    digest: dict[str, str]


class Predicate(Struct, frozen=True, kw_only=True, dict=True):
    root_commit: str
    task: TaskId
    gate: dict[str, str]
    signer: str
    """The name that they gave themselves. Only a signers' file says who they are."""
    signed_at: str
    models: dict[str, list[str]]
    verdicts: tuple[dict[str, str | int], ...]
    checks: tuple[dict[str, str | int], ...]
    unreviewed_files: tuple[str, ...]
    person_only_files: tuple[str, ...] = ()
    plan: str
    files: tuple[FileProof, ...]
    reviewed_commit: str = ""
    evidence: dict[str, str | int] = {}
    """Outcomes and counts, but no test's name: a statement travels whether or not its task does."""

    @cached_property
    def approval(self) -> Approval:
        return Approval(
            NOTE_FORMAT,
            self.task,
            self.gate,
            self.models,
            self.verdicts,
            self.checks,
            self.files,
            person_only=self.person_only_files,
            plan=NOT_READ if self.plan == NOT_READ else "",
            reviewed_commit=self.reviewed_commit,
        )


class Statement(Struct, frozen=True):
    type: str = field(name="_type")
    subject: tuple[Subject, ...]
    predicate_type: str = field(name="predicateType")
    predicate: Predicate

    def text(self) -> bytes:
        # Not msgspec's encoder, which refuses a file name that is not UTF-8.
        return json.dumps(msgspec.to_builtins(self), indent=2).encode() + b"\n"


def statement_of(
    family: Family, task: Task, approval: Approval, *, root_commit: str, signer: str, now: str
) -> Statement:
    predicate = Predicate(
        root_commit=root_commit,
        task=approval.task,
        gate=approval.gate,
        signer=signer,
        signed_at=now,
        models=approval.models,
        verdicts=approval.verdicts,
        checks=approval.checks,
        unreviewed_files=tuple(dict.fromkeys((*task.review.unshown, *task.review.person_only))),
        person_only_files=task.review.person_only,
        plan=who_read_the_plan(family.root),
        files=approval.files,
        reviewed_commit=approval.reviewed_commit,
        evidence=_evidence_terms(task.evidence or NOT_TRIED),
    )
    return statement_about(predicate)


def _evidence_terms(evidence: Evidence) -> dict[str, str | int]:
    terms: dict[str, str | int] = {"new_tests": evidence.new_tests, "old_tests": evidence.old_tests}
    for name, tests in (
        ("broken", evidence.broken),
        ("removed", evidence.removed),
        ("skipped", evidence.skipped),
    ):
        if tests:
            terms[name] = tests.count
    return terms


def predicate_in(text: bytes) -> Predicate | None:
    """Reads a signed statement.

    None for anything but a statement of this kind whose subjects are the files that it approves.
    """
    try:
        statement = msgspec.convert(json.loads(text), Statement)
    except (ValueError, RecursionError):
        return None
    predicate = statement.predicate
    if statement != statement_about(predicate):
        return None
    if not all(proof.sha256 for proof in predicate.files):
        return None
    return predicate


def statement_about(predicate: Predicate) -> Statement:
    subjects = (Subject(each.path, {"sha256": each.sha256}) for each in predicate.files if not each.old_path)
    return Statement(STATEMENT_TYPE, tuple(subjects), PREDICATE_TYPE, predicate)
