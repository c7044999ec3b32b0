"""Copilot's preToolUse hook. No flag approves a write or a command, so a guard that fails approves none."""

import json
import re
import sys
from pathlib import Path
from typing import Any

from rolemux.providers.permissions import Permissions

_PATCHED_PATH = re.compile(r"^\s*\*\*\* *(?:(?:Add|Update|Delete) File|Move to):(.*)$", re.MULTILINE)


def decide(permissions: Permissions, tool: str, arguments: Any) -> dict[str, str]:
    if tool == "apply_patch":
        patch = arguments if isinstance(arguments, str) else "\n".join(map(str, arguments.values()))
        refusal = permissions.refusal_to_write([path.strip() for path in _PATCHED_PATH.findall(patch)])
    elif tool in ("create", "edit"):
        refusal = permissions.refusal_to_write([arguments["path"]])
    elif tool == "bash":
        refusal = permissions.refusal_to_run(arguments["command"])
    else:
        return {}
    if refusal:
        return {"permissionDecision": "deny", "permissionDecisionReason": refusal}
    if tool == "create":
        # The tool makes no folders.
        Path(permissions.root, arguments["path"]).resolve().parent.mkdir(parents=True, exist_ok=True)
    return {"permissionDecision": "allow"}


if __name__ == "__main__":
    call = json.load(sys.stdin)
    print(json.dumps(decide(Permissions.of_hook(), call["toolName"], call["toolArgs"])))
