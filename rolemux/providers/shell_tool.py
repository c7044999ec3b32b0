"""RoleMux's own shell tool, for a model that has none which RoleMux could confine.

Run as a module, it is an MCP server with that one tool. It starts with every such turn, so it does without
the MCP library, which takes seconds to import.
"""

import json
import sys
import threading
from pathlib import Path
from typing import Any

from rolemux.process.shell import run_shell
from rolemux.providers.permissions import Permissions

Json = dict[str, Any]
DESCRIPTION = "Run a bash command in the repository's root, with no input. Long output is cut in the middle."
_INPUT = {"type": "object", "properties": {"command": {"type": "string"}}, "required": ["command"]}
_METHOD_NOT_FOUND = {"code": -32601, "message": "Method not found"}


def run_command(permissions: Permissions, command: str, seconds: float, stop: threading.Event) -> str:
    """Runs `command`, and returns what to tell the model. With 0 `seconds`, only the other limits hold."""
    if refusal := permissions.refusal_to_run(command):
        permissions.note_refusal(command, refusal)
        return f"Refused. {refusal}"
    line, lock = permissions.line_for(command), Path(permissions.scratch, "shell")
    done = run_shell(line, cwd=Path(permissions.root), timeout=max(seconds, 0), stop=stop, scratch=lock)
    ending = f"Stopped after {seconds} seconds" if done.timed_out else f"Exit code {done.exit_code}"
    return f"{ending}\n{done.output}"


def serve(permissions: Permissions) -> None:
    for request in map(json.loads, sys.stdin.buffer):
        if "id" in request and "method" in request:
            outcome = _answer(request["method"], request.get("params") or {}, permissions)
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **outcome}), flush=True)


def _answer(method: str, params: Json, permissions: Permissions) -> Json:
    match method:
        case "initialize":
            server = {"name": "rolemux", "version": "1"}
            greeting = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": server}
            return {"result": greeting}
        case "ping":
            return {"result": {}}
        case "tools/list":
            return {
                "result": {"tools": [{"name": "shell", "description": DESCRIPTION, "inputSchema": _INPUT}]}
            }
        case "tools/call":
            command = str((params.get("arguments") or {}).get("command"))
            text = run_command(permissions, command, 0, threading.Event())
            return {"result": {"content": [{"type": "text", "text": text}]}}
    return {"error": _METHOD_NOT_FOUND}


if __name__ == "__main__":
    serve(Permissions.of_hook())
