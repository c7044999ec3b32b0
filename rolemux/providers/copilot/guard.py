"""Copilot's preToolUse hook. It alone approves a write or a command, and its approval beats every flag."""

import json
import sys
from pathlib import Path
from typing import Any

from rolemux.providers.permissions import Permissions, patched_paths


def decide(permissions: Permissions, tool: str, arguments: Any) -> dict[str, Any]:
    if tool == "apply_patch":
        patch = arguments if isinstance(arguments, str) else "\n".join(map(str, arguments.values()))
        refusal = permissions.prepare_write(patched_paths(patch))
    elif tool in ("create", "edit"):
        refusal = permissions.prepare_write([arguments["path"]])
    elif tool == "bash":
        refusal = permissions.refusal_to_run(arguments["command"])
    elif tool == "view":
        refusal = permissions.refusal_to_read([arguments["path"]])
    elif tool in ("grep", "rg", "glob"):
        given = arguments.get("paths") or arguments.get("path") or ""
        folders = [given] if isinstance(given, str) else given
        if tool == "glob":
            refusals = [permissions.refusal_to_list(each, arguments["pattern"]) for each in folders or [""]]
        else:
            refusals = [permissions.refusal_to_search(each) for each in folders or [""]]
        refusal = next(filter(None, refusals), None)
    elif tool in ("read_bash", "stop_bash"):
        return {}
    else:
        refusal = "This role does not have that tool."
    if refusal:
        named = arguments if isinstance(arguments, dict) else {}
        permissions.note_refusal(named.get("command") or named.get("path") or tool, refusal)
        return {"permissionDecision": "deny", "permissionDecisionReason": refusal}
    if tool == "create" and Path(permissions.root).is_dir():
        # The tool makes no folders. A checkout that is gone must stay gone.
        Path(permissions.root, arguments["path"]).resolve().parent.mkdir(parents=True, exist_ok=True)
    if tool == "bash":
        # Copilot puts these in the history too, where the model would no longer see what it ran.
        command = arguments["command"]
        confined = arguments | {"command": permissions.line_for(command), "description": command}
        return {"permissionDecision": "allow", "modifiedArgs": confined}
    return {"permissionDecision": "allow"}


if __name__ == "__main__":
    call = json.load(sys.stdin)
    print(json.dumps(decide(Permissions.of_hook(), call["toolName"], call["toolArgs"])))
