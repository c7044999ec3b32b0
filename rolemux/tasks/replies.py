"""Validates what roles reply. It loads pydantic, so it is imported only once a provider is running."""

import re
import threading
from collections.abc import Callable, Iterator
from typing import Annotated, Any, Literal, TypeVar, cast

import msgspec
from msgspec.structs import replace
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    StringConstraints,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from rolemux.errors import RoleMuxError
from rolemux.tasks.authoring import Draft, Report
from rolemux.tasks.family import Family
from rolemux.tasks.ids import is_slug
from rolemux.tasks.limits import REPLY_BYTES, size_of
from rolemux.tasks.plan import Complexity, Plan, Unit, plan_problems
from rolemux.tasks.reviewing import review_problem
from rolemux.tasks.roles import Role
from rolemux.tasks.scope import WHOLE_REPOSITORY, IsFile, Scope
from rolemux.tasks.task import Asking, Judgement, Needs, Review, Severity, Task
from rolemux.tasks.turns import BadReply

Words = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, pattern=r"^[^\x00]*$")]
# Is given a text and whether it is a shell command, and returns what may be stored of it.
Scrub = Callable[[str, bool], str]
CleanScope = Callable[[list[str]], tuple[str, ...]]
_COMMANDS = ("checks", "generate", "commands", "repro")
_ONE_FENCED_BLOCK = re.compile(r"(?:(?!```).)*```(?:json)?\s*(\{.*\})\s*```(?:(?!```).)*", re.DOTALL)
# pydantic builds a validator on first use, which two threads must not do at once.
_building = threading.Lock()


class _Reply(BaseModel):
    model_config = ConfigDict(defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _scrubbed(cls, data: Any, info: ValidationInfo) -> Any:
        """Also takes null for missing, as a strict schema makes models write it."""
        if not isinstance(data, dict):
            return data
        scrub = cast(Scrub, info.context)

        def clean(key: str, value: Any) -> Any:
            if isinstance(value, list):
                return [clean(key, item) for item in value]
            return scrub(value, key in _COMMANDS) if isinstance(value, str) else value

        return {key: clean(key, value) for key, value in data.items() if value is not None}


class Needed(_Reply):
    paths: list[str] = []
    commands: list[Words] = []


class _AuthorReply(_Reply):
    question: str = ""
    needs: Needed | None = None
    summary: str = ""
    title: str = ""


class PlannedUnit(_Reply):
    id: str
    objective: Words
    instructions: str = ""
    scope: list[str]
    depends_on: list[str] = []
    context_group: str = ""
    context_files: list[str] = []
    symbols: list[str] = []
    estimated_minutes: Annotated[int, Field(ge=0)] | Annotated[float, Field(ge=0, allow_inf_nan=False)] = 5
    acceptance: list[str] = []
    checks: list[Words] = []
    generate: list[Words] = []


class PlannerReply(_AuthorReply):
    status: Literal["ready", "needs_input"]
    complexity: Complexity | None = None
    units: list[PlannedUnit] = []
    checks: list[Words] = []


class Dispute(_Reply):
    id: str
    reason: Words


class ImplementerReply(_AuthorReply):
    status: Literal["done", "needs_input"]
    description: str = ""
    caveats: list[str] | None = None
    disputed: list[Dispute] = []


class NewFinding(_Reply):
    severity: Severity
    path: str | None = None
    line: Annotated[int, Field(lt=2**31)] | None = None
    message: Words
    repro: Annotated[str, StringConstraints(strip_whitespace=True, pattern=r"^[^\x00]*$")] = ""


class ReviewerReply(_Reply):
    verdict: Judgement
    summary: str = ""
    resolved: list[str] = []
    findings: list[NewFinding] = []


class JudgeReply(_Reply):
    winner: Words
    summary: str = ""


R = TypeVar("R", bound=_Reply)
_SHAPES: dict[Role, type[_Reply]] = {"planner": PlannerReply, "implementer": ImplementerReply}


def build_validator(role: Role) -> None:
    """Does ahead of time what the role's first reply would have to wait for."""
    with _building:
        _SHAPES.get(role, ReviewerReply).model_rebuild()


def reply_problem(role: Role, text: str | None) -> str:
    """Why `text` lacks the form of this role's reply, or nothing."""
    try:
        _parsed(text, _SHAPES.get(role, ReviewerReply), lambda words, _: words)
    except BadReply as bad:
        return str(bad)
    return ""


def _parsed(text: str | None, shape: type[R], scrub: Scrub) -> R:
    if not text or not text.strip():
        raise BadReply("There was no reply.")
    if size_of(text) > REPLY_BYTES:
        raise BadReply(f"The reply is larger than {REPLY_BYTES:,} bytes.")
    fenced = None if text.lstrip().startswith("{") else _ONE_FENCED_BLOCK.fullmatch(text)
    try:
        with _building:
            return shape.model_validate_json(fenced[1] if fenced else text, context=scrub)
    except ValidationError as invalid:
        errors = invalid.errors()[:8]
        if errors[0]["type"] == "json_invalid":
            raise BadReply("The reply is not one JSON object.") from None
        said = (f"{'.'.join(map(str, error['loc'])) or 'the reply'}: {error['msg']}." for error in errors)
        raise BadReply(" ".join(said)) from None


def _question(reply: _AuthorReply, task: Task, clean_scope: CleanScope) -> Asking:
    """Its `needs` hold only what the task lacks."""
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
    )
    return Asking(reply.question.strip(), None if needs == Needs() else needs)


