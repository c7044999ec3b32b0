"""Antigravity's PreToolUse hook. A tool that it does not know is denied."""

import json
import os
import sys
from pathlib import Path
from typing import Any

from rolemux.providers.antigravity.workspace import CONSULTED, EDITING, READING
from rolemux.providers.permissions import Permissions
from rolemux.providers.refusals import note_refusal
from rolemux.sandbox.forbidden import matches


def decide(permissions: Permissions, tool: str, arguments: dict[str, Any]) -> dict[str, Any]:
    refusal: str | None = "This role does not have that tool."
    if tool in EDITING:
        refusal = permissions.refusal_to_write(
            [arguments["TargetFile"]] if arguments.get("TargetFile") else []
        )
    elif tool == "run_command":
        command = arguments.get("CommandLine", "")
        refusal = permissions.refusal_to_run(command, arguments.get("Cwd", ""))
        if permissions.shell and not refusal:
            return {"decision": "auto_approve", "overwrite": {"CommandLine": permissions.line_for(command)}}
    elif tool == "grep_search" and not permissions.may_search:
        refusal = "Search with the shell."
    elif matches(permissions.forbidden.reads, os.path.realpath(arguments.get("AbsolutePath", "/"))):
        refusal = permissions.refusal_to_read([arguments["AbsolutePath"]])
    elif tool == "finish" or (tool in READING and permissions.has_tools):
        # "allow" leaves the decision to Antigravity, which keeps reading inside the workspace.
        return {"decision": "allow"}
    note_refusal(
        permissions.scratch, arguments.get("CommandLine") or arguments.get("TargetFile") or tool, refusal
    )
    return {"decision": "deny", "reason": refusal} if refusal else {"decision": "auto_approve"}


if __name__ == "__main__":
    Path(sys.argv[1]).with_name(CONSULTED).touch()
    call = json.load(sys.stdin)["toolCall"]
    try:
        decision = decide(Permissions.of_hook(), call["name"], call.get("args") or {})
    except (OSError, TypeError, ValueError) as error:
        # What Antigravity does after a hook that crashed is not documented.
        decision = {"decision": "deny", "reason": f"The call could not be checked: {error}"}
    print(json.dumps(decision))
