"""Recognises a host's sandbox by trying to write. Codex sets its variables whether or not one is in force."""

import errno
import os
import stat
import tempfile
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from rolemux.config.disk import home_folder
from rolemux.errors import EXIT_FAILED, RoleMuxError
from rolemux.gitstore.repository import Repository
from rolemux.outcome import Outcome, Problem

ALLOW_CODEX = "rolemux install --global --hosts codex --allow-codex"
REMEDY = (
    'Run RoleMux outside the sandbox. For Claude Code, set `sandbox.excludedCommands: ["rolemux *"]` in its '
    f"settings. For Codex, run `{ALLOW_CODEX}` once in your own terminal. Restart the host; it must then "
    "call rolemux alone, with no pipe, heredoc, variable or `cd &&`."
)
# What a host sets for a sandboxed command: the variable and the usual name of the host's own folder.
_HOST_FOLDERS = {
    "SANDBOX_RUNTIME": ("CLAUDE_CONFIG_DIR", ".claude"),
    "CODEX_SANDBOX_NETWORK_DISABLED": ("CODEX_HOME", ".codex"),
}
_WRITE_FAILURES = ("IO_ERROR", "GIT_FAILED", "INTERNAL")
_PROVIDER_FAILURES = ("PROVIDER_UNAVAILABLE", "AUTH_REQUIRED")


def forbidden_folders() -> list[Path]:
    """Of the git folder and RoleMux's home, those that refuse a write which their permissions allow."""
    folders = [home_folder() if os.path.isdir(home_folder()) else Path.home()]
    with suppress(RoleMuxError, OSError):
        folders.insert(0, Repository(Path.cwd()).common_dir)
    return [folder for folder in folders if _is_forbidden(folder)] or _forbidden_host_folders()


def refuse_to_detach_in_a_sandbox() -> None:
    if _forbidden_host_folders():
        problem = "This command runs in a host's sandbox, where detached work would die or reach no model."
        raise RoleMuxError("SANDBOXED", f"{problem} Nothing was started. {REMEDY}", exit_code=EXIT_FAILED)


def described(folders: list[Path]) -> str:
    return f"A sandbox, or a read-only mount, forbids writing to {' and '.join(map(str, folders))}."


def explaining_sandbox(outcome: Outcome[object]) -> Outcome[object]:
    """`outcome`, and if a sandbox may be what made it fail, that and the way out."""
    error = outcome.error
    if error is None or error.code not in _WRITE_FAILURES + _PROVIDER_FAILURES:
        return outcome
    if not (folders := forbidden_folders()):
        return outcome
    explanation = f"{described(folders)} {REMEDY}"
    if error.code in _WRITE_FAILURES:
        return replace(outcome, error=Problem("SANDBOXED", f"{explanation} What failed: {error.message}"))
    return replace(
        outcome, error=replace(error, message=f"{error.message} Another possible cause: {explanation}")
    )


def _forbidden_host_folders() -> list[Path]:
    """A sandbox around one command closes the host's own folder. One around the whole host cannot."""
    hosts = [place for sign, place in _HOST_FOLDERS.items() if os.environ.get(sign)]
    folders = [Path(os.environ.get(variable) or Path.home() / usual) for variable, usual in hosts]
    return [folder for folder in folders if _is_forbidden(folder)]


def _is_forbidden(folder: Path) -> bool:
    try:
        status = folder.stat()
        if status.st_uid != os.geteuid() or not status.st_mode & stat.S_IWUSR:
            return False
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        return error.errno in (errno.EROFS, errno.EACCES, errno.EPERM)
    return False
