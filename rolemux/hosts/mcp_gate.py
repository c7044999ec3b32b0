"""A gate over MCP. Where the client can put a form before the person, only that form decides."""

from collections.abc import Sequence
from typing import Annotated

from mcp.server.elicitation import AcceptedElicitation, ElicitationResult
from mcp.server.mcpserver import Elicit, Resolve
from mcp_types import CallToolResult
from pydantic import BaseModel, Field

from rolemux.commands import approval
from rolemux.commands.chosen_files import required_files
from rolemux.commands.own_edits import Edits, approve_with_edits, droppable, own_edits
from rolemux.commands.terminal.edits_view import what_is_approved
from rolemux.credentials import redacted
from rolemux.errors import RoleMuxError
from rolemux.hosts.mcp_tools import Call, tool_result
from rolemux.outcome import Paths, Refused, agreed_already
from rolemux.tasks.ids import root_id
from rolemux.tasks.own_edits import for_own_edits
from rolemux.tasks.task import DecidedVia, Decision
from rolemux.text import listed
from rolemux.workspace.workspace import Workspace


class Choice(BaseModel):
    decision: Decision = Field(title="Decision")
    feedback: str = Field("", title="Feedback", description="What should change; needed to request changes.")


def _has_forms(ctx: Call) -> bool:
    offered = ctx.client_capabilities.elicitation if ctx.client_capabilities else None
    # An empty capability dates from before there was a second mode, and means forms.
    return offered is not None and (offered.form is not None or offered.url is None)


def _without(workspace: Workspace, task_id: str, drop: Sequence[str]) -> Edits:
    """The change without these files. Refuses if the person has edited any other since the gate opened."""
    task = workspace.gate_owner(task_id)
    for_own_edits(task)
    edits = own_edits(workspace, task_id, required_files(workspace, task, droppable(workspace, task), drop))
    if edits.unshown:
        message = f"{listed(edits.unshown)} changed after the review. Call `resume` to have that reviewed."
        raise RoleMuxError("LOCAL_EDITS", message, result=Paths(edits.unshown))
    return edits


def _form(ctx: Call, id: str, gate: str, drop: Sequence[str] = ()) -> Elicit[Choice] | None:
    if not _has_forms(ctx):
        return None
    shown = approval.show(Workspace.here(), id)
    if shown.result.approval_id != gate:
        message = f"{gate[:80]!r} is not an open gate of {id}. The result says where the task stands."
        raise Refused(shown.failing(RoleMuxError("STALE_GATE", message)))
    report = shown.result.report
    if drop:
        report = f"{what_is_approved(root_id(id), _without(Workspace.here(), id, drop))}\n\n{report}"
    return Elicit(redacted(report), Choice)


def decide(
    id: str,
    gate: str,
    form: Annotated[ElicitationResult[Choice], Resolve(_form)],
    decision: Decision | None = None,
    feedback: str | None = None,
    human_confirmed: bool = False,
    drop: Sequence[str] = (),
) -> CallToolResult:
    """Have a person decide the gate whose `approval_id` is `gate`. If this client has elicitation, they
    answer a form and `decision` is ignored. Otherwise ask them yourself, and pass their own `decision`
    and `feedback` with `human_confirmed`. Never decide for them. An approval leaves out the files in `drop`.
    """
    if not isinstance(form, AcceptedElicitation):
        message = (
            "The form was not answered, so the gate stays open. A headless host shows no form. The person "
            f"can decide in a terminal, with `rolemux approve {id}` or `rolemux tell {id} 'WHAT TO CHANGE'`."
        )
        raise RoleMuxError("CONFIRMATION_REQUIRED", message)
    via: DecidedVia = "program"
    if form.data is not None:
        via = "form"
        decision, feedback = form.data.decision, form.data.feedback
    elif decision is None or not human_confirmed:
        message = "A person must decide this. Once they have, pass their `decision` with `human_confirmed`."
        raise RoleMuxError("CONFIRMATION_REQUIRED", message)
    workspace = Workspace.here()
    if drop and decision == "approve":
        edits = _without(workspace, id, drop)
        return tool_result("decide", approve_with_edits(workspace, id, gate, edits, via=via))
    # It does not wait for a fix: the person's reading may have used up the host's patience.
    decided = approval.respond(workspace, id, gate, decision, feedback, agreed_already, via=via, detach=True)
    return tool_result("decide", decided)
