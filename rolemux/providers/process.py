"""The one way to run a program: for an agent's turn, for a short question to it, or as a check."""

import json
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec import Struct

from rolemux.credentials import redacted
from rolemux.providers.child import MAX_EVENT_BYTES, Child, EventTooLarge, Stopped
from rolemux.providers.environment import worker_env
from rolemux.providers.protocol import Events, Failed, Output, Turn

__all__ = [
    "MAX_EVENT_BYTES",
    "Captured",
    "Child",
    "Json",
    "ShellResult",
    "Stopped",
    "capture",
    "json_file",
    "json_lines",
    "json_object",
    "run_agent",
    "run_shell",
    "worker_env",
]

Json = dict[str, Any]
SHELL_HEAD_BYTES = 8 * 1024
SHELL_TAIL_BYTES = 24 * 1024
_EXIT_TIMED_OUT, _EXIT_NOT_STARTED, _EXIT_STOPPED = 124, 127, 143


def run_agent(
    command: Sequence[str],
    turn: Turn,
    converse: Callable[[Child], Events],
    *,
    env: Mapping[str, str] | None = None,
    cwd: Path | None = None,
) -> Events:
    """The events of `converse`, which sends to the child and reads it. When either ends, so does the other.

    `env` is the whole environment: start from `worker_env()`. A stopped turn just ends.
    """
    started = False
    try:
        with Child(command, cwd=cwd or turn.root, env=env, scratch=turn.scratch, stop=turn.stop) as child:
            started = True
            yield from converse(child)
    except Stopped:
        return
    except EventTooLarge:
        yield Failed(
            "TOO_LARGE",
            f"{command[0]} sent one event of more than {MAX_EVENT_BYTES // 2**20} MiB. "
            "Retry, and narrow the task if it happens again.",
        )
    except OSError as error:
        if started:
            raise
        yield Failed(
            "PROVIDER_UNAVAILABLE",
            f"{command[0]} could not be started: {error}. Install it, or set `command` under "
            f"[providers.{turn.profile.provider}]; `rolemux doctor` checks it.",
        )


def json_lines(child: Child) -> Iterator[tuple[Output, Json]]:
    """For each line, the `Output` event to pass on and its JSON object: {} for a banner or a warning."""
    return ((Output(len(line)), json_object(line)) for line in child.lines())


def json_object(text: bytes | str) -> Json:
    """{} for anything but a JSON object."""
    try:
        # Not msgspec, which refuses the half surrogate pair that JavaScript leaves when it cuts text.
        value = json.loads(text if isinstance(text, str) else text.decode(errors="replace"))
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}


def json_file(path: Path) -> Json:
    """{} for a file that is missing or holds no JSON object."""
    with suppress(OSError):
        return json_object(path.read_text(encoding="utf-8-sig", errors="replace"))
    return {}


class Captured(Struct, frozen=True):
    exit_code: int
    stdout: str
    stderr: str


def capture(
    command: Sequence[str], *, stdin: str = "", env: Mapping[str, str] | None = None, timeout: float = 60
) -> Captured:
    """A short run outside any repository. Raises OSError if it cannot start, TimeoutError if it hangs."""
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


def run_shell(
    command: str, *, cwd: Path, timeout: float, stop: threading.Event, scratch: Path
) -> ShellResult:
    """Runs `command` in `sh`, with nothing on stdin. A `timeout` of 0 is none."""
    kept, cut, timed_out = bytearray(), 0, False
    shell = ["/bin/sh", "-c", command]
    try:
        with Child(shell, cwd=cwd, scratch=scratch, stop=stop, timeout=timeout, merge_stderr=True) as child:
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
