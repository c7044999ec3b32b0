"""`log`."""

from contextlib import suppress

import click

from rolemux.cli.options import task_argument
from rolemux.cli.output import reports, wants_json
from rolemux.cli.printing import say, say_lines, say_next, say_table
from rolemux.commands.log import Log, follow, log
from rolemux.commands.log_lines import TranscriptLines, check_lines
from rolemux.outcome import Outcome
from rolemux.workspace.workspace import Workspace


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
    return outcome.with_fields(transcript=None) if is_live and outcome.result.transcript else outcome
