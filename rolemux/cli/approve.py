"""`approve`."""

import click

from rolemux.cli.options import (
    confirmation,
    confirmed_option,
    detach_option,
    on_a_terminal,
    sign_option,
    task_argument,
)
from rolemux.cli.output import reports
from rolemux.cli.printing import say, say_lines
from rolemux.cli.working import going_on, working
from rolemux.commands.approve import approve, proposal
from rolemux.errors import RoleMuxError
from rolemux.highlighting import report_lines
from rolemux.outcome import Outcome
from rolemux.tasks.standing import Standing
from rolemux.workspace.workspace import Workspace


@click.command("approve")
@task_argument()
@click.option("--gate", metavar="G", help="The gate that the person saw. Needed off a terminal.")
@sign_option
@confirmed_option
@detach_option
@reports()
def approve_command(
    task_id: str, gate: str | None, sign: bool, human_confirmed: bool, detach: bool
) -> Outcome[Standing]:
    """Show the open gate, and approve it.

    After a plan's gate the work goes on. On a completed task, --sign adds your signature.
    """
    if gate and (human_confirmed or not on_a_terminal()):
        with working() as workspace:
            return approve(workspace, task_id, gate, confirmation(human_confirmed), sign=sign, detach=detach)
    shown = proposal(Workspace.here(), task_id)
    if on_a_terminal():
        say_lines(report_lines(shown.report))
        say()
    elif shown.is_open:
        raise RoleMuxError(
            "CONFIRMATION_REQUIRED",
            f"A person must decide this, after reading `rolemux approval show {task_id}`. Once they have, "
            f"repeat the command with --gate {shown.gate_id} --human-confirmed.",
        )
    gate_id = gate or shown.gate_id
    # Without --gate, the flag cannot say which of a task's gates the person saw.
    confirmation(human_confirmed and not shown.is_open)(f"This approves gate {gate_id} of {task_id}.")

    def confirmed(workspace: Workspace) -> Outcome[Standing]:
        return approve(workspace, task_id, gate_id, lambda _: None, sign=sign, detach=detach)

    if shown.is_plan:
        return going_on(confirmed, detach=detach)
    with working() as workspace:
        return confirmed(workspace)
