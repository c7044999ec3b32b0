"""The Markdown report that a person reads before deciding a gate."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path

from msgspec.structs import replace

from rolemux.config.disk import replace_text
from rolemux.gitstore.changes import read_change
from rolemux.gitstore.diffs import FileDiff, file_diffs, renames
from rolemux.outcome import Advisory, Outcome, Problem
from rolemux.tasks.evidence import MOST_NAMES, sentences
from rolemux.tasks.family import Family, focus
from rolemux.tasks.gates import gate_voided
from rolemux.tasks.ids import child_id, root_id, unit_name
from rolemux.tasks.mending import reply_lines
from rolemux.tasks.next_step import NextStep
from rolemux.tasks.own_edits import may_take_own_edits
from rolemux.tasks.plan import Plan, Unit, critical_path, waves
from rolemux.tasks.repros import proof_of
from rolemux.tasks.roles import dashed
from rolemux.tasks.standing import EXIT_CODES, Standing, standing_of, with_next_step
from rolemux.tasks.story import race_line, story_of
from rolemux.tasks.task import IntegrationKind, Task
from rolemux.tasks.unread_plans import is_unread
from rolemux.tasks.usage import Usage
from rolemux.tasks.usage_limits import handover_line
from rolemux.text import counted, fenced, listed, printable, without_middle
from rolemux.tree.place import apply_command, line_here, works_apart
from rolemux.tree.stale_output import code_of_unknown_sources
from rolemux.tree.view import seen_in_the_checkout, view
from rolemux.workspace.outputs import saved_output
from rolemux.workspace.workspace import Workspace

_REPRO_OUTPUT = 800


def standing_with_files(
    workspace: Workspace, family: Family, task_id: str, *, full: bool, recheck: bool
) -> Outcome[Standing]:
    task = focus(family, family.member(task_id))
    if recheck or not task.open_gate:
        outcome = standing_as_the_files_are(workspace, family, task_id, full=full)
    else:
        outcome = standing_of(family, task_id, full=full)
    if not outcome.result.approval_id:
        return outcome
    warnings = list(gate_warnings(workspace, task))
    file = _report_file(workspace, task)
    try:
        if not edited_report(workspace, task):
            report = gate_report(workspace, family, task, warnings)
            file.with_suffix(".written").unlink(missing_ok=True)
            for each in (file, file.with_suffix(".written")):
                replace_text(each, report, durable=False)
    except OSError as error:
        # A host's sandbox may let it look at a task while .git is read-only.
        return outcome.advising(*warnings, Advisory("NO_REPORT", f"The report could not be saved: {error}."))
    return outcome.with_fields(artifact_path=str(file)).advising(*warnings)


def standing_as_the_files_are(
    workspace: Workspace, family: Family, task_id: str, *, full: bool = False
) -> Outcome[Standing]:
    """A gate whose files have changed reads as review_needed, and one whose work is gone says so."""
    task = focus(family, family.member(task_id))
    files = view(workspace, task)
    if files.is_stale:
        family = family.with_member(gate_voided(task))
    outcome = standing_of(family, task_id, full=full)
    if not files.missing:
        return outcome
    name, apply, gone = root_id(task.id), apply_command(workspace, task), listed(files.missing)
    if task.phase == "completed":
        return outcome.with_fields(hint=f"{apply} to get the change back")
    if files.is_undone:
        # Only a person knows whether they want it back.
        step = NextStep("stop")
        hint = f"{apply} to get the files back, or rolemux abandon {name}"
        message = f"The task's work was undone in {gone}. The record keeps it."
    elif files.is_all_missing:
        step = NextStep("inspect", "resume", name)
        hint = f"rolemux resume {name} to get the files back, or rolemux abandon {name}"
        message = (
            f"The task's work is gone from {gone}, as after a reset, a stash or a switch. The task keeps it."
        )
    else:
        # A program cannot tell a reset from a file that was put back on purpose, so its step loses nothing.
        step = NextStep("inspect", "apply", name, in_a_worktree=works_apart(workspace, task))
        hint = f"rolemux approve {name}, which offers to go without it or to bring it back"
        message = f"The task's work is no longer in {gone}."
        if not may_take_own_edits(task):
            hint = f"rolemux resume {name}"
    outcome = with_next_step(outcome.with_fields(status="review_needed", hint=hint), step)
    if step.command:
        message += f" Next: {hint}."
    return replace(outcome, exit_code=EXIT_CODES["review_needed"], error=Problem("REVIEW_NEEDED", message))


def _report_file(workspace: Workspace, task: Task) -> Path:
    return workspace.folder(task.id) / f"{task.gates[-1].id}.md"


def edited_report(workspace: Workspace, task: Task) -> Path | None:
    """The open gate's report, if somebody has written into it. No model reads it, and it must not be lost."""
    file = _report_file(workspace, task)
    try:
        return file if file.read_bytes() != file.with_suffix(".written").read_bytes() else None
    except FileNotFoundError:
        return None


