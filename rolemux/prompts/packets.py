"""Composes each turn's prompt: a whole packet for a session that has none, else only what is new."""

import json
from collections.abc import Iterable, Iterator

import msgspec
from msgspec.structs import replace

from rolemux.gitstore.commits import recent_subjects
from rolemux.prompts.conventions import general_rules, local_rules
from rolemux.prompts.diff import change_to_review, diff_for_prompt, withdrawn
from rolemux.prompts.findings import findings_text
from rolemux.prompts.skills import skills
from rolemux.prompts.texts import fragment, role_text
from rolemux.tasks.digests import digest, unit_terms
from rolemux.tasks.evidence import sentences
from rolemux.tasks.plan import Plan, Unit
from rolemux.tasks.repros import failing_again, unproven
from rolemux.tasks.reviewing import findings_of
from rolemux.tasks.roles import REVIEWERS, Judge, Role
from rolemux.tasks.steering import mark_of
from rolemux.tasks.story import story_digest, story_of
from rolemux.tasks.task import IntegrationKind, PlanKind, Session, Task, UnitKind
from rolemux.text import fenced, one_line
from rolemux.tree.recorded import recorded_change
from rolemux.workspace.attachments import attached_text, attachment_file
from rolemux.workspace.outputs import saved_output
from rolemux.workspace.workspace import Workspace

_NO_SESSION = Session("", "", "")
_MOST_FILES = 200
_SUBJECTS = 6


def packet(workspace: Workspace, task: Task, role: str) -> str:
    if role == "planner":
        return _for_planner(workspace, task)
    if role == "implementer":
        return _for_implementer(workspace, task)
    if role == "judge":
        assignment = _assignment(workspace, task, "", with_request=True)
        passed = _section("checks-passed", commands=_commands(task.checks.commands)) or fragment("no-checks")
        return _joined([*assignment, *_guidance(task, _NO_SESSION), passed])
    doubted = unproven(task, role)
    if not doubted:
        return _for_reviewer(workspace, role, task)
    sent_back = fragment("unproven", findings=findings_text(workspace, task, doubted))
    if role in task.agents.sessions and not task.agents.sessions[role].compacted:
        return sent_back
    return _joined([_for_reviewer(workspace, role, task), sent_back])


def side_question_packet(
    workspace: Workspace, task: Task, question: str, scratch_name: str, *, knows_the_work: bool
) -> str:
    """The question, after the files and findings as they are now. A fresh session also gets all the work."""
    change = recorded_change(workspace.repo, workspace.family(task.id), task)
    parts = []
    if not knows_the_work:
        parts += [fragment("asked-for", text=task.text), *_inputs(workspace, task)]
        parts += _guidance(task, _NO_SESSION)
        if task.plan:
            parts.append(fragment("plan", plan=_plan_json(task.plan)))
        parts += _story(workspace, task, "story")
        if change:
            parts.append(fragment("whole-diff", diff=diff_for_prompt(workspace, task, scratch_name, change)))
    parts.append(_section("files-now", files=_bullets(list(change)[:_MOST_FILES])))
    parts.append(_section("findings-now", findings=findings_text(workspace, task, task.open_findings)))
    return _joined([*parts, fragment("side-question", text=question)])


def _for_planner(workspace: Workspace, task: Task) -> str:
    session = task.agents.sessions.get("planner", _NO_SESSION)
    parts = []
    if session.cut_short:
        parts.append(fragment("cut-short"))
    if not session.briefed:
        parts += [
            fragment("task", text=task.text),
            *_inputs(workspace, task),
            _section("final-checks", commands=_commands(task.commands)),
            _recent_subjects(workspace),
        ]
        if task.plan:
            parts.append(fragment("current-plan", plan=_plan_json(task.plan)))
    parts += [*local_rules(workspace, task, "planner"), *_guidance(task, session)]
    if _due_is_news(task, session):
        parts += [
            _section("revise-findings", findings=findings_text(workspace, task, task.open_findings)),
            *_started(workspace, task),
        ]
    return _joined(parts)


def _for_implementer(workspace: Workspace, task: Task) -> str:
    session = task.agents.sessions.get("implementer", _NO_SESSION)
    parts = []
    if session.cut_short:
        parts.append(fragment("cut-short"))
    if not session.briefed:
        parts += _implementers_briefing(workspace, task, session)
    parts += [*local_rules(workspace, task, "implementer"), *_guidance(task, session)]
    if _due_is_news(task, session):
        is_a_check = task.due is not None and task.due.kind == "check"
        if is_a_check:
            parts.append(_failed_check(workspace, task))
        if not (is_a_check and session.briefed) and any(finding.blocks for finding in task.review.findings):
            parts.append(
                fragment("fix-findings", findings=findings_text(workspace, task, task.open_findings))
            )
    return _joined(parts)


