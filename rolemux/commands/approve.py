"""`approve`: says yes at a gate, to all of a change or to a part, or signs an earlier yes."""

from collections.abc import Sequence

import click

from rolemux.commands import approval
from rolemux.commands.chosen_files import required_files
from rolemux.commands.own_edits import Edits, approve_with_edits, droppable, own_edits
from rolemux.commands.terminal.edits_view import (
    edits_as_seen,
    has_hand_edits,
    offer_to_bring_back,
    require_some_work,
    say_edits,
    what_is_approved,
)
from rolemux.commands.terminal.gate_view import say_gate
from rolemux.commands.terminal.options import (
    complete_path,
    confirmation,
    confirmed_option,
    decided_via,
    detach_option,
    on_a_terminal,
    sign_option,
    task_argument,
)
from rolemux.commands.terminal.output import reports, wants_json
from rolemux.commands.terminal.printing import say
from rolemux.commands.terminal.working import going_on, working
from rolemux.engine.standing import standing
from rolemux.errors import RoleMuxError
from rolemux.outcome import Advisory, Outcome, Paths, agreed_already
from rolemux.proof.signatures import is_signed_unasked
from rolemux.tasks.approval import approved_task
from rolemux.tasks.family import focus
from rolemux.tasks.ids import root_id
from rolemux.tasks.own_edits import for_own_edits, nothing_to_approve
from rolemux.tasks.standing import Standing
from rolemux.tasks.task import Task
from rolemux.text import listed
from rolemux.workspace.workspace import Workspace


class _WithSeveralDrops(click.Command):
    """Reads `--drop a b` as `--drop a --drop b`, since an option of click's takes a fixed number of words."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        spelt_out: list[str] = []
        for word in args:
            if spelt_out[-2:-1] == ["--drop"] and not word.startswith("-"):
                spelt_out.append("--drop")
            spelt_out.append(word)
        return super().parse_args(ctx, spelt_out)


@click.command("approve", cls=_WithSeveralDrops)
@task_argument()
@click.option("--gate", metavar="G", help="The gate that the person saw. Needed off a terminal.")
@click.option(
    "--drop",
    multiple=True,
    metavar="PATH...",
    shell_complete=complete_path,
    help="Approve without these files. The checks run, and no model.",
)
@click.option("--with-edits", is_flag=True, help="Accept your own edits too. On a terminal you are asked.")
@sign_option
@confirmed_option
@detach_option
@reports()
def approve_command(
    task_id: str,
    gate: str | None,
    drop: tuple[str, ...],
    with_edits: bool,
    sign: bool,
    human_confirmed: bool,
    detach: bool,
) -> Outcome[Standing]:
    """Show the open gate, and approve it.

    After a plan's gate the work goes on. On a completed task, --sign adds your signature.
    """
    here = Workspace.here()
    task = here.gate_owner(task_id)
    is_asked_here = on_a_terminal() and not (gate and human_confirmed)
    if is_asked_here:
        require_some_work(here, task)
    only_signs = sign and task.phase == "completed"
    is_edited = (is_asked_here or not gate) and not only_signs and has_hand_edits(here, task)
    if drop or with_edits or is_edited:
        paths = _files_to_drop(here, task, drop)
        if is_asked_here:
            edits = _asked_about(here, task, paths)
        else:
            edits = own_edits(here, task_id, paths)
            _require_a_decision(edits, gate, with_edits, human_confirmed)
        with working() as workspace:
            via = decided_via(not is_asked_here)
            return approve_with_edits(
                workspace, task_id, gate or task.gates[-1].id, edits, via=via, sign=sign
            )
    if gate and not is_asked_here:
        return _passed_on(task_id, gate, sign, human_confirmed, detach)
    return _as_reviewed(here, task_id, gate, sign, human_confirmed, detach)


def _files_to_drop(workspace: Workspace, task: Task, typed: Sequence[str]) -> list[str]:
    if not typed:
        return []
    for_own_edits(task)
    return required_files(workspace, task, droppable(workspace, task), typed)


def _asked_about(workspace: Workspace, task: Task, drop: Sequence[str]) -> Edits:
    """Shows the gate and the person's edits, and returns them only if the person agrees."""
    edits = edits_as_seen(workspace, task, drop)
    if task.open_gate:
        say_gate(workspace, task)
        say()
    say_edits(edits)
    name = root_id(task.id)
    say(what_is_approved(name, edits))
    if click.confirm("Go ahead?"):
        return edits
    if offer_to_bring_back(workspace, task):
        message = (
            f"The work is back, and nothing was approved. To decide again, run `rolemux approve {name}`."
        )
        raise RoleMuxError("CONFIRMATION_REQUIRED", message)
    way_on = f" To have your edits reviewed, run `rolemux resume {name}`." if edits.unshown else ""
    raise RoleMuxError("CONFIRMATION_REQUIRED", f"Not confirmed, so nothing was changed.{way_on}")


