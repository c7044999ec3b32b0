"""Codex's PreToolUse hook, which sends each command into RoleMux's sandbox and judges each patch."""

import json
import os
import shutil
import sys
from pathlib import Path
from typing import Any

from rolemux.providers.mailbox import Mailbox
from rolemux.providers.permissions import Permissions, patched_paths


def decide(permissions: Permissions, call: dict[str, Any]) -> dict[str, Any]:
    tool, given, folder = call["tool_name"], call["tool_input"], call["cwd"]
    what = given.get("command") or given.get("path")
    if tool == "apply_patch":
        paths = [os.path.join(folder, path) for path in patched_paths(given["command"])]
        what = ", ".join(paths)
        refusal = permissions.prepare_write(paths)
    elif tool == "view_image":
        refusal = permissions.refusal_to_read([os.path.join(folder, given["path"])])
    elif not (refusal := permissions.refusal_to_run(given["command"])):
        if permissions.shell and (patcher := shutil.which("apply_patch")):
            permissions.shell.lend("apply_patch", patcher)  # Codex keeps its own beside its login.
        return {
            "permissionDecision": "allow",
            "updatedInput": {"command": permissions.line_for(given["command"])},
        }
    permissions.note_refusal(what, refusal)
    return {"permissionDecision": "deny", "permissionDecisionReason": refusal} if refusal else {}


if __name__ == "__main__":
    permissions = Permissions.of_hook()
    decision = decide(permissions, json.load(sys.stdin))
    # No other hook follows a call that is denied, or a command that keeps running.
    if messages := Mailbox(Path(permissions.scratch)).collect():
        decision["additionalContext"] = messages
    if decision:
        print(json.dumps({"hookSpecificOutput": {"hookEventName": "PreToolUse", **decision}}))
