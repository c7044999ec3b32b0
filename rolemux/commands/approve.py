"""`approve`: the short way to say yes at a gate, and to add a signature to an earlier yes."""

from typing import NamedTuple

import click

from rolemux.commands import approval
from rolemux.commands.own_edits import approve_with_edits, own_edits
from rolemux.commands.terminal.options import (
    confirmation,
    confirmed_option,
    decided_via,
    detach_option,
    on_a_terminal,
    sign_option,
    task_argument,
)
from rolemux.commands.terminal.output import reports
from rolemux.commands.terminal.printing import page_diff, say, say_lines
from rolemux.commands.terminal.working import going_on, working
from rolemux.engine.gate_report import gate_report, gate_warnings
from rolemux.engine.standing import standing
from rolemux.errors import RoleMuxError
from rolemux.highlighting import report_lines
from rolemux.outcome import Advisory, Outcome
from rolemux.proof.signatures import is_signed_unasked
from rolemux.tasks.approval import approved_task
from rolemux.tasks.family import focus
from rolemux.tasks.standing import Standing
from rolemux.tasks.steps import refusal
from rolemux.text import listed
from rolemux.tree.view import gate_is_stale, view
from rolemux.workspace.workspace import Workspace


class ToApprove(NamedTuple):
    """What a person is asked to approve."""

    gate_id: str
    report: str
    is_plan: bool
    is_open: bool


def proposal(workspace: Workspace, task_id: str) -> ToApprove:
    """The open gate, or else the last one of a completed task."""
    task, family = workspace.gate_owner(task_id), workspace.family(task_id)
    if not task.open_gate and task != approved_task(family):
        raise refusal(focus(family, family.member(task_id)), "approve", "no gate is open")
    report = gate_report(workspace, family, task, list(gate_warnings(workspace, task)))
    return ToApprove(task.gates[-1].id, report, task.is_plan, bool(task.open_gate))


@click.command("approve")
@task_argument()
@click.option("--gate", metavar="G", help="The gate that the person saw. Needed off a terminal.")
@click.option("--with-edits", is_flag=True, help="Accept your own edits too. The checks run, and no model.")
@sign_option
@confirmed_option
@detach_option
@reports()
def approve_command(
    task_id: str, gate: str | None, with_edits: bool, sign: bool, human_confirmed: bool, detach: bool
) -> Outcome[Standing]:
    """Show the open gate, and approve it.

    After a plan's gate the work goes on. On a completed task, --sign adds your signature.
    """
    if with_edits:
        return _with_edits(task_id, gate, sign, human_confirmed)
    if gate and (human_confirmed or not on_a_terminal()):
        with working() as workspace:
            return approval.respond(
                workspace,
                task_id,
                gate,
                "approve",
                None,
                confirmation(human_confirmed),
                until="stop",
                sign=sign,
                detach=detach,
            )
    here = Workspace.here()
    if (
        on_a_terminal()
        and gate_is_stale(here, task := here.gate_owner(task_id))
        and not view(here, task).missing
    ):
        ways = "Add --with-edits to accept that yourself, or run `rolemux resume` to have it reviewed."
        raise RoleMuxError("LOCAL_EDITS", f"The files have changed since the review. {ways}")
    shown = proposal(here, task_id)
    if not (shown.is_open or gate or sign or is_signed_unasked(here, in_person=on_a_terminal())):
        return standing(here, task_id).advising(Advisory("UNCHANGED", f"{task_id} is approved already."))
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
    is_passed_on = human_confirmed and not shown.is_open
    confirmation(is_passed_on)(f"This approves gate {gate_id} of {task_id}.")

    def confirmed(workspace: Workspace) -> Outcome[Standing]:
        return approval.respond(
            workspace,
            task_id,
            gate_id,
            "approve",
            None,
            lambda _: None,
            via=decided_via(is_passed_on),
            until="stop",
            sign=sign,
            detach=detach,
        )

    if shown.is_plan:
        return going_on(confirmed, detach=detach)
    with working() as workspace:
        return confirmed(workspace)


def _with_edits(task_id: str, gate: str | None, sign: bool, human_confirmed: bool) -> Outcome[Standing]:
    here = Workspace.here()
    edits = own_edits(here, task_id)
    gate_id = edits.task.gates[-1].id
    if not gate and not on_a_terminal():
        advice = f"Once they have, repeat the command with --gate {gate_id} --human-confirmed."
        raise RoleMuxError("CONFIRMATION_REQUIRED", f"A person must decide this. {advice}")
    if on_a_terminal() and not (gate and human_confirmed):
        if edits.task.open_gate:
            say_lines(report_lines(proposal(here, task_id).report))
        if edits.diff:
            say("\n## Your edits since the review", bold=True)
            page_diff(edits.diff)
        say()
    unreviewed = ""
    if edits.paths:
        unreviewed = f" with your edits to {listed(edits.paths, 50)}, which no reviewer has seen"
    is_passed_on = human_confirmed and bool(gate)
    confirmation(is_passed_on)(f"This approves {task_id}{unreviewed}.")
    with working() as workspace:
        return approve_with_edits(
            workspace, task_id, gate or gate_id, edits, via=decided_via(is_passed_on), sign=sign
        )
