"""RoleMux's own shell tool, for a model that has none which RoleMux could confine."""

import threading
from pathlib import Path

from rolemux.process.shell import run_shell
from rolemux.providers.permissions import Permissions
from rolemux.providers.refusals import note_refusal

DESCRIPTION = "Run a bash command in the repository's root, with no input. Long output is cut in the middle."
DEFAULT_SECONDS = 600


def run_command(permissions: Permissions, command: str, seconds: int, stop: threading.Event) -> str:
    """What to tell the model. `seconds` of 0 leaves the limit to the sandbox and the turn."""
    if refusal := permissions.refusal_to_run(command):
        note_refusal(permissions.scratch, command, refusal)
        return f"Refused. {refusal}"
    line, lock = permissions.line_for(command), Path(permissions.scratch, "shell")
    done = run_shell(line, cwd=Path(permissions.root), timeout=max(seconds, 0), stop=stop, scratch=lock)
    ending = f"Stopped after {seconds} seconds" if done.timed_out else f"Exit code {done.exit_code}"
    return f"{ending}\n{done.output}"
