"""One review round, whether of a plan, a unit, an integration or a person's own change."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

from rolemux.engine.ask import ask
from rolemux.engine.operation import Halted, Operation
from rolemux.engine.reading import read_review
from rolemux.engine.repros import can_run_repros, run_after_a_fix, run_as_raised
from rolemux.prompts.diff import unshown_paths
from rolemux.tasks import reviewing
from rolemux.tasks.authoring import nothing_changed, only_answers_comments
from rolemux.tasks.repros import unproven
from rolemux.tasks.roles import dashed
from rolemux.tasks.task import CandidateKind, Task, with_review
from rolemux.tasks.turns import candidate_finished, is_compacted, with_session
from rolemux.text import counted
from rolemux.workspace.workspace import timestamp


def review(operation: Operation) -> None:
    """Runs one review round. Leaves the operation open only if a fix is due."""
    has_a_subject = operation.task.work.changed_files or only_answers_comments(operation.task)
    if not has_a_subject and not operation.task.is_plan:
        operation.record("Stop: nothing has changed", nothing_changed)
        return
    if isinstance(operation.task.kind, CandidateKind):
        operation.record("Finish the candidate", candidate_finished)
        return
    if reviewing.already_passed(operation.task):
        subject = "Open the gate on the unit's review"
        operation.record(subject, lambda task: reviewing.passed(task, timestamp()))
        return
    shown = operation.task.subject
    run_after_a_fix(operation)
    _ask_all(operation, reviewing.reviewers_to_ask(operation.task))
    if can_run_repros(operation):
        _try_new_findings(operation)
    answered = list(operation.task.review.pending)
    halt = operation.read_files()
    if halt or operation.task.subject != shown:
        operation.record(
            "Void the review: files changed", lambda task: reviewing.review_voided(task, answered, halt)
        )
        return
    unshown = unshown_paths(operation.workspace, operation.task)
    operation.record(
        _subject, lambda task: reviewing.round_settled(with_review(task, unshown=unshown), timestamp())
    )


def _try_new_findings(operation: Operation) -> None:
    """Runs the repros of new findings.

    A finding whose repro does not fail goes back to its reviewer, once.
    """
    for role in operation.task.reviewers:
        run_as_raised(operation, role)
        if unproven(operation.task, role):
            _ask_one(operation, role)
            run_as_raised(operation, role)


def _ask_all(operation: Operation, roles: list[str]) -> None:
    """Asks these reviewers.

    A panel's members work at the same time, and one that fails does not stop the others.
    """
    with ThreadPoolExecutor(len(roles) or 1) as pool:
        asked = [pool.submit(_ask_one, operation, role) for role in roles]
    for each in asked:
        each.result()


def _ask_one(operation: Operation, role: str) -> None:
    """Asks one reviewer. A reviewer whose session was compacted on the way is briefed again, once."""
    try:
        _take_verdict(operation, role)
    except Halted as halted:
        if halted.halt.code != "TOO_LARGE" or not is_compacted(operation.task, role):
            raise
        _take_verdict(operation, role)


def _take_verdict(operation: Operation, role: str) -> None:
    reply, ending = ask(operation, role, partial(read_review, operation.workspace, operation.task, role))
    subject = f"The {dashed(role)} says: {reply.summary or reply.verdict}"
    operation.record(
        subject,
        ending.counted,
        lambda task: with_session(task, role, compacted=False),
        lambda task: reviewing.review_received(task, role, reply),
    )


def _subject(task: Task) -> str:
    blocking = sum(finding.blocks for finding in task.review.findings)
    if blocking:
        return f"Round {task.review.rounds}: {counted(blocking, 'finding')} to fix"
    return f"Round {task.review.rounds}: approved"
