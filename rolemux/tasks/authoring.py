"""What follows from the work of a planner or an implementer."""

from collections.abc import Iterable, Mapping
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from rolemux.tasks.failed_checks import cannot_start
from rolemux.tasks.needs import Needs
from rolemux.tasks.plan import Plan
from rolemux.tasks.story import story_digest
from rolemux.tasks.task import (
    COMMENTER,
    PERSON,
    Asking,
    Due,
    Guidance,
    Halt,
    IntegrationKind,
    PlanKind,
    Task,
    with_kind,
    with_review,
    with_story,
)
from rolemux.tasks.turns import caught_up, closed, halted, without_halt
from rolemux.text import listed


class Draft(Struct, frozen=True):
    """A planner's finished turn."""

    plan: Plan
    title: str = ""


class Report(Struct, frozen=True):
    """An implementer's finished turn. What it leaves empty stays as it was."""

    summary: str
    disputes: Mapping[str, str] = {}
    title: str = ""
    description: str = ""
    caveats: tuple[str, ...] | None = None


def rework_due(task: Task, kind: Literal["findings", "check", "feedback"]) -> Task:
    task = with_review(_with_disputed_comments_reopened(task), pending={})
    return replace(task, phase=task.author_phase, due=Due(kind, task.subject))


def _with_disputed_comments_reopened(task: Task) -> Task:
    """A person who asks for changes may overrule a dispute, whose reason must then not be posted."""
    if not any(each.blocks and each.reviewer == PERSON for each in task.review.findings):
        return task
    findings = []
    for finding in task.review.findings:
        if finding.reviewer == COMMENTER and finding.resolved and finding.dispute:
            finding = replace(finding, resolved=False, dispute="")
        findings.append(finding)
    return with_review(task, findings=tuple(findings))


def only_answers_comments(task: Task) -> bool:
    """Whether every comment on a pull request was disputed. The replies then need a review and a gate."""
    comments = [each for each in task.review.findings if each.reviewer == COMMENTER]
    return bool(comments) and all(each.dispute for each in comments)


def review_due(task: Task) -> Task:
    reworked = task.story.reworked or (task.due is not None and task.due.kind != "start")
    task = with_story(without_halt(task), reworked=reworked)
    return replace(task, phase=task.review_phase, due=None)


def with_guidance(task: Task, guidance: Guidance) -> Task:
    """The task with more guidance, and without the pending reviews, which did not weigh it."""
    task = with_review(task, pending={})
    return replace(task, guidance=(*task.guidance, guidance))


def notes_taken(task: Task) -> Task:
    """The task with its notes as guidance.

    Between turns, so that none is thought to have heard what was said while it ran.
    """
    for note in task.notes:
        task = with_guidance(task, Guidance("feedback", note))
    return replace(task, notes=())


def asked(task: Task, question: str, needs: Needs | None = None) -> Task:
    due = replace(task.due, delivered=True) if task.due else None
    return replace(caught_up(task, task.author), state=Asking(question, needs), due=due)


def answered(task: Task, answer: str) -> Task:
    return closed(with_guidance(task, Guidance("answer", answer, task.question)))


def planned(task: Task, plan: Plan, title: str = "") -> Task:
    assert isinstance(task.kind, PlanKind)
    ever = set(task.kind.former_units)
    if task.plan:
        ever.update(unit.id for unit in task.plan.units)
    former = tuple(sorted(ever - {unit.id for unit in plan.units}))
    task = with_kind(task, plan=plan, former_units=former)
    task = with_story(task, summary=plan.summary, title=title or task.story.title)
    return _authored(task, has_an_answer=False)


