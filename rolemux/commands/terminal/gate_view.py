"""A gate as a terminal shows it. A small change fits one screen, and the report has its history too."""

import shutil
import textwrap
from collections.abc import Iterator

from rolemux.commands.terminal.printing import say_lines
from rolemux.engine.branch_fixes import branch_of
from rolemux.engine.gate_report import (
    answer_to_request,
    file_rows,
    gate_report,
    gate_warnings,
    how_it_was_made,
    unchecked,
    usage_line,
)
from rolemux.gitstore.diffs import file_diffs
from rolemux.highlighting import Lines, report_lines
from rolemux.tasks.evidence import sentences
from rolemux.tasks.family import Family
from rolemux.tasks.mending import reply_lines
from rolemux.tasks.repros import proof_of
from rolemux.tasks.story import story_of
from rolemux.tasks.task import IntegrationKind, Task, Verdict
from rolemux.tasks.usage import total
from rolemux.text import counted, printable
from rolemux.workspace.workspace import Workspace

_LABEL = 14
_WIDEST = 110
# A label, its text, and the style of both.
Fact = tuple[str, str, str]


def say_gate(workspace: Workspace, task: Task) -> None:
    """A plan is decided on all its words, so it is shown whole."""
    if task.is_plan:
        say_report(workspace, task)
    else:
        width = min(shutil.get_terminal_size().columns, _WIDEST)
        say_lines(_short_gate(workspace, workspace.family(task.id), task, width))


def say_report(workspace: Workspace, task: Task) -> None:
    warnings = list(gate_warnings(workspace, task))
    say_lines(report_lines(gate_report(workspace, workspace.family(task.id), task, warnings)))


def _short_gate(workspace: Workspace, family: Family, task: Task, width: int) -> Lines:
    """A model's words are quoted or indented, so that none can pass for a line of RoleMux's."""
    yield f"Approve the code of {family.root.id}?", "bold"
    if warning := unchecked(task).strip():
        yield warning.replace("**", ""), "yellow"
    story = story_of(family, task)
    told = f"{story.title}\n{story.description}".strip() or task.text
    for line in _wrapped(told, width - 2):
        yield f"> {line}", ""
    diffs = file_diffs(workspace.repo, task.work.snapshot) if task.work.snapshot else []
    for row in file_rows(diffs, task.review.unshown) or ["No file changed."]:
        yield f"  {row}", "cyan"
    last_label = ""
    for label, text, style in _facts(workspace, family, task):
        for line in _wrapped(text, width - _LABEL):
            yield f"{'' if label == last_label else label:<{_LABEL}}{line}", style
            last_label = label


def _wrapped(text: str, width: int) -> Iterator[str]:
    for line in printable(text).split("\n"):
        yield from textwrap.wrap(line, max(width, 20), break_on_hyphens=False)


def _facts(workspace: Workspace, family: Family, task: Task) -> Iterator[Fact]:
    yield "Its answer", answer_to_request(task), ""
    if not task.is_review:
        yield "Lands on", branch_of(workspace, task), ""
    for reply in reply_lines(task):
        yield "Will post", reply, "yellow"
    for run in task.checks.runs:
        if run.confined:
            yield "Checks", f"passed in the sandbox: {run.command}", ""
        else:
            yield "Checks", f"passed outside the sandbox, with your rights: {run.command}", "yellow"
    for command in task.checks.dropped:
        yield "Checks", f"dropped by a person: {command}", "yellow"
    if task.evidence:
        yield "Evidence", " ".join(sentences(task.evidence)), "yellow" if task.evidence.raises_doubt else ""
    for verdict in _last_round(family, task):
        said = f"{verdict.provider}/{verdict.model} {verdict.verdict.replace('_', ' ')}"
        yield "Review", f"{said} in round {verdict.round}: {verdict.summary}", ""
    yield from _findings(task)
    for caveat in story_of(family, task).caveats:
        yield "Not verified", caveat.line, "yellow"
    for warning in gate_warnings(workspace, task):
        yield "Take note", warning.message, "yellow"
    for line in how_it_was_made(family):
        yield "Take note", line, "yellow"
    for said in task.gates[-1].discussion:
        yield "Discussion", said, ""
    yield "Used", usage_line(total(family.usage_by_role().values())), ""


def _findings(task: Task) -> Iterator[Fact]:
    """A resolved finding is only counted, unless a repro bears on whether it really is resolved."""
    on_its_word = 0
    for finding in task.all_findings:
        if not finding.resolved:
            head = f"{finding.severity} {finding.place}".strip()
            yield "Findings", f"{head}: {finding.message}{proof_of(finding)}", "yellow"
        elif finding.repro:
            name = f"{finding.unit} {finding.id}".strip()
            style = "" if finding.repro_result == "passes" else "yellow"
            yield "Findings", f"{name} resolved.{proof_of(finding)}", style
        else:
            on_its_word += 1
    if on_its_word:
        yield "Findings", f"{counted(on_its_word, 'earlier finding')} resolved", ""


def _last_round(family: Family, task: Task) -> list[Verdict]:
    """A one-unit plan's last gate may rest on the review of that unit."""
    if isinstance(task.kind, IntegrationKind) and not task.review.verdicts and family.started_units:
        task = family.started_units[0]
    return [verdict for verdict in task.review.verdicts if verdict.round == task.review.rounds]