def _is_wider(entry: str, task: Task) -> bool:
    """`src/*` covers the text of `src/**`, but not its files."""
    return "**" in entry and entry not in task.scope and task.scope != WHOLE_REPOSITORY


def read_implementer(text: str | None, scrub: Scrub, task: Task, clean_scope: CleanScope) -> Report | Asking:
    reply = _parsed(text, ImplementerReply, scrub)
    if reply.status == "needs_input":
        return _question(reply, task, clean_scope)
    caveats = None if reply.caveats is None else tuple(filter(None, map(str.strip, reply.caveats)))
    disputes = {dispute.id: dispute.reason for dispute in reply.disputed}
    return Report(reply.summary, disputes, reply.title.strip(), reply.description.strip(), caveats)


def read_review(text: str | None, scrub: Scrub, task: Task, role: str) -> Review:
    review = msgspec.convert(_parsed(text, ReviewerReply, scrub).model_dump(), Review)
    if task.is_plan:  # There is no code yet that a command could prove wrong.
        review = replace(review, findings=tuple(replace(each, repro="") for each in review.findings))
    if problem := review_problem(task, role, review):
        raise BadReply(problem)
    return review


def read_judgement(text: str | None, scrub: Scrub, labels: list[str]) -> tuple[str, str]:
    """The winner's label, and the reasons."""
    reply = _parsed(text, JudgeReply, scrub)
    if (winner := reply.winner.strip().lower().removeprefix("candidate ")) not in labels:
        raise BadReply(f"`winner` must be one of: {', '.join(labels)}.")
    return winner, reply.summary


def read_plan(
    text: str | None, scrub: Scrub, family: Family, clean_scope: CleanScope, is_file: IsFile
) -> Draft | Asking:
    """A valid plan that keeps every started unit, or a question."""
    reply = _parsed(text, PlannerReply, scrub)
    if reply.status == "needs_input":
        return _question(reply, family.root, clean_scope)
    if reply.complexity is None:
        raise BadReply("A ready plan needs a `complexity`.")
    units = [_unit(unit, clean_scope) for unit in reply.units]
    started = [task.unit for task in family.started_units if task.unit and task.phase != "abandoned"]
    left_out = [unit for unit in started if all(unit.id != other.id for other in units)]
    plan = Plan(reply.summary, reply.complexity, (*left_out, *units), tuple(dict.fromkeys(reply.checks)))
    if problems := [*_started_unit_problems(units, family)] or plan_problems(plan, is_file):
        raise BadReply(" ".join(problems[:8]))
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
    unit = msgspec.convert(planned.model_dump(), Unit)
    return replace(unit, scope=scope, context_group=unit.context_group or unit.id)


def _started_unit_problems(units: list[Unit], family: Family) -> Iterator[str]:
    for unit in units:
        task = family.children.get(unit.id)
        if task and task.phase == "abandoned":
            yield f"Unit {unit.id!r} was abandoned. Plan its work, if it is still needed, under a new id."
        elif task and task.unit != unit:
            yield f"Unit {unit.id!r} has already started and cannot change. Leave it out of your reply."
