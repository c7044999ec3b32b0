"""`approve`: the short way to say yes at a gate, and to add a signature to an earlier yes."""

from typing import NamedTuple

from rolemux.commands import approval
from rolemux.commands.run import resume
from rolemux.gitstore.local_record import is_elsewhere
from rolemux.outcome import Confirm, Outcome
from rolemux.tasks.approval import approved_task
from rolemux.tasks.standing import Standing, focus
from rolemux.tasks.steps import refusal
from rolemux.workspace.gate_report import gate_report, gate_warnings
from rolemux.workspace.workspace import Workspace


class Proposal(NamedTuple):
    """What a person is asked to approve."""

    gate_id: str
    report: str
    is_plan: bool
    is_open: bool


def proposal(workspace: Workspace, task_id: str) -> Proposal:
    """The open gate, or else the last one of a completed task."""
    workspace = workspace.of(task_id)
    task, family = workspace.gate_owner(task_id), workspace.family(task_id)
    if not task.open_gate and task != approved_task(family):
        raise refusal(focus(family, family.member(task_id)), "approve", "no gate is open")
    report = gate_report(workspace, family, task, list(gate_warnings(workspace, task)))
    return Proposal(task.gates[-1].id, report, task.is_plan, bool(task.open_gate))


def approve(
    workspace: Workspace,
    task_id: str,
    gate_id: str,
    confirm: Confirm,
    *,
    sign: bool,
    note: str | None = None,
    detach: bool = False,
) -> Outcome[Standing]:
    """After a plan's gate the work goes on, if this is the checkout that it lives in."""
    outcome = approval.respond(workspace, task_id, gate_id, "approve", note, confirm, sign=sign)
    root = workspace.family(task_id).root
    if outcome.result.next_action != "advance" or is_elsewhere(workspace.repo, root):
        return outcome
    return resume(workspace, task_id, detach=detach).advising(*outcome.advisories)
