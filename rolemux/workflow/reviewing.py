"""One review round, whether of a plan, a unit, an integration or a person's own change."""

from functools import partial

from msgspec.structs import replace

from rolemux.tasks import reviewing
from rolemux.tasks.roles import spelt
from rolemux.tasks.task import Task
from rolemux.text import counted
from rolemux.workflow import packets
from rolemux.workflow.checks import run_checks
from rolemux.workflow.consulting import consult
from rolemux.workflow.operation import Operation, Transition, thread_pool
from rolemux.workflow.privacy import scrubber
from rolemux.workflow.review_diff import unshown_paths
from rolemux.workflow.workspace import timestamp


def review(operation: Operation) -> None:
    """Leaves the operation open only if a fix is due."""
    # Ballots from before an interruption are still here only if the files are those that passed the checks.
    if not operation.task.is_plan and operation.task.commands and not operation.task.ballots:
        run_checks(operation)
        if operation.task.phase != "code_review":
            return
    if reviewing.already_passed(operation.task):
        operation.record(
            "Open the gate on the unit's review", lambda task: reviewing.passed(task, timestamp())
        )
        return
    subject = operation.task.subject
    _ask_all(operation, reviewing.seats_to_ask(operation.task))
    ballots = operation.task.ballots
    operation.defer(operation.tree.look())
    if operation.task.subject != subject:
        operation.record(
            "Void the review: files changed", lambda task: reviewing.review_voided(task, ballots)
        )
        return
    unshown = unshown_paths(operation.workspace, operation.task)
    operation.record(
        _subject, lambda task: reviewing.round_settled(replace(task, unshown=unshown), timestamp())
    )


def _ask_all(operation: Operation, seats: list[str]) -> None:
    """A panel's members work at the same time, and one that fails does not stop the others."""
    with thread_pool(len(seats)) as pool:
        asked = [pool.submit(_ask, operation, seat) for seat in seats]
    for each in asked:
        each.result()


def _ask(operation: Operation, seat: str) -> None:
    def accept(text: str | None) -> tuple[str, Transition]:
        from rolemux.tasks.replies import read_ballot

        ballot = read_ballot(text, scrubber(operation.workspace), operation.task, seat)
        return (
            f"The {spelt(seat)} says: {ballot.summary or ballot.verdict}",
            lambda task: reviewing.ballot_cast(task, seat, ballot),
        )

    consult(operation, seat, partial(packets.for_reviewer, operation.workspace, seat), accept)


def _subject(task: Task) -> str:
    blocking = sum(finding.blocks for finding in task.findings)
    return f"Round {task.rounds}: " + (f"{counted(blocking, 'finding')} to fix" if blocking else "approved")
