"""A minimal MCP server with one tool, which runs a turn's own commands outside the agent's sandbox.

It starts with every such turn, so it does without the MCP library, which takes seconds to import.
"""

import json
import sys
from pathlib import Path
from typing import Any

Json = dict[str, Any]
_METHOD_NOT_FOUND = -32601


def serve(job: Json) -> None:
    for request in map(json.loads, sys.stdin.buffer):
        if "id" in request and "method" in request:
            result = _answer(request["method"], request.get("params") or {}, job)
            unknown = {"error": {"code": _METHOD_NOT_FOUND, "message": "Method not found"}}
            outcome = unknown if result is None else {"result": result}
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **outcome}), flush=True)


def _answer(method: str, params: Json, job: Json) -> Json | None:
    match method:
        case "initialize":
            server = {"name": "rolemux", "version": "1"}
            return {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": server}
        case "ping":
            return {}
        case "tools/list":
            command = {"type": "string", "enum": job["commands"]}
            tool = {
                "name": "run_check",
                "description": "Runs one of the task's commands in the repository's root, with no sandbox.",
                "inputSchema": {
                    "type": "object",
                    "properties": {"command": command},
                    "required": ["command"],
                },
            }
            return {"tools": [tool]}
        case "tools/call":
            text = _run((params.get("arguments") or {}).get("command"), job)
            return {"content": [{"type": "text", "text": text}]}
    return None


def _run(command: str | None, job: Json) -> str:
    import threading

    from rolemux.process.shell import run_shell

    if command is None or command not in job["commands"]:
        return f"Refused. The task's commands are: {json.dumps(job['commands'])}"
    root, scratch = Path(job["root"]), Path(job["scratch"])
    result = run_shell(command, cwd=root, timeout=0, stop=threading.Event(), scratch=scratch)
    return f"Exit code {result.exit_code}\n{result.output}"


if __name__ == "__main__":
    serve(json.loads(Path(sys.argv[1]).read_bytes()))
