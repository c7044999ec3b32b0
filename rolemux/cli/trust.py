"""`trust`."""

from pathlib import Path

import click

from rolemux.cli.options import complete_task_id, confirmation, confirmed_option
from rolemux.cli.output import reports
from rolemux.cli.printing import say, say_next
from rolemux.commands.trust import Trusted, trust_files, trust_task
from rolemux.outcome import Outcome
from rolemux.workspace.workspace import Workspace


def _show(outcome: Outcome[Trusted]) -> None:
    say(f"Trusted:\n{outcome.result.shown}" if outcome.result.trusted else "Nothing here needs trust.")
    if outcome.task and outcome.result.trusted:
        say_next(f"rolemux apply {outcome.about.id}{' --worktree' if outcome.result.base_commit else ''}")


@click.command("trust")
@click.argument("task_id", metavar="[ID]", required=False, shell_complete=complete_task_id)
@confirmed_option
@reports(_show)
def trust_command(task_id: str | None, human_confirmed: bool) -> Outcome[Trusted]:
    """Accept the commands in a repository's file or a pulled task."""
    confirm = confirmation(human_confirmed)
    if task_id is None:
        return trust_files(Path.cwd(), confirm)
    return trust_task(Workspace.here(), task_id, confirm)