def _implementers_briefing(workspace: Workspace, task: Task, session: Session) -> Iterator[str]:
    # A session that comes from an earlier unit knows the request already.
    knows_the_request = session.established and not session.cut_short
    if knows_the_request and task.unit:
        yield fragment("next-unit")
    yield from _assignment(workspace, task, "integration-fixer", with_request=not knows_the_request)
    yield _section("commands", commands=_commands(task.commands))
    if isinstance(task.kind, UnitKind):
        yield _section("later-checks", commands=_commands(task.kind.final_checks))
    if _is_one_of_several(workspace, task):
        yield fragment("unit-story")
    if not knows_the_request:
        yield _recent_subjects(workspace)
    if isinstance(task.kind, IntegrationKind):
        yield from _story(workspace, task, "story-so-far")
    yield _section("work-so-far", files=_bullets(task.work.changed_files[:_MOST_FILES]))


def _for_reviewer(workspace: Workspace, role: str, task: Task) -> str:
    session = task.agents.sessions.get(role, _NO_SESSION)
    knows_last_round = session.briefed and task.review.rounds > 0
    parts = []
    if session.cut_short:
        parts.append(fragment("review-again"))
    if not session.briefed:
        parts += _assignment(workspace, task, "integration-reviewer", with_request=True)
    parts += [*local_rules(workspace, task, role), *_guidance(task, session)]
    own = findings_text(workspace, task, findings_of(task, role), known=session.briefed)
    parts.append(_section("open-findings", findings=own))
    back = failing_again(task, role)
    parts.append(_section("failing-again", findings=findings_text(workspace, task, back)))
    if task.is_plan:
        return _joined([*parts, *_plan_to_review(task, whole=not knows_last_round)])
    change = change_to_review(workspace, task, role)
    diff = diff_for_prompt(workspace, task, role, change)
    if not (knows_last_round and task.review.story_digest == story_digest(task)):
        parts += _story(workspace, task, "story")
    if not session.briefed:
        of_units = (each for each in task.unit_findings if each not in back)
        parts.append(_section("unit-findings", findings=findings_text(workspace, task, of_units, known=True)))
    if task.story.summary != task.story.description or knows_last_round:
        parts.append(_section("author-says", summary=task.story.summary))
    if passed := _commands(run.command for run in task.checks.runs):
        parts.append(fragment("checks-passed", commands=passed))
    elif not session.briefed:
        parts.append(fragment("no-checks"))
    if task.evidence and task.evidence.tells_something:
        parts.append(fragment("evidence", sentences=_bullets(sentences(task.evidence, most=10))))
    if not knows_last_round:
        parts.append(fragment("whole-diff", diff=diff))
    elif change:
        parts.append(fragment("delta-diff", diff=diff))
    elif not withdrawn(task):
        parts.append(fragment("no-new-diff"))
    if knows_last_round:
        parts.append(_section("withdrawn-files", files=_bullets(withdrawn(task))))
    parts.append(_section("unseen", files=_bullets(task.work.unseen)))
    return _joined(parts)


def _story(workspace: Workspace, task: Task, heading: str) -> Iterator[str]:
    story = story_of(workspace.family(task.id), task)
    yield _section(heading, text=f"{story.title}\n\n{story.description}".strip())
    yield _section("caveats", caveats=_bullets(caveat.line for caveat in story.caveats))


def _is_one_of_several(workspace: Workspace, task: Task) -> bool:
    plan = workspace.family(task.id).root.plan if task.unit else None
    return plan is not None and len(plan.units) > 1


def _recent_subjects(workspace: Workspace) -> str:
    subjects = (one_line(each, 100) for each in recent_subjects(workspace.repo, _SUBJECTS))
    return _section("recent-subjects", subjects=_bullets(subjects))


def _assignment(workspace: Workspace, task: Task, integration: str, *, with_request: bool) -> Iterator[str]:
    if with_request:
        # A plan's only unit must deliver the whole request, and its reviewer may be the only one to check.
        is_a_part = _is_one_of_several(workspace, task)
        yield fragment("request-behind-unit" if is_a_part else "task", text=task.text)
        yield from _inputs(workspace, task)
    if task.unit:
        yield fragment("unit", id=task.unit.id, details=_unit_details(task.unit))
    if task.unit and with_request:
        noted = workspace.family(task.id).root.open_findings
        yield _section("plan-findings", findings=_bullets(finding.message for finding in noted))
    if isinstance(task.kind, IntegrationKind) and task.plan:
        units = (f"{unit.id}: {unit.objective} {'; '.join(unit.acceptance)}" for unit in task.plan.units)
        yield fragment(integration, units=_bullets(units))
    yield _section("scope", scope=_bullets(task.scope))


