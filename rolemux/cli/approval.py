"""`approval`: the human gates."""

from typing import get_args

import click

from rolemux.cli.options import confirmation, confirmed_option, detach_option, task_argument, text_option
from rolemux.cli.output import reports
from rolemux.cli.task_view import show_gate
from rolemux.cli.working import working
from rolemux.outcome import Outcome
from rolemux.tasks.task import Decision


@click.group("approval")
def approval_command() -> None:
    """Read and decide a gate, here or on a draft pull request."""


@approval_command.command("show")
@task_argument()
@reports(show_gate)
def approval_show(task_id: str) -> Outcome:
    """Show the open gate's report."""
    from rolemux.workflow.looking import approval
    from rolemux.workflow.workspace import Workspace

    return approval(Workspace.here(), task_id)


@approval_command.command("respond")
@task_argument()
@click.option("--gate", required=True, metavar="G", help="The gate's id, as `approval show` prints it.")
@click.option("--decision", required=True, type=click.Choice(get_args(Decision)))
@text_option("feedback", "What should change, or what to discuss.", required=False)
@confirmed_option
@detach_option
@reports()
def approval_respond(
    task_id: str, gate: str, decision: Decision, feedback: str | None, human_confirmed: bool, detach: bool
) -> Outcome:
    """Record a person's decision. Request changes also makes the fix."""
    from rolemux.workflow.deciding import respond

    with working() as workspace:
        return respond(
            workspace, task_id, gate, decision, feedback, confirmation(human_confirmed), detach=detach
        )


@approval_command.command("publish")
@task_argument()
@confirmed_option
@reports()
def approval_publish(task_id: str, human_confirmed: bool) -> Outcome:
    """Show the open gate on a draft pull request. This cannot be undone."""
    from rolemux.workflow.pull_request.publishing import publish
    from rolemux.workflow.workspace import Workspace

    return publish(Workspace.here(), task_id, confirmation(human_confirmed))


@approval_command.command("sync")
@task_argument()
@detach_option
@reports()
def approval_sync(task_id: str, detach: bool) -> Outcome:
    """Send the pull request's new comments as Request changes, and make the fix."""
    from rolemux.workflow.pull_request.syncing import sync

    with working() as workspace:
        return sync(workspace, task_id, detach=detach)
