"""`trust`."""

from pathlib import Path

import click

from rolemux.cli.options import confirmation, confirmed_option, task_argument
from rolemux.cli.output import reports, say, say_next
from rolemux.outcome import Outcome


def _show(outcome: Outcome) -> None:
    say(f"Trusted:\n{outcome.result['shown']}" if outcome.result["trusted"] else "Nothing here needs trust.")
    if outcome.task and outcome.result["trusted"]:
        say_next(f"rolemux apply {outcome.task['id']}")


@click.command("trust")
@task_argument(metavar="[ID]", required=False)
@confirmed_option
@reports(_show)
def trust_command(task_id: str | None, human_confirmed: bool) -> Outcome:
    """Accept the commands in a repository's file or a pulled task."""
    from rolemux.workflow.trusting import trust_files, trust_task
    from rolemux.workflow.workspace import Workspace

    confirm = confirmation(human_confirmed)
    return (
        trust_files(Path.cwd(), confirm)
        if task_id is None
        else trust_task(Workspace.here(), task_id, confirm)
    )
