"""The MCP tools that deliver an approved change. Their docstrings are what a host's model reads."""

from mcp_types import CallToolResult

from rolemux.commands.commit import commit as commit_task
from rolemux.commands.pr import pr as open_pull_request
from rolemux.errors import RoleMuxError
from rolemux.hosts.mcp_tools import task_meant, tool_result
from rolemux.workspace.workspace import Workspace


def commit(id: str | None = None, message: str | None = None) -> CallToolResult:
    """Commit a change that the person has approved. Call it only when they ask for the commit."""
    workspace = Workspace.here()
    return tool_result("commit", commit_task(workspace, task_meant(workspace, id, own=True), message))


def pr(
    id: str | None = None, base: str | None = None, draft: bool = False, human_confirmed: bool = False
) -> CallToolResult:
    """Push an approved change and open its GitHub pull request, or update that after a follow-up. Call it
    only when the person asks. If more of their work would go along, the error names it, and they decide.
    """

    def confirm(what: str) -> None:
        if not human_confirmed:
            advice = "A person must decide this. Once they have, call again with `human_confirmed`."
            raise RoleMuxError("CONFIRMATION_REQUIRED", f"{what}\n{advice}")

    workspace = Workspace.here()
    task_id = task_meant(workspace, id, own=True)
    return tool_result("pr", open_pull_request(workspace, task_id, confirm, base=base, draft=draft))
