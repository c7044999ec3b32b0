"""The MCP server. Whatever happens in a call, the host gets the command line's JSON."""

from typing import Any

from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError, UnexpectedToolError
from mcp.server.request_state import RequestStateSecurity
from mcp_types import CallToolResult, InputRequiredResult, ToolAnnotations
from pydantic import ValidationError

from rolemux import __version__
from rolemux.errors import RoleMuxError
from rolemux.hosts import mcp_gate, mcp_tools
from rolemux.hosts.mcp_tools import tool_result
from rolemux.outcome import failure_of
from rolemux.process.worker import refuse_in_worker
from rolemux.text import nearest

INSTRUCTIONS = """\
RoleMux has other models plan, implement and review a change in this git checkout. Start with `run`, and \
leave the files to them. Each result's `next_action` says what follows:
- wait: call `wait`, as often as it takes. The work goes on between calls. With `elsewhere`, stop instead.
- approval_respond: a person must decide. Give them the report from `show` and any `evidence`, then \
call `decide`. Never decide for them.
- plan_answer, implement_answer: put `question` to the person, then pass on their words with `tell`.
- retry: call `retry`; with fresh_session if `next_command` says so.
- inspect, budget_extend, stop: tell the person what the result says, with its `hint`.
- any other: call `resume`.
Pass on the person's questions about a task with `ask`, and all else, also while it works, with `tell`. \
`commit` and `pr` only when they ask."""
_TIME_TO_READ_A_REPORT = 24 * 3600


class WorkflowServer(MCPServer[None]):
    def __init__(self, wait_seconds: float) -> None:
        super().__init__(
            "rolemux",
            instructions=INSTRUCTIONS,
            version=__version__,
            log_level="WARNING",
            request_state_security=RequestStateSecurity.ephemeral(ttl=_TIME_TO_READ_A_REPORT),
        )
        work = mcp_tools.ModelWork(wait_seconds)
        with_models = (work.run, work.resume, work.tell, work.review, work.retry, mcp_gate.decide)
        for tool in (
            *with_models,
            mcp_tools.ask,
            mcp_tools.edit_plan,
            mcp_tools.cancel,
            mcp_tools.commit,
            mcp_tools.pr,
        ):
            self.add_tool(tool)
        for look in (work.wait, mcp_tools.show):
            self.add_tool(look, annotations=ToolAnnotations(read_only_hint=True))

    async def call_tool(
        self, name: str, arguments: dict[str, Any], context: Context[None, Any] | None = None
    ) -> CallToolResult | InputRequiredResult:
        try:
            await self._admit(name, arguments)
            return await super().call_tool(name, arguments, context)
        except (RoleMuxError, ToolError) as error:
            return tool_result(name, failure_of(_cause(error)))

    async def _admit(self, name: str, arguments: dict[str, Any]) -> None:
        for tool in (tool for tool in await self.list_tools() if tool.name == name):
            if not (tool.annotations and tool.annotations.read_only_hint):
                refuse_in_worker()
            # The SDK drops unknown arguments in silence, so a misspelt `checks` would give a task with none.
            known = tool.input_schema["properties"]
            for word in arguments.keys() - known.keys():
                raise RoleMuxError("USAGE", f"{name} has no argument {word!r}.{nearest(word, known)}")


def _cause(error: Exception) -> Exception:
    cause = error.__cause__
    if isinstance(error, UnexpectedToolError) and isinstance(cause, Exception):
        return cause
    if isinstance(cause, ValidationError):
        faults = (f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in cause.errors())
        return RoleMuxError("USAGE", f"{'; '.join(faults)}. Correct the arguments and call again.")
    return error if isinstance(error, RoleMuxError) else RoleMuxError("USAGE", str(error))
