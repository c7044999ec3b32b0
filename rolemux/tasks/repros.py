"""A finding's repro: a command that fails while the fault is there. It informs, and never decides."""

from collections.abc import Mapping
from typing import TypeVar

from msgspec.structs import replace

from rolemux.tasks.task import (
    CheckRun,
    Finding,
    IntegrationKind,
    Remark,
    ReproResult,
    Task,
    with_kind,
    with_review,
)

# By command. None is one that could not be run.
Results = Mapping[str, ReproResult | None]
R = TypeVar("R", bound=Remark)


def result_of(run: CheckRun) -> ReproResult | None:
    """What a repro's run shows.

    One that hangs has failed, since that may be the fault. One that cannot start shows nothing.
    """
    if not run.started:
        return None
    return "passes" if run.passed else "fails"


def to_run_again(task: Task) -> list[str]:
    """The repros to run after a fix. A resolved finding's runs too, since a fix can bring its fault back."""
    # Reviews from before an interruption are still here only if the files are those that they saw.
    if task.review.pending:
        return []
    return list(dict.fromkeys(each.repro for each in task.all_findings if each.repro))


def run_again(task: Task, results: Results) -> Task:
    if isinstance(task.kind, IntegrationKind):
        task = with_kind(task, unit_findings=_with(task.kind.unit_findings, results))
    return with_review(task, findings=_with(task.review.findings, results))


def failing_again(task: Task, role: str) -> list[Finding]:
    """The resolved findings that `role` has to look at again. Those of units fall to the main reviewer."""
    own = (each for each in task.review.findings if each.reviewer == role)
    of_units = task.unit_findings if role == task.reviewer else ()
    return [each for each in (*own, *of_units) if each.resolved and each.repro_result == "fails"]


def untried(task: Task, role: str) -> list[str]:
    remarks = task.review.pending[role].findings
    return list(dict.fromkeys(each.repro for each in remarks if each.repro and not each.repro_result))


def tried(task: Task, role: str, results: Results) -> Task:
    if role not in task.review.pending:
        return task
    review = task.review.pending[role]
    review = replace(review, findings=_with(review.findings, results))
    return with_review(task, pending={**task.review.pending, role: review})


def unproven(task: Task, role: str) -> list[Remark]:
    """The new findings that go back to their reviewer, since their repro did not fail."""
    review = task.review.pending.get(role)
    if review is None or review.reconsidered:
        return []
    return [each for each in review.findings if each.repro and each.repro_result != "fails"]


def proof_of(finding: Remark) -> str:
    """A sentence for a person, with a leading space; "" for a finding with no repro."""
    if not finding.repro:
        return ""
    if finding.repro_result is None:
        return " Its repro could not be run."
    if finding.repro_result == "fails":
        return " Its repro FAILS."
    return " Its repro passes."


def _with(remarks: tuple[R, ...], results: Results) -> tuple[R, ...]:
    """The remarks, each with the new result of its repro."""
    updated = []
    for remark in remarks:
        if remark.repro in results:
            remark = replace(remark, repro_result=results[remark.repro])
        updated.append(remark)
    return tuple(updated)
