"""Runs the user's own git program."""

import os
import signal
import subprocess
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack, closing
from pathlib import Path

from rolemux.credentials import without_url_passwords
from rolemux.errors import EXIT_FAILED, RoleMuxError
from rolemux.process.folders import require_folder
from rolemux.process.pipes import Pipes
from rolemux.process.signals import holding_ctrl_c

NO_HOOKS = "core.hooksPath=/dev/null"
"""The setting under which git runs no hook."""

# A hook sets these, and they would point a command at another index or tree than the checkout's own.
_REDIRECTING = {
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_PREFIX",
    "GIT_COMMON_DIR",
    "GIT_LITERAL_PATHSPECS",
    "GIT_GLOB_PATHSPECS",
    "GIT_NOGLOB_PATHSPECS",
    "GIT_ICASE_PATHSPECS",
}


def run_git(
    folder: Path,
    *arguments: str,
    stdin: bytes = b"",
    env: Mapping[str, str] | None = None,
    without_terminal: bool = False,
    sink: Callable[[bytes], object] | None = None,
) -> subprocess.CompletedProcess[bytes]:
    """Runs git, whatever its exit code.

    `sink` takes the output piece by piece, so that none of it is kept.
    """
    output: dict[str, bytearray] = defaultdict(bytearray)
    with ExitStack() as stack:
        with holding_ctrl_c():
            process = stack.enter_context(_start(folder, arguments, env or {}, without_terminal))
            pipes = stack.enter_context(closing(Pipes(process)))
            stack.callback(process.terminate)  # Ctrl+C does not reach a git that has no terminal.
        pipes.send(stdin, last=True)
        for source, data in pipes.read():
            if sink and source == "stdout":
                sink(data)
            else:
                output[source] += data
    # Ctrl+C reaches the whole process group. That is neither git's answer nor a fault to mend.
    if -process.returncode in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        message = "Interrupted. `rolemux list` shows where each task stands."
        raise RoleMuxError("INTERRUPTED", message, exit_code=EXIT_FAILED, retryable=True)
    stdout, stderr = bytes(output["stdout"]), bytes(output["stderr"])
    return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)


def _start(
    folder: Path, arguments: Iterable[str], env: Mapping[str, str], without_terminal: bool
) -> subprocess.Popen[bytes]:
    inherited = {name: value for name, value in os.environ.items() if name not in _REDIRECTING}
    try:
        # Without --no-optional-locks, even `git status` rewrites the user's index.
        return subprocess.Popen(
            ["git", "--no-optional-locks", *arguments],
            cwd=folder,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=inherited | dict(env),
            start_new_session=without_terminal,
        )
    except FileNotFoundError:
        require_folder(folder)
        raise RoleMuxError("GIT_MISSING", "git is not on PATH. Install git 2.39 or newer.") from None


def git(folder: Path, *arguments: str, stdin: bytes = b"", env: Mapping[str, str] | None = None) -> bytes:
    """The output of a command that has to succeed."""
    done = run_git(folder, *arguments, stdin=stdin, env=env)
    if done.returncode:
        said = without_url_passwords(done.stderr.decode(errors="replace").strip())
        message = (
            f"git failed: {said or f'exit code {done.returncode}'}\nMend that and run the command again."
        )
        raise RoleMuxError("GIT_FAILED", message, exit_code=EXIT_FAILED, retryable=True)
    return done.stdout


def nul_joined(items: Iterable[str]) -> bytes:
    return b"".join(os.fsencode(item) + b"\0" for item in items)


def nul_split(output: bytes) -> list[str]:
    return os.fsdecode(output).split("\0")[:-1]


def config_options(settings: Iterable[str]) -> list[str]:
    """The `-c` options that give one git command these settings, each of the form `name=value`."""
    options = []
    for setting in settings:
        options += ["-c", setting]
    return options