def gate_warnings(workspace: Workspace, task: Task) -> Iterator[Advisory]:
    """What a person should know of the change's files before they decide."""
    files = seen_in_the_checkout(workspace, task)
    edited, dropped = list(task.review.person_only), []
    if not task.is_plan:
        edited = [path for path in task.review.person_only if path in task.work.changed_files]
        dropped = [path for path in task.review.person_only if path not in task.work.changed_files]
    missed = {name for each in workspace.family(task.id).spenders for name in each.inputs.missed}
    warnings = {
        "OUT_OF_SCOPE": (
            "Changed outside the scope while the task ran, and not reviewed",
            task.work.out_of_scope,
        ),
        "UNSEEN_CHANGE": ("Written, but git does not see it, so the commit will lack it", task.work.unseen),
        "ATTACHMENT_MISSING": ("Attached, but a role had to work without it", sorted(missed)),
        "NOT_IN_PROMPT": ("Given to the reviewer by name and size only", task.review.unshown),
        "PERSON_ONLY": ("Edited by a person, and not seen that way by a reviewer", edited),
        "PERSON_DROPPED": ("Dropped by a person after the review", dropped),
        "ALREADY_MODIFIED": (
            "Held your edits or were ignored before the task, which the diff includes",
            task.work.already_modified,
        ),
        "EDITED_BETWEEN_TURNS": (
            "Changed outside the implementer's finished turns, by you, another task, a check or git",
            _edited_between_turns(workspace, task),
        ),
        "HEAD_MOVED": ("HEAD has moved over scoped files since the task began", files.commits),
        "LEFT_OUT": (
            "Yours, and no part of the change until you `git add` them: secret, made during a step, or large",
            files.left_out,
        ),
        "WITHHELD": (
            "Not in your checkout until you approve, since a program would act on them there",
            files.withheld,
        ),
        "MAYBE_STALE": (
            "Generated from unknown sources, so the checks had your copy, made before this change",
            _maybe_stale(workspace, task),
        ),
    }
    for code, (what, names) in warnings.items():
        if names:
            yield Advisory(code, f"{what}: {listed(names, 50)}")
    if task.checks.hook_fails_anyway:
        message = (
            "Your pre-commit hook fails in the sandbox, and does so without this change too, so it has "
            "blocked nothing. `commit` runs it again in your checkout."
        )
        yield Advisory("HOOK_FAILS", message)


def _maybe_stale(workspace: Workspace, task: Task) -> list[str]:
    line = line_here(workspace, task) if task.checks.runs else None
    if line is None or not line.worktree.path:
        return []
    return code_of_unknown_sources(Path(line.worktree.path))


def _edited_between_turns(workspace: Workspace, task: Task) -> list[str]:
    """A file that was renamed is given under both its names, as the diff shows it."""
    edited = set(task.work.edited_between_turns)
    if not edited:
        return []
    old_names = renames(workspace.repo, read_change(workspace.repo, task.work.snapshot))
    return sorted(edited.union(old for new, old in old_names.items() if new in edited))


