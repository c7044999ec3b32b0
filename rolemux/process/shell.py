"""Runs a program to its end: for a short question to it, or as a check."""

import re
import shutil
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path

from msgspec import Struct

from rolemux.credentials import redacted
from rolemux.process.child import Child, Stopped

SHELL_HEAD_BYTES = 8 * 1024
SHELL_TAIL_BYTES = 24 * 1024
_QUOTED = re.compile(r"""\\.|'[^']*'|"(?:\\.|[^"\\])*\"""", re.DOTALL)
_NEEDS_BASH = re.compile(
    r"(?:^|[;&|({\n!]|\b(?:if|then|else|do))\s*"
    r"(?:source|shopt|pushd|declare|\[\[|set -\w*o pipefail)(?![\w./=-])"
    r"|[<>]\(|<<<|&>|\|&|[<>] ?/dev/tcp/"
)
_EXIT_TIMED_OUT, _EXIT_NOT_STARTED, _EXIT_STOPPED = 124, 127, 143


class Captured(Struct, frozen=True):
    exit_code: int
    stdout: str
    stderr: str


def capture(
    command: Sequence[str], *, stdin: str = "", env: Mapping[str, str] | None = None, timeout: float = 60
) -> Captured:
    """Runs a short command in /. Raises OSError if it cannot start, and TimeoutError if it hangs."""
    try:
        with Child(command, cwd=Path("/"), env=env, timeout=timeout) as child:
            child.send(stdin, last=True)
            stdout = b"".join(child.chunks()).decode(errors="replace")
            return Captured(child.exit_code, stdout, child.stderr)
    except Stopped:
        raise TimeoutError(f"{command[0]} did not answer within {timeout:g} seconds") from None


class ShellResult(Struct, frozen=True):
    exit_code: int
    """Never 0 for a command that was stopped or timed out."""
    output: str
    """Stdout and stderr as they came, without credentials. The middle of a long output is left out."""
    timed_out: bool


def shell_for(command: str) -> str:
    """The shell to run `command` in: bash only for what `sh` cannot do, since they differ on plain text."""
    if _NEEDS_BASH.search(_QUOTED.sub("_", command)):
        return shutil.which("bash") or "/bin/sh"
    return "/bin/sh"


def run_shell(
    command: str,
    *,
    cwd: Path,
    timeout: float,
    stop: threading.Event,
    scratch: Path,
    env: Mapping[str, str] | None = None,
) -> ShellResult:
    """Runs `command` in a shell, with nothing on stdin. A `timeout` of 0 is none."""
    kept, cut, timed_out = bytearray(), 0, False
    shell = [shell_for(command), "-c", command]
    try:
        with Child(
            shell, cwd=cwd, env=env, scratch=scratch, stop=stop, timeout=timeout, merge_stderr=True
        ) as child:
            child.send("", last=True)
            for chunk in child.chunks():
                kept += chunk
                excess = max(len(kept) - SHELL_HEAD_BYTES - SHELL_TAIL_BYTES, 0)
                del kept[SHELL_HEAD_BYTES : SHELL_HEAD_BYTES + excess]
                cut += excess
            exit_code = child.exit_code
    except Stopped:
        timed_out = not stop.is_set()
        exit_code = _EXIT_TIMED_OUT if timed_out else _EXIT_STOPPED
    except (OSError, ValueError) as error:
        return ShellResult(_EXIT_NOT_STARTED, f"The command could not be started: {error}\n", False)
    if cut:
        kept[SHELL_HEAD_BYTES:SHELL_HEAD_BYTES] = f"\n[... {cut:,} bytes of output cut here ...]\n".encode()
    return ShellResult(exit_code, redacted(kept.decode(errors="replace")), timed_out)
