"""Antigravity's PreToolUse hook. A tool that it does not know is denied."""

import json
import sys
from pathlib import Path
from typing import Any

from rolemux.errors import RoleMuxError
from rolemux.providers.antigravity.stream import CONSULTED, EDITING
from rolemux.providers.permissions import Permissions

_HARMLESS = ("manage_task", "command_status")


def decide(permissions: Permissions, tool: str, arguments: dict[str, Any]) -> dict[str, Any]:
    command, target = arguments.get("CommandLine", ""), arguments.get("TargetFile", "")
    # "allow" leaves the last word to Antigravity.
    approval: dict[str, Any] = {"decision": "allow"}
    refusal: str | None = "This role does not have that tool."
    if tool in EDITING:
        refusal = permissions.prepare_write([target] if target else [])
        approval = {"decision": "auto_approve"}
    elif tool == "run_command":
        if not (refusal := permissions.refusal_to_run(command)):
            approval = {
                "decision": "auto_approve",
                "overwrite": {"CommandLine": permissions.line_for(command)},
            }
    elif tool == "view_file":
        refusal = permissions.refusal_to_read([arguments.get("AbsolutePath", "")])
    elif tool == "list_dir":
        refusal = permissions.refusal_to_list(arguments.get("DirectoryPath", ""))
    elif tool == "find_by_name":
        refusal = permissions.refusal_to_list(
            arguments.get("SearchDirectory", ""), arguments.get("Pattern", "")
        )
    elif tool == "grep_search":
        refusal = permissions.refusal_to_search(arguments.get("SearchPath", ""))
    elif tool == "finish" or (tool in _HARMLESS and permissions.has_tools):
        refusal = None
    permissions.note_refusal(command or target or tool, refusal)
    return {"decision": "deny", "reason": refusal} if refusal else approval


if __name__ == "__main__":
    Path(sys.argv[1]).with_name(CONSULTED).touch()
    call = json.load(sys.stdin)["toolCall"]
    try:
        decision = decide(Permissions.of_hook(), call["name"], call.get("args") or {})
    except (OSError, RoleMuxError, TypeError, ValueError) as error:
        # What Antigravity does after a hook that crashed is not documented.
        decision = {"decision": "deny", "reason": f"The call could not be checked: {error}"}
    print(json.dumps(decision))
