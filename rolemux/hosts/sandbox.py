"""Recognises a host's sandbox by trying to write. Codex sets its variables whether or not one is in force."""

import errno
import os
import stat
import tempfile
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from rolemux.config.disk import home_folder
from rolemux.errors import RoleMuxError
from rolemux.gitstore.repository import Repository
from rolemux.hosts.skill import ALLOW_CODEX
from rolemux.outcome import Outcome, Problem

REMEDY = (
    f"Run RoleMux outside the sandbox. For Codex, run `{ALLOW_CODEX}` once in your own terminal and restart "
    "Codex; it must then call rolemux alone, with no pipe, heredoc, variable or `cd &&`."
)
_WRITE_FAILURES = ("IO_ERROR", "GIT_FAILED", "INTERNAL")
_PROVIDER_FAILURES = ("PROVIDER_UNAVAILABLE", "AUTH_REQUIRED")


def forbidden_folders() -> list[Path]:
    """Of the git folder and RoleMux's home, those that refuse a write which their permissions allow."""
    folders = [home_folder() if os.path.isdir(home_folder()) else Path.home()]
    with suppress(RoleMuxError, OSError):
        folders.insert(0, Repository(Path.cwd()).common_dir)
    return [folder for folder in folders if _is_forbidden(folder)]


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


def _is_forbidden(folder: Path) -> bool:
    try:
        status = folder.stat()
        if status.st_uid != os.geteuid() or not status.st_mode & stat.S_IWUSR:
            return False
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        return error.errno in (errno.EROFS, errno.EACCES, errno.EPERM)
    return False