def _unit_details(unit: Unit) -> str:
    lists = {"Read first": unit.context_files, "Symbols": unit.symbols, "Acceptance": unit.acceptance}
    listed = (f"{title}:\n{_bullets(items)}" for title, items in lists.items() if items)
    return _joined([unit.objective, unit.instructions, *listed])


def _plan_to_review(task: Task, *, whole: bool) -> Iterator[str]:
    assert isinstance(task.kind, PlanKind) and task.plan
    if whole:
        yield fragment("plan", plan=_plan_json(task.plan))
        yield _section("final-checks", commands=_commands(task.commands))
        return
    changed = tuple(
        unit for unit in task.plan.units if task.kind.reviewed_units.get(unit.id) != digest(unit_terms(unit))
    )
    ids = ", ".join(unit.id for unit in task.plan.units)
    yield fragment("revised-plan", ids=ids, plan=_plan_json(replace(task.plan, units=changed)))


def _started(workspace: Workspace, task: Task) -> Iterator[str]:
    units = workspace.family(task.id).children
    abandoned = [name for name, unit in units.items() if unit.phase == "abandoned"]
    yield _section("started-units", units=", ".join(name for name in units if name not in abandoned))
    yield _section("abandoned-units", units=", ".join(abandoned))


def _failed_check(workspace: Workspace, task: Task) -> str:
    run = task.checks.runs[-1]
    log = saved_output(workspace, task.id, "check", run.command)
    if not run.started:
        return fragment("fix-unstarted", command=fenced(run.command, "sh"), output=_output(log))
    ending = f"timed out after {run.seconds:.0f} seconds" if run.timed_out else f"exited with {run.exit_code}"
    return fragment("fix-check", ending=ending, command=fenced(run.command, "sh"), output=_output(log))


def _output(text: str | None) -> str:
    return fragment("check-output-gone") if text is None else fenced(text)


def _due_is_news(task: Task, session: Session) -> bool:
    return task.due is not None and not (task.due.delivered and session.briefed)


def _guidance(task: Task, session: Session) -> list[str]:
    unsent = []
    for number, each in enumerate(task.guidance):
        if number >= session.guidance_sent and mark_of(task, number) not in session.heard:
            unsent.append(fragment(each.kind, text=each.text, question=each.question))
    return unsent


def _plan_json(plan: Plan) -> str:
    return fenced(json.dumps(msgspec.to_builtins(plan), ensure_ascii=False), "json")


def _commands(commands: Iterable[str]) -> str:
    lines = "\n".join(commands)
    return lines and fenced(lines, "sh")


def _bullets(items: Iterable[str]) -> str:
    return "\n".join(f"- {item}" for item in items)


def _section(name: str, **values: str) -> str:
    """A fragment, or nothing if it would have nothing to say."""
    return fragment(name, **values) if all(values.values()) else ""


def _joined(parts: Iterable[str]) -> str:
    return "\n\n".join(filter(None, parts)) or fragment("carry-on")


def instructions(workspace: Workspace, task: Task, role: Role | Judge) -> str:
    if role == "judge":
        return "\n\n".join([role_text("judge.md"), *general_rules(workspace, task, "code_reviewer")])
    parts = [role_text(f"{role}.md")]
    if role == "code_reviewer" and workspace.confinement().confining:
        parts.append(role_text("repro.md"))
    if role in REVIEWERS:
        parts.append(role_text("verdict.md"))
    parts += general_rules(workspace, task, role)
    parts += skills(workspace, task, role)
    return "\n\n".join(parts)


def _inputs(workspace: Workspace, task: Task) -> Iterator[str]:
    for quote in task.inputs.quotes:
        yield fragment("quote", source=one_line(quote.source, 300), text=fenced(quote.text))
    for attachment in task.inputs.attachments:
        file, name = attachment_file(workspace, task.id, attachment), one_line(attachment.name, 200)
        if not file.exists():
            yield fragment("attachment-missing", name=name)
        elif attachment.is_image:
            yield fragment("attached-image", name=name)
        else:
            yield fragment(
                "attached-text", name=name, text=fenced(attached_text(workspace, attachment, file))
            )
