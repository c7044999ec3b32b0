"""Takes the place of Claude Code's bash in a confined turn.

Claude Code would run the user's start-up files, and load what they define before each command, only for the
sandbox to drop it all. This bash starts the line that RoleMux answered with, and nothing else.
"""

import os
import shlex
import shutil
from collections.abc import Mapping
from pathlib import Path

from rolemux.providers.agent_process import Json
from rolemux.sandbox.policy import Policy
from rolemux.sandbox.shell import LAUNCHER, SCRIPT_ENDING

_NOT_ASKED = "RoleMux was not asked about this command, so it did not run."


def guarded_bash(policy: Policy) -> str:
    """The path of a new program, which finds the line's script in whatever Claude Code puts around it."""
    program, commands = _vacated(policy), shlex.quote(str(policy.commands))
    users_shell = shlex.quote(os.environ.get("SHELL") or LAUNCHER)
    lines = (
        f"#!{LAUNCHER}",
        # A task's check keeps these variables, and may start the shell that they name.
        f"SHELL={users_shell}; unset CLAUDE_CODE_SHELL CLAUDE_CODE_TMPDIR",
        'whole="$*"',
        f'start="${{whole%{SCRIPT_ENDING}*}}"',
        f'[ "$start" = "$whole" ] || . {commands}/"${{start##*/}}"{SCRIPT_ENDING} </dev/null',
        f"echo '{_NOT_ASKED}' >&2; exit 126\n",
    )
    program.write_bytes(os.fsencode("\n".join(lines)))
    program.chmod(0o700)
    return str(program)


def wraps_commands(settings: Json, env: Mapping[str, str]) -> bool:
    """Whether a person has Claude Code put a program of theirs around each command."""
    match settings:
        case {"sandbox": {"enabled": True}} | {"env": {"CLAUDE_CODE_SHELL_PREFIX": _}}:
            return True
    return bool(env.get("CLAUDE_CODE_SHELL_PREFIX"))


def restore_bash(policy: Policy) -> None:
    _vacated(policy).symlink_to(shutil.which("bash") or LAUNCHER)


def _vacated(policy: Policy) -> Path:
    program = Path(policy.scratch, "claude-shell/bash")
    program.parent.mkdir(exist_ok=True)
    program.unlink(missing_ok=True)  # It may be a link to the real one, which must not be written.
    return program
