"""A gate over MCP. Where the client can put a form before the person, only that form decides."""

from typing import Annotated

from mcp.server.elicitation import AcceptedElicitation, ElicitationResult
from mcp.server.mcpserver import Elicit, Resolve
from mcp_types import CallToolResult
from pydantic import BaseModel, Field

from rolemux.commands import approval
from rolemux.credentials import redacted
from rolemux.errors import RoleMuxError
from rolemux.hosts.mcp_tools import Call, tool_result
from rolemux.outcome import Refused
from rolemux.tasks.task import DecidedVia, Decision
from rolemux.workspace.workspace import Workspace


class Choice(BaseModel):
    decision: Decision = Field(title="Decision")
    feedback: str = Field("", title="Feedback", description="What should change; needed to request changes.")


def _has_forms(ctx: Call) -> bool:
    offered = ctx.client_capabilities.elicitation if ctx.client_capabilities else None
    # An empty capability dates from before there was a second mode, and means forms.
    return offered is not None and (offered.form is not None or offered.url is None)


def _form(ctx: Call, id: str, gate: str) -> Elicit[Choice] | None:
    if not _has_forms(ctx):
        return None
    shown = approval.show(Workspace.here(), id)
    if shown.result.approval_id != gate:
        message = f"{gate[:80]!r} is not an open gate of {id}. The result says where the task stands."
        raise Refused(shown.failing(RoleMuxError("STALE_GATE", message)))
    return Elicit(redacted(shown.result.report), Choice)


def decide(
    id: str,
    gate: str,
    form: Annotated[ElicitationResult[Choice], Resolve(_form)],
    decision: Decision | None = None,
    feedback: str | None = None,
    human_confirmed: bool = False,
) -> CallToolResult:
    """Have a person decide the gate whose `approval_id` is `gate`. If this client has elicitation, they
    answer a form and the other arguments are ignored. Otherwise ask them yourself, and pass their own
    `decision` and `feedback` with `human_confirmed`. Never decide for them.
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
    # It does not wait for a fix: the person's reading may have used up the host's patience.
    decided = approval.respond(
        Workspace.here(), id, gate, decision, feedback, lambda _: None, via=via, detach=True
    )
    return tool_result("decide", decided)
