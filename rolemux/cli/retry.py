"""`retry`."""

import click

from rolemux.cli.options import (
    detach_option,
    task_argument,
    text_option,
)
from rolemux.cli.output import reports
from rolemux.cli.working import working
from rolemux.commands.retry import retry
from rolemux.outcome import Outcome
from rolemux.tasks.standing import Standing


@click.command("retry")
@task_argument()
@click.option("--fresh-session", is_flag=True, help="Start a new session, briefed from the stored task.")
@text_option("feedback", "Guidance for the role.", required=False)
@detach_option
@reports()
def retry_command(task_id: str, fresh_session: bool, feedback: str | None, detach: bool) -> Outcome[Standing]:
    """Finish the operation that failed or was interrupted."""
    with working() as workspace:
        return retry(workspace, task_id, fresh_session=fresh_session, feedback=feedback, detach=detach)