def gate_report(workspace: Workspace, family: Family, task: Task, warnings: Sequence[Advisory]) -> str:
    gate = task.gates[-1]
    plan = task.plan if task.is_plan else None
    story = story_of(family, task)
    feedback = [each.text for each in task.guidance if each.kind == "feedback"]
    given = [quote.source for quote in task.inputs.quotes]
    given += [attachment.name for attachment in task.inputs.attachments]
    sections = {
        "Summary": _quoted(f"{story.title}\n\n{story.description}"),
        "Plan": plan_markdown(plan) if plan else "",
        "Files": "" if plan else _files(workspace, task),
        "Replies that go to the pull request": "\n\n".join(map(_quoted, reply_lines(task))),
        "Not verified": _bullets(caveat.line for caveat in story.caveats),
        "The answer to your request for changes": _quoted(answer_to_request(task)),
        "Take note": _bullets([*(warning.message for warning in warnings), *how_it_was_made(family)]),
        "Checks": _checks(task),
        "Evidence": _bullets(sentences(task.evidence, MOST_NAMES)),
        "Checks that a person dropped": fenced("\n".join(task.checks.dropped)) if task.checks.dropped else "",
        "Findings": _bullets(finding_lines(task)) or "None.",
        "Review": _bullets(verdict_lines(family, task)),
        "Repros": "\n\n".join(_repros(workspace, family, task)),
        "Discussion": "\n\n".join(map(_quoted, gate.discussion)),
        "Task": _quoted(task.text),
        "Asked for since": "\n\n".join(map(_quoted, feedback)),
        "Given with it": _bullets(given),
        "Usage": _bullets(_usage(family)),
    }
    body = "".join(f"\n## {title}\n{text}\n" for title, text in sections.items() if text)
    heading = f"# Approve the {gate.kind} of {root_id(task.id)}?\nGate {gate.id}\n"
    return printable(f"{heading}{unchecked(task)}{body}")


def unchecked(task: Task) -> str:
    """What a gate with no checks says before all else."""
    if not task.is_plan:
        if any(run.command in task.checks.commands for run in task.checks.runs):
            return ""
        return "\n**No checks were run.** RoleMux has not tested this change.\n"
    if task.all_checks:
        return ""
    if task.plan and any(unit.checks for unit in task.plan.units):
        lack = "No check covers the whole project."
    else:
        lack = "This plan has no checks."
    return f"\n**{lack}** To add one, run `rolemux amend {task.id} --add-check CMD`.\n"


def answer_to_request(task: Task) -> str:
    """The implementer's answer to a request for changes. It may hold evidence that the description lacks."""
    was_sent_back = len(task.gates) > 1 and task.gates[-2].state == "request_changes"
    return task.story.summary if was_sent_back and not task.is_plan else ""


def how_it_was_made(family: Family) -> Iterator[str]:
    if family.root.race:
        yield race_line(family.root.race, family.candidates)
    if family.root.phase == "working" and is_unread(family.root):
        yield f"No person read the plan. To see it: `rolemux plan graph {family.root.id} --full`."
    handovers: list[str] = []
    for task in family.members:
        handovers += map(handover_line, task.agents.handovers)
    yield from dict.fromkeys(handovers)
    if refused := sum(task.agents.refusals for task in family.members):
        calls = f"{refused:,} of the roles' commands or tool calls"
        yield f"RoleMux refused {calls}. `rolemux log {family.root.id} --transcript` shows which."


def diff_commands(task: Task) -> list[str]:
    """The command that shows the change, if there is one."""
    return [f"rolemux diff {root_id(task.id)}"] if task.work.changed_files else []


def verdict_lines(family: Family, task: Task) -> Iterator[str]:
    # A one-unit plan's last gate rests on the review of that unit.
    if isinstance(task.kind, IntegrationKind) and family.plan.needs_no_integration_review:
        unit = family.started_units[0]
        name = f"{unit_name(unit.id)}: " if task.review.verdicts else ""
        for line in _rounds(unit):
            yield name + line
    yield from _rounds(task)


def _rounds(task: Task) -> Iterator[str]:
    for verdict in task.review.verdicts:
        who = f"{dashed(verdict.reviewer)} ({verdict.provider}/{verdict.model})"
        yield f"Round {verdict.round}, {who}: {verdict.verdict.replace('_', ' ')}. {verdict.summary}"


def finding_lines(task: Task) -> Iterator[str]:
    for finding in task.all_findings:
        name = f"{finding.unit} {finding.id}".strip()
        state = "resolved" if finding.resolved else "open"
        head = f"{name} ({finding.severity}, {state}, {finding.model or finding.reviewer}) {finding.place}"
        yield f"{head.rstrip()}: {finding.message}{proof_of(finding)}"


def _repros(workspace: Workspace, family: Family, task: Task) -> Iterator[str]:
    for finding in task.all_findings:
        if not finding.repro:
            continue
        # A one-unit plan's integration runs nothing again while its files are as they were reviewed.
        ran_in = task.id if task.review.rounds else child_id(family.root.id, finding.unit)
        output = saved_output(workspace, ran_in, "repro", finding.repro) or ""
        parts = [
            f"{finding.unit} {finding.id}:{proof_of(finding)}".strip(),
            fenced(without_middle(finding.repro, 2000), "sh"),
        ]
        if output.strip():
            parts += ["It printed:", fenced(without_middle(output, _REPRO_OUTPUT))]
        yield "\n".join(parts)


