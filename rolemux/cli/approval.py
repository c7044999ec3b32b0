"""`approval`: the human gates."""

from typing import get_args

import click

from rolemux.cli.options import (
    confirmation,
    confirmed_option,
    detach_option,
    sign_option,
    task_argument,
    text_option,
)
from rolemux.cli.output import reports
from rolemux.cli.printing import say, say_lines
from rolemux.cli.task_view import show_task
from rolemux.cli.working import working
from rolemux.commands.approval import ShownGate, respond, show
from rolemux.highlighting import report_lines
from rolemux.outcome import Outcome
from rolemux.tasks.standing import Standing
from rolemux.tasks.task import Decision
from rolemux.workspace.workspace import Workspace


def show_gate(outcome: Outcome[ShownGate]) -> None:
    gate = outcome.result
    if not gate.approval_id:
        say("No gate is open.")
        show_task(outcome)
        return
    say_lines(report_lines(gate.report))
    responding = f"rolemux approval respond {outcome.about.id} --gate {gate.approval_id} --decision"
    say("\nNext, one of:", bold=True)
    for choice in ("approve", "request_changes --feedback TEXT", "discuss"):
        say(f"  {responding} {choice}", fg="cyan")


@click.group("approval")
def approval_command() -> None:
    """Read and decide a gate, here or on a draft pull request."""


@approval_command.command("show")
@task_argument()
@reports(show_gate, read_only=True)
def approval_show(task_id: str) -> Outcome[ShownGate]:
    """Show the open gate's report."""
    return show(Workspace.here(), task_id)


@approval_command.command("respond")
@task_argument()
@click.option("--gate", required=True, metavar="G", help="The gate's id, as `approval show` prints it.")
@click.option("--decision", required=True, type=click.Choice(get_args(Decision)))
@text_option("feedback", "What should change, or what to discuss.", required=False)
@sign_option
@confirmed_option
@detach_option
@reports()
def approval_respond(
    task_id: str,
    gate: str,
    decision: Decision,
    feedback: str | None,
    sign: bool,
    human_confirmed: bool,
    detach: bool,
) -> Outcome[Standing]:
    """Record a person's decision. Request changes also makes the fix."""
    with working() as workspace:
        return respond(
            workspace,
            task_id,
            gate,
            decision,
            feedback,
            confirmation(human_confirmed),
            detach=detach,
            sign=sign,
        )


@approval_command.command("publish")
@task_argument()
@confirmed_option
@reports()
def approval_publish(task_id: str, human_confirmed: bool) -> Outcome[Standing]:
    """Show the open gate on a draft pull request. This cannot be undone."""
    from rolemux.commands.publish import publish

    return publish(Workspace.here(), task_id, confirmation(human_confirmed))


@approval_command.command("sync")
@task_argument()
@detach_option
@reports()
def approval_sync(task_id: str, detach: bool) -> Outcome[Standing]:
    """Send the pull request's new comments as Request changes, and make the fix."""
    from rolemux.commands.sync import sync

    with working() as workspace:
        return sync(workspace, task_id, detach=detach)
