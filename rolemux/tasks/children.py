"""The tasks that a plan gives rise to: one for each unit, and its integration."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import TypeVar

from msgspec.structs import replace

from rolemux.errors import RoleMuxError
from rolemux.tasks.family import Family
from rolemux.tasks.ids import INTEGRATION, child_id, unit_name
from rolemux.tasks.plan import ancestors, ordered
from rolemux.tasks.scope import Scope
from rolemux.tasks.seen_files import edited_between_turns
from rolemux.tasks.task import (
    Agents,
    Checks,
    Due,
    IntegrationKind,
    Session,
    Task,
    UnitKind,
    Work,
    with_agents,
    with_review,
    with_story,
)

T = TypeVar("T")


def unit_task(family: Family, unit_id: str, home: str, now: str) -> Task:
    root, plan = family.root, family.plan
    unit = plan.unit(unit_id)
    if unit is None:
        names = ", ".join(each.id for each in plan.units)
        raise RoleMuxError("UNKNOWN_UNIT", f"{root.id} has no unit {unit_id[:80]!r}. Choose from {names}.")
    _require_approved_units(family, unit.depends_on, f"Unit {unit.id}")
    before = ancestors(plan)[unit.id]
    last_of_its_group = None
    for earlier in ordered(plan):
        if earlier.id in before and earlier.context_group == unit.context_group:
            last_of_its_group = earlier
    agents = Agents()
    if last_of_its_group:
        agents = Agents(sessions=_implementer_session(family, last_of_its_group.id))
    # The panel joins the final code review, which for a one-unit plan is the unit's own.
    panel = root.settings.panel if plan.needs_no_integration_review else ()
    final_checks = tuple(each for each in root.all_checks if each not in unit.checks)
    return Task(
        id=child_id(root.id, unit.id),
        kind=UnitKind(unit, final_checks),
        phase="implementing",
        text=root.text,
        inputs=root.inputs,
        created_at=now,
        home=home,
        settings=replace(root.settings, panel=panel),
        scope=unit.scope,
        checks=Checks(commands=unit.checks, generators=unit.generate),
        guidance=tuple(each for each in root.guidance if each.kind != "note"),
        due=Due("start"),
        agents=agents,
    )


def integration_task(family: Family, home: str, now: str) -> Task:
    root, plan = family.root, family.plan
    _require_approved_units(family, [unit.id for unit in plan.units], "Integration")
    units = family.started_units
    unit_findings = []
    for unit in units:
        for finding in unit.review.findings:
            unit_findings.append(replace(finding, unit=unit_name(unit.id)))
    guidance = _union(task.guidance for task in (root, *units))
    task = Task(
        id=child_id(root.id, INTEGRATION),
        kind=IntegrationKind(plan, tuple(unit_findings)),
        phase="code_review",
        text=root.text,
        inputs=root.inputs,
        created_at=now,
        home=home,
        settings=root.settings,
        scope=_union(unit.scope for unit in units),
        guidance=tuple(each for each in guidance if each.kind != "note"),
        work=_work_of_units(family),
        checks=_checks_of_units(family),
    )
    if not plan.needs_no_integration_review:
        return task
    # With one unit there is nothing to integrate, and feedback goes to the session that wrote the code.
    only = units[0]
    task = with_agents(task, sessions=_implementer_session(family, plan.units[0].id))
    task = with_story(task, summary=only.story.summary, caveats=only.story.caveats)
    # A unit that began in a larger draft of the plan was reviewed without the panel.
    if len(only.settings.panel) != len(root.settings.panel):
        return task
    return with_review(task, snapshot=only.review.snapshot, unshown=only.review.unshown)


def _work_of_units(family: Family) -> Work:
    units = family.started_units
    generated, already_modified, unseen = {}, [], []
    for unit in units:
        generated.update(unit.work.generated)
        already_modified.append(_not_of_earlier_units(family, unit, unit.work.already_modified))
        unseen.append(unit.work.unseen)
    return Work(
        baseline_fixed=True,
        generated=generated,
        out_of_scope=_union(_unreviewed(family)),
        already_modified=_union(already_modified),
        edited_between_turns=edited_between_turns(units),
        unseen=_union(unseen),
    )


def _checks_of_units(family: Family) -> Checks:
    root, units = family.root, family.started_units
    commands = _union([*(unit.checks.commands for unit in units), root.all_checks])
    dropped = _union(task.checks.dropped for task in (root, *units))
    return Checks(
        commands=commands,
        generators=_union(task.checks.generators for task in (*units, root)),
        dropped=tuple(each for each in dropped if each not in commands),
    )


def with_authors_session(family: Family, task: Task, paths: Iterable[str]) -> Task:
    """An integration that has no implementer yet gets the one that last changed any of `paths`."""
    wanted = set(paths)
    authors = [unit for unit in family.started_units if wanted.intersection(unit.work.changed_files)]
    if not isinstance(task.kind, IntegrationKind) or "implementer" in task.agents.sessions or not authors:
        return task
    return with_agents(
        task, sessions=task.agents.sessions | _implementer_session(family, unit_name(authors[-1].id))
    )


def _unreviewed(family: Family) -> Iterator[Iterable[str]]:
    """Changes that the integration's diff may lack: a later unit's baseline took them for the user's."""
    for task in family.children.values():
        yield _not_of_earlier_units(family, task, task.work.out_of_scope)
        if task.phase == "abandoned":
            yield _not_of_earlier_units(family, task, task.work.changed_files)


def _not_of_earlier_units(family: Family, task: Task, paths: Iterable[str]) -> list[str]:
    """Leaves out each path whose baseline is that of a unit that `task` came after."""
    earlier = ancestors(family.plan).get(unit_name(task.id), ())
    scope = Scope(_union(family.children[name].scope for name in sorted(earlier)))
    return [path for path in paths if not scope.covers(path)]


def _require_approved_units(family: Family, unit_ids: Iterable[str], who: str) -> None:
    advice = f"Run `rolemux status {family.root.id}` to see the next step."
    if family.root.phase != "working":
        state = "is finished" if family.root.phase in ("completed", "abandoned") else "is not approved yet"
        raise RoleMuxError("WRONG_PHASE", f"The plan {family.root.id} {state}. {advice}")
    if waiting := [each for each in unit_ids if not family.is_approved(each)]:
        raise RoleMuxError("WRONG_PHASE", f"{who} waits for the approval of {', '.join(waiting)}. {advice}")


def _implementer_session(family: Family, unit_id: str) -> dict[str, Session]:
    session = family.children[unit_id].agents.sessions.get("implementer")
    profile = family.root.profile("implementer")
    if session is None or (session.provider, session.model) != (profile.provider, profile.model):
        return {}
    return {"implementer": replace(session, briefed=False, cut_short=False, guidance_sent=0)}


def _union(groups: Iterable[Iterable[T]]) -> tuple[T, ...]:
    """The items of all groups, in order and each once."""
    return tuple(dict.fromkeys(chain.from_iterable(groups)))
