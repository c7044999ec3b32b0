"""What `watch` shows of a task. Everything is built from styled lines, so no text is ever read as markup."""

from collections.abc import Callable, Iterable
from itertools import islice
from pathlib import Path

from rich.text import Text

from rolemux.commands.diff import diff as task_diff
from rolemux.commands.log import log
from rolemux.commands.plan import graph
from rolemux.commands.terminal.log_lines import TranscriptLines
from rolemux.config.disk import shortened
from rolemux.credentials import redacted
from rolemux.engine.detaching import saved_ending
from rolemux.highlighting import Lines, diff_lines
from rolemux.tasks.family import focus
from rolemux.tasks.ids import unit_name
from rolemux.tasks.inbox import persons_step
from rolemux.tasks.repros import proof_of
from rolemux.tasks.roles import dashed
from rolemux.tasks.standing import STATE_COLOURS, stage_of, state_of
from rolemux.tasks.story import story_of
from rolemux.text import counted, duration, listed, megabytes, one_line, printable
from rolemux.tree.disk_use import disk_use
from rolemux.tree.place import worktree_path
from rolemux.tui.watch_board import Row
from rolemux.workspace.workspace import Workspace

MOST_LINES = 3000
TRANSCRIPT = "Transcript"
_LATEST_LINES = 400


def page(lines: Iterable[tuple[str, str]], rest: str = "") -> Text:
    """Styled lines as one text. `rest` is the command that shows what does not fit."""
    unread = iter(lines)
    shown = Text("\n").join(
        Text.assemble((printable(redacted(line)).expandtabs(4), style))
        for line, style in islice(unread, MOST_LINES if rest else None)
    )
    if left := sum(1 for _ in unread):
        note = f"{counted(left, 'line')} at the end did not fit. Run `{rest}` for the whole."
        return Text.assemble((f"{note}\n", "bold yellow"), shown, (f"\n{note}", "bold yellow"))
    return shown


def _stage(row: Row) -> str:
    """The role at work, or else what the task waits for."""
    if row.outcome.result.question or not row.running:
        return stage_of(row.outcome)
    if len(row.running) == 1:
        return dashed(row.running[0].role)
    return f"{len(row.running)} at work"


def cells(row: Row, name_width: int) -> list[Text]:
    label, state = Text(row.task.id, "bold"), state_of(row.outcome)
    mark = " ⇣" if row.task.id in row.family.elsewhere else ""
    label.truncate(name_width - len(mark), overflow="ellipsis")
    return [
        label.append(mark),
        Text.assemble((state, STATE_COLOURS[state])),
        Text(_stage(row)),
        Text(duration(row.elapsed), justify="right"),
        Text(f"{row.tokens:,}" if row.tokens < 10**7 else f"{row.tokens / 10**6:.1f}M", justify="right"),
    ]


def _status(workspace: Workspace, row: Row) -> Lines:
    task, result = row.task, row.outcome.result
    yield task.id, "bold"
    yield one_line(task.text, 300), ""
    if worktree := worktree_path(workspace, task):
        size = megabytes(disk_use(workspace, row.family.root.id))
        yield f"Worktree: {shortened(Path(worktree))} ({size})", "dim"
    if row.outcome.result.status == "in_flight" and row.outcome.result.retry_at:
        yield f"Asleep until {row.outcome.result.retry_at}, waiting for its provider.", "yellow"
    for each in row.running:
        who = f"{unit_name(each.task_id)} {dashed(each.role)} {each.model or ''}".strip()
        yield f"{who}, {duration(each.elapsed_seconds)}: {one_line(each.last_activity, 200)}", "cyan"
    if result.approval_id:
        yield f"The {result.approval_kind} awaits your decision. Press Enter to open the gate.", "yellow"
    elif result.question:
        yield "The task has a question. Press Enter to answer.", "yellow"
        yield result.question, ""
    elif row.outcome.error and result.status != "in_flight":
        yield row.outcome.error.message, "red"
    if refusal := _refusal(workspace, row):
        yield refusal, "red"
    for advisory in row.outcome.advisories:
        yield advisory.message, "yellow"
    if task.review.rounds:
        yield f"Review round: {task.review.rounds} of {task.settings.review_max_rounds or 'unlimited'}", ""
    story = story_of(row.family, focus(row.family, task))
    facts = {
        "Summary": f"{story.title}\n{story.description}".strip(),
        "Not verified": "; ".join(caveat.line for caveat in story.caveats),
        "Changed": listed(task.work.changed_files),
        "Out of scope": listed(task.work.out_of_scope),
        "Next": persons_step(row.outcome),
    }
    for label, fact in facts.items():
        if fact:
            yield f"{label}: {fact}", ""


