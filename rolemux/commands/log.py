"""`log`: a task's transitions, what its roles said and did, or what its checks printed."""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress

import click
from msgspec import Struct

from rolemux.commands.terminal.log_lines import Printed, TranscriptEntry, TranscriptLines, check_lines
from rolemux.commands.terminal.options import task_argument
from rolemux.commands.terminal.output import reports, wants_json
from rolemux.commands.terminal.printing import say, say_lines, say_next, say_table
from rolemux.outcome import Outcome
from rolemux.tasks.standing import about
from rolemux.tasks.task import Task
from rolemux.workspace.outputs import saved_output
from rolemux.workspace.transcript import TranscriptLine, transcript, transcript_mark
from rolemux.workspace.workspace import Workspace, timestamp

_POLL_SECONDS = 0.2


class LogEntry(Struct, frozen=True):
    commit: str
    at: str
    subject: str


class Log(Struct, frozen=True):
    entries: list[LogEntry] | None = None
    transcript: list[TranscriptEntry] | None = None
    checks: list[Printed] | None = None


def log(
    workspace: Workspace, task_id: str, *, of_roles: bool = False, of_checks: bool = False
) -> Outcome[Log]:
    """A task's transitions, or else its transcript or checks, which for a plan include its units'."""
    named = about(workspace.tasks.load(task_id))
    if not (of_roles or of_checks):
        history = workspace.tasks.history(task_id)
        entries = [LogEntry(each.commit, timestamp(each.time), each.subject) for each in history]
        return Outcome(Log(entries), named)
    tasks = workspace.with_its_children(task_id)
    said: list[TranscriptEntry] | None = None
    printed: list[Printed] | None = None
    if of_roles:
        said = [_said(line) for line in transcript(workspace, [task.id for task in tasks])]
    if of_checks:
        printed = []
        for task in tasks:
            printed += _printed(workspace, task)
    return Outcome(Log(transcript=said, checks=printed), named)


def follow(workspace: Workspace, task_id: str, show: Callable[[list[TranscriptEntry]], None]) -> None:
    """Gives `show` the transcript so far, and then what is added, until no work runs."""
    shown: set[TranscriptLine] = set()
    last_version = None
    while True:
        family = workspace.family(task_id)
        task_ids = [task.id for task in family.members] if task_id == family.root.id else [task_id]
        # Asked before the reading, so that the last lines are not missed.
        is_running = bool(family.running.intersection(task_ids))
        version = transcript_mark(workspace, task_ids)
        if version != last_version:
            last_version = version
            lines = transcript(workspace, task_ids)
            show([_said(line) for line in lines if line not in shown])
            shown = set(lines)
        if not is_running:
            return
        time.sleep(_POLL_SECONDS)


def _said(line: TranscriptLine) -> TranscriptEntry:
    at = timestamp(line.nanoseconds / 1e9)
    return TranscriptEntry(at, line.task_id, line.role, line.kind, line.text, line.call)


def _printed(workspace: Workspace, task: Task) -> Iterator[Printed]:
    for run in task.checks.runs:
        yield Printed(
            task_id=task.id,
            command=run.command,
            passed=run.passed,
            exit_code=run.exit_code,
            seconds=run.seconds,
            output=saved_output(workspace, task.id, "check", run.command),
            output_at_base=None if run.passed else saved_output(workspace, task.id, "base", run.command),
        )
    for finding in task.review.findings:
        if not finding.repro_result:
            continue
        yield Printed(
            task_id=task.id,
            command=finding.repro,
            passed=finding.repro_result == "passes",
            finding=finding.id,
            output=saved_output(workspace, task.id, "repro", finding.repro),
        )


def _show(outcome: Outcome[Log]) -> None:
    result = outcome.result
    if result.entries is not None:
        rows = [[each.commit[:8], each.at[:19].replace("T", " "), each.subject] for each in result.entries]
        say_table(["COMMIT", "TIME (UTC)", "TRANSITION"], rows)
    if result.transcript == []:
        say("No role has worked on this task on this machine.")
    say_lines(TranscriptLines().of(result.transcript or ()))
    if result.checks == []:
        say("No check has run.")
    say_lines(check_lines(result.checks or ()))
    say_next(f"rolemux status {outcome.about.id}")


@click.command("log")
@task_argument()
@click.option("--transcript", is_flag=True, help="Show each role's words, commands, results and refusals.")
@click.option("--checks", is_flag=True, help="Show what the checks and repros printed when they last ran.")
@click.option(
    "--follow", "following", is_flag=True, help="Show the transcript as it grows, until work stops."
)
@reports(_show, read_only=True)
def log_command(task_id: str, transcript: bool, checks: bool, following: bool) -> Outcome[Log]:
    """Show a task's transitions, its transcript, or its checks' output."""
    workspace = Workspace.here()
    if not following:
        return log(workspace, task_id, of_roles=transcript, of_checks=checks)
    lines, is_live = TranscriptLines(), not wants_json()
    with suppress(KeyboardInterrupt):
        follow(workspace, task_id, lambda said: say_lines(lines.of(said) if is_live else ()))
    outcome = log(workspace, task_id, of_roles=True, of_checks=checks)
    if is_live and outcome.result.transcript:
        return outcome.with_fields(transcript=None)
    return outcome
