"""Copilot has no command for its login or its models. The server behind its SDK answers both."""

import json
import re
from collections.abc import Sequence
from pathlib import Path

from rolemux.process.child import Child, Stopped
from rolemux.providers.agent_process import Json, json_object

# The first start unpacks a few hundred megabytes.
_TIMEOUT_SECONDS = 120
_HEADER = re.compile(rb"Content-Length: (\d+)\r\n\r\n")


def ask(command: Sequence[str], env: dict[str, str], methods: Sequence[str]) -> list[Json]:
    """Each method's JSON-RPC response. Raises OSError when Copilot does not start or answer."""
    server = [*command, "--headless", "--stdio", "--no-auto-update"]
    responses: dict[int, Json] = {}
    unread = b""
    try:
        with Child(server, cwd=Path("/"), env=env, timeout=_TIMEOUT_SECONDS) as child:
            for number, method in enumerate(methods):
                request = json.dumps({"jsonrpc": "2.0", "id": number, "method": method, "params": {}})
                child.send(f"Content-Length: {len(request)}\r\n\r\n{request}")
            for chunk in child.chunks():
                unread += chunk
                while (header := _HEADER.search(unread)) and len(unread) >= (
                    end := header.end() + int(header[1])
                ):
                    message, unread = json_object(unread[header.end() : end]), unread[end:]
                    if "method" not in message and message.get("id") in range(len(methods)):
                        responses[message["id"]] = message
                if len(responses) == len(methods):
                    return [responses[number] for number in range(len(methods))]
            raise OSError(f"it exited with code {child.exit_code}. {child.stderr}")
    except Stopped:
        raise TimeoutError(f"it did not answer within {_TIMEOUT_SECONDS} seconds") from None