def plan_markdown(plan: Plan) -> str:
    order = " → ".join(" + ".join(wave) for wave in waves(plan))
    overview = f"{plan.complexity.capitalize()}, {counted(len(plan.units), 'unit')}: {order}"
    if len(plan.units) > 1:
        overview += f"\nCritical path: {' → '.join(critical_path(plan))}"
    return "\n\n".join([overview, *map(_unit_markdown, plan.units)])


def _unit_markdown(unit: Unit) -> str:
    facts = [f"Scope: {', '.join(unit.scope)}"]
    for criterion in unit.acceptance:
        facts.append(f"Accepted when: {criterion}")
    if unit.depends_on:
        facts.append(f"After: {', '.join(unit.depends_on)}")
    objective = _quoted(f"{unit.objective}\n{unit.instructions}")
    text = f"### {unit.id} (about {unit.estimated_minutes:g} min)\n{objective}\n\n{_bullets(facts)}"
    if commands := "\n".join((*unit.generate, *unit.checks)):
        text += f"\n\nApproving lets these commands run:\n{fenced(commands, 'sh')}"
    return text


def _checks(task: Task) -> str:
    if task.is_plan:
        commands = "\n".join((*task.checks.generators, *task.all_checks))
        return commands and f"Approving lets these commands run on the whole:\n{fenced(commands, 'sh')}"
    lines = "\n".join(f"passed in {run.seconds:.1f} s: {run.command}" for run in task.checks.runs)
    if not lines:
        return "None were run."
    outside = [run.command for run in task.checks.runs if not run.confined]
    if not outside:
        return f"{fenced(lines)}\nThey ran inside the sandbox."
    if len(outside) < len(task.checks.runs):
        free = "\n".join(outside)
        return f"{fenced(lines)}\nOnly these ran outside the sandbox, with your rights:\n{fenced(free)}"
    return f"{fenced(lines)}\nThey ran outside the sandbox, with your rights."


def _files(workspace: Workspace, task: Task) -> str:
    diffs = file_diffs(workspace.repo, task.work.snapshot) if task.work.snapshot else []
    if not diffs:
        return "No file changed."
    rows = file_rows(diffs, task.review.unshown)
    return fenced("\n".join(rows)) + "\nTo read the change:\n" + fenced("\n".join(diff_commands(task)), "sh")


def file_rows(diffs: Sequence[FileDiff], unshown: Collection[str] = ()) -> list[str]:
    """An aligned row for each file: git's letter, its name, and the lines that it gains and loses."""
    names = []
    for diff in diffs:
        name = f"{diff.old_path} → {diff.path}" if diff.status == "R" else diff.path
        names.append(printable(name).replace("\n", "\\n"))
    width = max(map(len, names), default=0)
    rows = []
    for diff, name in zip(diffs, names, strict=True):
        size = "binary" if diff.binary else f"+{diff.added} -{diff.removed}"
        row = f"{diff.status}  {name:<{width}}  {size}"
        if diff.path in unshown:
            row += "  not shown to a reviewer"
        rows.append(row)
    return rows


def _usage(family: Family) -> Iterator[str]:
    for (role, model), usage in family.usage_by_role().items():
        yield f"{dashed(role)} ({model}): {usage_line(usage)}"


def usage_line(usage: Usage) -> str:
    """A turn is one call of a role, within which its model gets a request after every use of a tool."""
    parts = [counted(usage.requests, "turn")]
    if usage.unreported_requests:
        parts.append(f"{usage.unreported_requests} without reported usage")
    parts += [counted(usage.agent_turns, "model request"), counted(usage.tokens.total_tokens, "token")]
    if usage.tokens.cost_usd is not None:
        parts.append(f"${usage.tokens.cost_usd:.2f}")
    return ", ".join(parts)


def _inert(text: str) -> str:
    """Markdown in which a model's words cannot hide text or load an image."""
    return re.sub(r"<(?=[A-Za-z!/?])|!(?=\[)", r"\\\g<0>", text)


def _quoted(text: str) -> str:
    return "\n".join(f"> {line}".rstrip() for line in _inert(text).strip().splitlines())


def _bullets(items: Iterable[str]) -> str:
    return "\n".join("- " + "\n  ".join(_inert(item).strip().splitlines()) for item in items)
