"""Puts the skill and Codex's rule in place, or takes them back."""

import os
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from rolemux.commands.terminal.host_sandbox import ALLOW_CODEX
from rolemux.config.disk import project_root, replace_text, require_inside
from rolemux.errors import RoleMuxError
from rolemux.hosts.skill import HostFile, State, codex_rule, skill_files
from rolemux.outcome import Advisory, Outcome

_INSTALLING = {"missing": "installed", "current": "unchanged", "stale": "updated", "edited": "replaced"}


class HandledFile(Struct, frozen=True):
    path: str
    hosts: Sequence[str]
    kind: str
    action: str


class Installed(Struct, frozen=True):
    files: list[HandledFile]


def install(
    hosts: Collection[str], project: Path | None, *, force: bool, remove: bool, allow_codex: bool
) -> Outcome[Installed]:
    """For the checkout around `project`, or else for the user. A refusal comes before any change."""
    root = project_root(project) if project else None
    files = [file for file in skill_files(root) if set(file.hosts) & set(hosts)]
    if root:
        for file in files:
            require_inside(file.path, root)
    if allow_codex or (remove and not root and "codex" in hosts):
        files.append(codex_rule())
    for file in files:
        _require_room(file.path, for_writing=not remove)
    states = {file: file.state() for file in files}
    if not force and (edited := [str(file.path) for file in files if states[file] == "edited"]):
        raise RoleMuxError(
            "FILE_EDITED",
            f"Somebody edited or wrote {', '.join(edited)}, so nothing was changed. Keep a copy if you "
            f"want it, then add --force to {'remove' if remove else 'replace'} it.",
        )
    rows = [
        HandledFile(
            str(file.path),
            file.hosts,
            file.kind,
            _remove(file, state, root) if remove else _write(file, state),
        )
        for file, state in states.items()
    ]
    outcome = Outcome(Installed(rows))
    return outcome if remove or "codex" not in hosts else outcome.advising(*_about_the_sandbox(allow_codex))


def _require_room(path: Path, *, for_writing: bool) -> None:
    real = Path(os.path.realpath(path))
    above = next(folder for folder in real.parents if os.path.lexists(folder))
    if real.is_dir() or (for_writing and not above.is_dir()):
        what = f"{real} is a folder" if real.is_dir() else f"{above} is not a folder"
        raise RoleMuxError("BAD_CONFIG", f"{what}, so nothing was changed. Move it away and try again.")


def _write(file: HostFile, state: State) -> str:
    if state != "current":
        replace_text(file.path, file.text)
    return _INSTALLING[state]


def _remove(file: HostFile, state: State, root: Path | None) -> str:
    if state == "missing":
        return "absent"
    file.path.unlink(missing_ok=True)
    if file.kind == "skill":
        # Only while they are empty. In HOME the folders above the skill's own are the host's.
        with suppress(OSError):
            for folder in file.path.parents[: 3 if root else 1]:
                folder.rmdir()
    return "removed"


def _about_the_sandbox(allowed: bool) -> list[Advisory]:
    if allowed:
        reach = "Codex may now run `rolemux`, and any --check command that it passes, outside its sandbox."
        return [Advisory("CODEX_ALLOWED", reach)]
    if codex_rule().state() == "missing":
        return [Advisory("CODEX_SANDBOX", f"Codex's sandbox stops RoleMux. To lift it: `{ALLOW_CODEX}`.")]
    return []