def _require_a_decision(edits: Edits, gate: str | None, with_edits: bool, human_confirmed: bool) -> None:
    """Off a terminal, the flags must name the gate that the person saw and all that they accepted."""
    name = root_id(edits.task.id)
    what = what_is_approved(name, edits)
    if not gate:
        flags = f"--gate {edits.task.gates[-1].id} --human-confirmed"
        if not with_edits and (edits.unshown or not edits.to_drop):
            flags = f"--with-edits {flags}"
        advice = f"A person must decide this. Once they have, repeat the command with {flags}."
        raise RoleMuxError("CONFIRMATION_REQUIRED", f"{what}\n{advice}")
    if edits.unshown and not with_edits:
        message = f"{listed(edits.unshown)} changed after the review. {_ways_with_edits(name)}"
        raise RoleMuxError("LOCAL_EDITS", message, result=Paths(edits.unshown))
    confirmation(human_confirmed)(what)


def _ways_with_edits(name: str) -> str:
    return f"Add --with-edits to accept that, or run `rolemux resume {name}` to have it reviewed."


def _passed_on(task_id: str, gate: str, sign: bool, human_confirmed: bool, detach: bool) -> Outcome[Standing]:
    with working() as workspace:
        outcome = approval.respond(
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
    if outcome.result.status == "review_needed":
        message = f"The files are not those of the gate. {_ways_with_edits(root_id(task_id))}"
        return outcome.advising(Advisory("NOT_APPROVED", message))
    return outcome


def _as_reviewed(
    here: Workspace, task_id: str, gate: str | None, sign: bool, human_confirmed: bool, detach: bool
) -> Outcome[Standing]:
    """Asks about the open gate, or else about the last one of a completed task."""
    task, family = here.gate_owner(task_id), here.family(task_id)
    if not task.open_gate and task != approved_task(family):
        raise nothing_to_approve(focus(family, family.member(task_id)), "no gate is open")
    if not (task.open_gate or gate or sign or is_signed_unasked(here, in_person=on_a_terminal())):
        return standing(here, task_id).advising(Advisory("UNCHANGED", f"{task_id} is approved already."))
    if on_a_terminal() or (task.open_gate and not wants_json()):
        say_gate(here, task)
        say()
    if task.open_gate and not on_a_terminal():
        raise RoleMuxError(
            "CONFIRMATION_REQUIRED",
            f"A person must decide this, and `rolemux approval show {task_id}` has the full report. Once "
            f"they have, repeat the command with --gate {task.gates[-1].id} --human-confirmed.",
        )
    gate_id = gate or task.gates[-1].id
    # Without --gate, the flag cannot say which of a task's gates the person saw.
    is_passed_on = human_confirmed and not task.open_gate
    confirmation(is_passed_on)(f"This approves gate {gate_id} of {task_id}.")

    def confirmed(workspace: Workspace) -> Outcome[Standing]:
        return approval.respond(
            workspace,
            task_id,
            gate_id,
            "approve",
            None,
            agreed_already,
            via=decided_via(is_passed_on),
            until="stop",
            sign=sign,
            detach=detach,
        )

    if task.is_plan:
        return going_on(confirmed, detach=detach)
    with working() as workspace:
        return confirmed(workspace)
