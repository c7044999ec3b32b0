"""Stands in for the shell of OpenCode and Gemini CLI, since the protocol cannot rewrite a command.

OpenCode also asks no permission for a command that has no program, like `> a`.
"""

import os
import re
import shlex
import shutil
import sys
from pathlib import Path

from rolemux.providers.permissions import Permissions

# What Gemini CLI puts around a command, to learn of its background jobs.
_GEMINIS_WRAPPING = re.compile(
    r"shopt [^\n]*_bgpids_file=[^\n]*\n\(\n  trap [^\n]*\n(.*)\n\)\n__code=.*", re.DOTALL
)


def guarded_shell(permissions: Permissions) -> Path:
    """Writes a program named bash, alone in its folder, and returns its path."""
    scratch = Path(permissions.scratch)
    shell, real = scratch / "guarded/bash", shlex.quote(shutil.which("bash") or "/bin/sh")
    shell.parent.mkdir(exist_ok=True)
    guard = permissions.hook_command(__name__, scratch)
    shell.write_text(
        f"#!/bin/sh\nPATH={shlex.quote(os.environ.get('PATH', os.defpath))}\n"
        # An agent that is itself a bash script is started by way of this file too.
        f'case "$1" in -*) ;; *) exec {real} "$@" ;; esac\n'
        f'line=$({guard} "$@") && exec /bin/sh -c "$line"\n'
    )
    shell.chmod(0o700)
    return shell


if __name__ == "__main__":
    permissions, command = Permissions.of_hook(), sys.argv[-1]
    if wrapped := _GEMINIS_WRAPPING.fullmatch(command):
        command = wrapped[1]
    if refusal := permissions.refusal_to_run(command):
        permissions.note_refusal(command, refusal)
        sys.exit(refusal)
    sys.stdout.buffer.write(os.fsencode(permissions.line_for(command)))
