"""The one review loop's rules, the same for a plan, a unit and an integration."""

from collections.abc import Iterable, Sequence

from msgspec.structs import asdict, replace

from rolemux.tasks.authoring import rework_due
from rolemux.tasks.digests import digest, unit_terms
from rolemux.tasks.failed_checks import cannot_start, see_output
from rolemux.tasks.gates import changes_requested, gate_opened
from rolemux.tasks.limits import CHECK_FAILURES_IN_A_ROW
from rolemux.tasks.story import story_digest
from rolemux.tasks.task import (
    COMMENTER,
    PERSON,
    CheckRun,
    Finding,
    Halt,
    IntegrationKind,
    Review,
    Task,
    UnitKind,
    Verdict,
    with_checks,
    with_kind,
    with_review,
)
from rolemux.tasks.turns import caught_up, closed, halted, with_session
from rolemux.text import counted, one_line

VOID_REVIEW = Halt(
    "review_needed", "REVIEW_NEEDED", "Scoped files changed during the review, so its verdict does not count."
)
CHANGES_REQUESTED = Halt("failed", "CHANGES_REQUESTED", "The review asks for changes.")


def findings_of(task: Task, role: str) -> list[Finding]:
    """The open findings that `role` alone may resolve. Those of people fall to the main reviewer."""
    owners = (role, PERSON, COMMENTER) if role == task.reviewer else (role,)
    return [finding for finding in task.open_findings if finding.reviewer in owners]


def review_problem(task: Task, role: str, review: Review) -> str | None:
    staying = [each.id for each in findings_of(task, role) if each.blocks and each.id not in review.resolved]
    raises_blocker = any(remark.severity != "minor" for remark in review.findings)
    if review.verdict == "approved" and raises_blocker:
        return "The verdict is approved, but `findings` holds a blocker or major finding."
    if review.verdict == "approved" and staying:
        return (
            f"The verdict is approved, but {', '.join(staying)} would stay open. List each finding that no "
            "longer applies in `resolved`, or request changes."
        )
    if review.verdict == "changes_requested" and not (staying or raises_blocker):
        return (
            "The verdict is changes_requested, but no blocker or major finding is open. Name one, or approve."
        )
    return None


def review_received(task: Task, role: str, review: Review) -> Task:
    review = replace(review, reconsidered=role in task.review.pending)
    return with_review(task, pending={**task.review.pending, role: review})


def reviewers_to_ask(task: Task) -> list[str]:
    return [role for role in task.reviewers if role not in task.review.pending]


def review_voided(task: Task, reviewers: Iterable[str], halt: Halt | None = None) -> Task:
    for role in reviewers:
        task = with_session(caught_up(task, role), role, cut_short=True)
    return halted(with_review(task, pending={}), halt or VOID_REVIEW)


def round_settled(task: Task, now: str) -> Task:
    """Turns a complete set of reviews into one round. The operation stays open only if a fix is due."""
    task = with_review(task, rounds=task.review.rounds + 1)
    for role in task.reviewers:
        task = _with_verdict(caught_up(task, role), role, task.review.pending[role], now)
    if task.is_plan and task.plan:
        reviewed_units = {unit.id: digest(unit_terms(unit)) for unit in task.plan.units}
        task = with_kind(task, reviewed_units=reviewed_units)
    task = with_review(
        task, pending={}, snapshot=task.work.snapshot, story_digest=story_digest(task), person_only=()
    )
    if not any(finding.blocks for finding in task.review.findings):
        return passed(task, now)
    task = rework_due(task, "findings")
    if not task.has_rounds_left:
        message = (
            f"The review still asks for changes after {counted(task.review.rounds, 'round')}, the limit."
        )
        return halted(task, Halt("exhausted", "EXHAUSTED", message))
    return task if task.may_fix else halted(task, CHANGES_REQUESTED)


def passed(task: Task, now: str) -> Task:
    """What a person said too late for the review is taken as their request for changes."""
    if task.notes:
        return changes_requested(replace(task, notes=()), "\n\n".join(task.notes))
    if isinstance(task.kind, UnitKind) or task.only_gives_a_verdict:
        return closed(replace(task, phase="approved"))
    return gate_opened(task, now)


def already_passed(task: Task) -> bool:
    """Whether this is a one-unit plan's integration, with exactly the files that its reviewer passed."""
    untouched = isinstance(task.kind, IntegrationKind) and not task.review.rounds and not task.review.findings
    if task.story.reworked and task.guidance:
        return False  # Its reviewer has to weigh what a person has asked for since.
    return untouched and task.review.snapshot is not None and task.review.snapshot == task.work.snapshot


def _with_verdict(task: Task, role: str, review: Review, now: str) -> Task:
    profile = task.served_profile(role)
    own = {finding.id for finding in findings_of(task, role)}
    kept = []
    for finding in task.review.findings:
        if finding.id in own:
            finding = replace(finding, resolved=finding.id in review.resolved)
            # The reason why a comment was not followed becomes the reply to it.
            if not (finding.resolved and finding.reviewer == COMMENTER):
                finding = replace(finding, dispute="")
        kept.append(finding)
    raised = [
        Finding(**asdict(remark), id=f"F{number}", reviewer=role, model=profile.label)
        for number, remark in enumerate(review.findings, len(kept) + 1)
    ]
    verdict = Verdict(
        task.review.rounds,
        role,
        profile.provider,
        profile.model,
        review.verdict,
        review.summary,
        task.subject,
        now,
        raised=tuple(finding.id for finding in raised),
        resolved=tuple(each for each in review.resolved if each in own),
        written_by=task.story.written_by,
    )
    return with_review(task, findings=(*kept, *raised), verdicts=(*task.review.verdicts, verdict))


def needs_checks(task: Task) -> bool:
    # Reviews from before an interruption are still here only if the files are those that passed the checks.
    return task.phase == "code_review" and not task.review.pending


def checked(task: Task, runs: Sequence[CheckRun]) -> Task:
    task = with_checks(task, runs=tuple(runs))
    failed, had_its_fix = task.failed_check, task.checks.failed_to_start
    if failed is None:
        return with_checks(task, failures=0, failed_to_start="")
    task = rework_due(with_checks(task, failed_to_start="" if failed.started else failed.command), "check")
    # It gets one fix, since the task may have to create the program.
    if not failed.started and failed.command == had_its_fix:
        return halted(task, cannot_start(task, failed))
    task = with_checks(task, failures=task.checks.failures + 1)
    if task.checks.failures < CHECK_FAILURES_IN_A_ROW:
        return task if task.may_fix else halted(task, CHANGES_REQUESTED)
    message = f"Checks failed {task.checks.failures} times in a row, last `{one_line(failed.command)}`."
    return halted(task, Halt("exhausted", "CHECKS_EXHAUSTED", f"{message} {see_output(task)}"))