def _refusal(workspace: Workspace, row: Row) -> str:
    """What stopped detached work before it could record anything, such as a broken configuration."""
    if row.family.running:
        return ""
    ending = saved_ending(workspace, row.family.root.id)
    if ending and ending.error and ending.result is None:
        return ending.error.message
    return ""


def _plan(workspace: Workspace, row: Row) -> Lines:
    if row.family.root.plan is None:
        yield "This task has no plan.", "dim"
        return
    shape = graph(workspace, row.task.id).result
    units, critical = {unit.id: unit for unit in shape.units}, shape.critical_path
    width = max(map(len, units))
    yield f"◆ Critical path: {' → '.join(critical)}", "bold"
    for number, wave in enumerate(shape.waves, 1):
        for name in wave:
            unit = units[name]
            start = f"Wave {number}" if name == wave[0] else ""
            status, minutes = unit.status.replace("_", " "), f"{unit.estimated_minutes:g} min"
            after = f"  ← {', '.join(unit.depends_on)}" if unit.depends_on else ""
            mark, style = ("◆", "bold") if name in critical else ("○", "")
            yield f"{start:<8}{mark} {name:<{width}}  {status:<16}{minutes:>7}{after}", style


def _findings(workspace: Workspace, row: Row) -> Lines:
    found = []
    for task in row.members:
        for finding in task.review.findings:
            found.append((task, finding))
    if not found:
        yield "No findings.", "dim"
    for task, finding in sorted(found, key=lambda pair: pair[1].resolved):
        name = f"{unit_name(task.id)} {finding.id}".strip()
        if finding.resolved:
            standing, colour = "resolved", "green"
        elif finding.blocks:
            standing, colour = "open", "red"
        else:
            standing, colour = "open", "yellow"
        who = finding.model or finding.reviewer
        yield "  ".join(filter(None, [name, f"{finding.severity}, {standing}", finding.place, who])), colour
        yield finding.message + proof_of(finding), ""
        if finding.dispute:
            yield f"Disputed: {finding.dispute}", "yellow"


def _transcript(workspace: Workspace, row: Row) -> Lines:
    said = log(workspace, row.task.id, of_roles=True).result.transcript or []
    lines = list(TranscriptLines().of(said[-_LATEST_LINES:]))
    if not lines:
        yield "No role has worked on this task on this machine.", "dim"
    if len(lines) > _LATEST_LINES:
        yield f"Run `rolemux log {row.task.id} --transcript` for the earlier lines.", "bold yellow"
    yield from lines[-_LATEST_LINES:]


def diff(workspace: Workspace, task_id: str) -> Text:
    patch = task_diff(workspace, task_id).result.diff
    return page(diff_lines(patch) if patch else [("No file has changed.", "dim")], f"rolemux diff {task_id}")


VIEWS: dict[str, Callable[[Workspace, Row], Text]] = {
    "Status": lambda workspace, row: page(_status(workspace, row)),
    "Plan": lambda workspace, row: page(_plan(workspace, row)),
    "Findings": lambda workspace, row: page(_findings(workspace, row)),
    "Diff": lambda workspace, row: diff(workspace, row.task.id),
    TRANSCRIPT: lambda workspace, row: page(_transcript(workspace, row)),
}