def implemented(task: Task, report: Report, *, used_tools: bool = False) -> Task:
    """Takes the implementer's reply, once `with_seen_files` has recorded its files."""
    disputes, told = report.disputes, _described(task, report)
    blocking = {finding.id for finding in task.review.findings if finding.blocks}
    findings = []
    for finding in task.review.findings:
        if finding.id in disputes:
            finding = replace(finding, dispute=disputes[finding.id])
        findings.append(finding)
    disputed = with_review(told, findings=tuple(findings))
    if task.due and task.due.kind == "check":
        # The person may have mended the cause, which only another run of the check can show.
        was_briefed = "implementer" in task.agents.sessions and task.agents.sessions["implementer"].briefed
        return _authored(disputed, was_briefed and _answers_a_person(task))
    if task.due and task.due.kind == "feedback":
        return _authored(disputed, _answers_a_person(task))
    answers_findings = task.due is not None and task.due.kind == "findings"
    is_disputed = bool(blocking & disputes.keys())
    is_evidence = bool(report.summary.strip()) and _is_evidence(task, told, used_tools)
    return _authored(disputed, answers_findings and (is_disputed or is_evidence))


def has_new_work(task: Task) -> bool:
    """Whether the files differ from those on which the implementer's turn became due."""
    return bool(task.work.changed_files) and not (task.due and task.due.subject == task.subject)


def _described(task: Task, report: Report) -> Task:
    """The task with the story of a report.

    Until there is a description, the summary of the first turn that changed something stands for it.
    """
    if not task.work.changed_files or isinstance(task.kind, IntegrationKind):
        stand_in = ""
    elif task.story.written_by and task.story.summary:
        stand_in = task.story.summary
    else:
        stand_in = report.summary
    return with_story(
        task,
        summary=report.summary,
        title=report.title or task.story.title,
        description=report.description or task.story.description or stand_in,
        caveats=task.story.caveats if report.caveats is None else report.caveats,
        caveats_outdated=False,
    )


def _is_evidence(task: Task, told: Task, used_tools: bool) -> bool:
    """Whether a turn that changed no file still gives the reviewer something new to weigh.

    A person always gets their answer weighed. A reviewer weighs one, and after that the files must change.
    """
    on_these_files = (each for each in task.review.verdicts if each.subject == task.subject)
    rejections = len({each.round for each in on_these_files if each.verdict == "changes_requested"})
    if _answers_a_person(task):
        return True
    if not rejections and any(each.blocks and each.reviewer == PERSON for each in task.review.findings):
        return True
    return rejections < 2 and (used_tools or story_digest(told) != story_digest(task))


def _answers_a_person(task: Task) -> bool:
    session = task.agents.sessions.get("implementer")
    unanswered = task.guidance[session.guidance_sent :] if session else ()
    return any(each.kind != "note" for each in unanswered)


def _authored(task: Task, has_an_answer: bool) -> Task:
    task = caught_up(task, task.author)
    if task.due and task.due.subject == task.subject and not has_an_answer:
        if task.failed_check and not task.failed_check.started:
            return halted(task, cannot_start(task, task.failed_check))
        said = f' It said: "{task.story.summary[:300]}"' if task.story.summary and not task.is_plan else ""
        message = f"The {task.author} changed nothing and disputed nothing.{said}"
        return halted(task, Halt("no_progress", "NO_PROGRESS", message))
    is_empty = not task.is_plan and not task.work.changed_files and not task.checks.generators
    if is_empty and not only_answers_comments(task):
        return nothing_changed(task)
    return closed(review_due(with_story(task, written_by=task.served_profile(task.author).label)))


def nothing_changed(task: Task) -> Task:
    """Halts a task whose change is empty.

    No reviewer is called, and no gate opens, for a change that is empty.
    """
    said = f' The implementer said: "{task.story.summary[:300]}"' if task.story.summary else ""
    halt = Halt(
        "no_progress",
        "NO_PROGRESS",
        f"Nothing in the scope has changed, so there is nothing to review.{said}",
    )
    return halted(task if task.due else rework_due(task, "feedback"), halt)


def scope_violation(role: str, paths: Iterable[str]) -> Halt:
    written = tuple(sorted(paths))
    where = "outside the task's scope" if role == "implementer" else "although it may only read"
    message = f"The {role.replace('_', ' ')} wrote {listed(written)}, {where}. Nothing was reverted."
    return Halt("failed", "SCOPE_VIOLATION", message, role=role, paths=written)
