"""A minimal MCP server with one tool, which runs the commands that an agent's own shell must not.

That is any command, in RoleMux's sandbox. With no sandbox it is the task's own, outside the agent's.

It starts with every such turn, so it does without the MCP library, which takes seconds to import.
"""

import json
import sys
import threading
from typing import Any

from rolemux.providers import shell_tool
from rolemux.providers.permissions import Permissions
from rolemux.providers.refusals import note_refusal

Json = dict[str, Any]
_METHOD_NOT_FOUND = -32601


def serve(permissions: Permissions) -> None:
    for request in map(json.loads, sys.stdin.buffer):
        if "id" in request and "method" in request:
            result = _answer(request["method"], request.get("params") or {}, permissions)
            unknown = {"error": {"code": _METHOD_NOT_FOUND, "message": "Method not found"}}
            outcome = unknown if result is None else {"result": result}
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **outcome}), flush=True)


def _answer(method: str, params: Json, permissions: Permissions) -> Json | None:
    match method:
        case "initialize":
            server = {"name": "rolemux", "version": "1"}
            return {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": server}
        case "ping":
            return {}
        case "tools/list":
            return {"tools": [_tool(permissions)]}
        case "tools/call":
            text = _run(str((params.get("arguments") or {}).get("command")), permissions)
            return {"content": [{"type": "text", "text": text}]}
    return None


def _tool(permissions: Permissions) -> Json:
    command: Json = {"type": "string"}
    name, description = "shell", shell_tool.DESCRIPTION
    if permissions.shell is None:
        command["enum"] = permissions.commands
        name, description = (
            "run_check",
            "Runs one of the task's commands in the repository's root, with no sandbox.",
        )
    schema = {"type": "object", "properties": {"command": command}, "required": ["command"]}
    return {"name": name, "description": description, "inputSchema": schema}


def _run(command: str, permissions: Permissions) -> str:
    if permissions.shell is None and command not in permissions.commands:
        refusal = f"The task's commands are: {json.dumps(permissions.commands)}"
        note_refusal(permissions.scratch, command, refusal)
        return f"Refused. {refusal}"
    return shell_tool.run_command(permissions, command, 0, threading.Event())


if __name__ == "__main__":
    serve(Permissions.of_hook())
