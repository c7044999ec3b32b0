"""What a role's reply means for its task, or why it cannot be taken."""

from collections.abc import Callable, Iterator

import msgspec
from msgspec.structs import replace

from rolemux.errors import RoleMuxError
from rolemux.tasks.authoring import Draft, Report
from rolemux.tasks.family import Family
from rolemux.tasks.ids import is_slug
from rolemux.tasks.needs import Needs
from rolemux.tasks.plan import Plan, Unit, plan_problems
from rolemux.tasks.reply_forms import (
    MOST_PROBLEMS,
    AuthorReply,
    ImplementerReply,
    Needed,
    PlannedUnit,
    PlannerReply,
    ReviewerReply,
    Scrub,
    parsed,
)
from rolemux.tasks.reviewing import review_problem
from rolemux.tasks.scope import WHOLE_REPOSITORY, IsFile, Scope
from rolemux.tasks.task import Asking, Review, Task
from rolemux.tasks.turns import BadReply

CleanScope = Callable[[list[str]], tuple[str, ...]]


def _question(reply: AuthorReply, task: Task, clean_scope: CleanScope) -> Asking:
    """A role's question, whose `needs` hold only what the task lacks."""
    if not reply.question.strip():
        raise BadReply("The status is needs_input, but `question` is empty.")
    needed, scope = reply.needs or Needed(), Scope(task.scope)
    try:
        paths = clean_scope(needed.paths) if needed.paths else ()
    except RoleMuxError as error:
        raise BadReply(f"needs.paths: {error.message}") from None
    needs = Needs(
        tuple(path for path in paths if not scope.covers(path) or _is_wider(path, task)),
        tuple(dict.fromkeys(each for each in needed.commands if each not in task.commands)),
        ports=tuple(dict.fromkeys(needed.ports)),
        readable=tuple(needed.readable),
    )
    return Asking(reply.question.strip(), None if needs == Needs() else needs)


def _is_wider(entry: str, task: Task) -> bool:
    """`src/*` covers the text of `src/**`, but not its files."""
    return "**" in entry and entry not in task.scope and task.scope != WHOLE_REPOSITORY


def read_implementer(text: str | None, scrub: Scrub, task: Task, clean_scope: CleanScope) -> Report | Asking:
    reply = parsed(text, ImplementerReply, scrub)
    if reply.status == "needs_input":
        return _question(reply, task, clean_scope)
    if reply.caveats is None and task.story.caveats_outdated:
        earlier = " ".join(task.story.caveats)
        raise BadReply(f"`caveats` is null. Give those that still hold since the grant, or `[]`: {earlier}")
    caveats = None if reply.caveats is None else tuple(filter(None, map(str.strip, reply.caveats)))
    disputes = {dispute.id: dispute.reason for dispute in reply.disputed}
    return Report(reply.summary, disputes, reply.title.strip(), reply.description.strip(), caveats)


def read_review(text: str | None, scrub: Scrub, task: Task, role: str) -> Review:
    review = msgspec.convert(parsed(text, ReviewerReply, scrub), Review, from_attributes=True)
    if task.is_plan:  # There is no code yet that a command could prove wrong.
        review = replace(review, findings=tuple(replace(each, repro="") for each in review.findings))
    if problem := review_problem(task, role, review):
        raise BadReply(problem)
    return review


def read_plan(
    text: str | None, scrub: Scrub, family: Family, clean_scope: CleanScope, is_file: IsFile
) -> Draft | Asking:
    """A valid plan that keeps every started unit, or a question."""
    reply = parsed(text, PlannerReply, scrub)
    if reply.status == "needs_input":
        return _question(reply, family.root, clean_scope)
    if reply.complexity is None:
        raise BadReply("A ready plan needs a `complexity`.")
    units = [_unit(unit, clean_scope) for unit in reply.units]
    started = [task.unit for task in family.started_units if task.unit and task.phase != "abandoned"]
    left_out = [unit for unit in started if all(unit.id != other.id for other in units)]
    plan = Plan(reply.summary, reply.complexity, (*left_out, *units), tuple(dict.fromkeys(reply.checks)))
    if problems := [*_started_unit_problems(units, family)] or plan_problems(plan, is_file):
        raise BadReply(" ".join(problems[:MOST_PROBLEMS]))
    return Draft(plan, reply.title.strip())


def _unit(planned: PlannedUnit, clean_scope: CleanScope) -> Unit:
    for name in (planned.id, *planned.depends_on):
        if not is_slug(name):
            raise BadReply(
                f"{name[:80]!r} cannot be a unit id. Use lower-case words joined by single hyphens."
            )
    try:
        scope = clean_scope(planned.scope)
    except RoleMuxError as error:
        raise BadReply(f"Unit {planned.id!r}: {error.message}") from None
    unit = msgspec.convert(planned, Unit, from_attributes=True)
    return replace(unit, scope=scope, context_group=unit.context_group or unit.id)


def _started_unit_problems(units: list[Unit], family: Family) -> Iterator[str]:
    for unit in units:
        task = family.children.get(unit.id)
        if task and task.phase == "abandoned":
            yield f"Unit {unit.id!r} was abandoned. Plan its work, if it is still needed, under a new id."
        elif task and task.unit != unit:
            yield f"Unit {unit.id!r} has already started and cannot change. Leave it out of your reply."
