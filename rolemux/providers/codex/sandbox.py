"""For turns with no sandbox of RoleMux's: maps a scope onto Codex's own, which opens whole folders.

So the nearest folder around each entry is opened, and what lies in it outside the scope is closed again.
"""

import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from msgspec import Struct

from rolemux.providers.permissions import Permissions
from rolemux.providers.protocol import Turn
from rolemux.sandbox.forbidden import existing_matches
from rolemux.tasks.scope import Scope

# Each one is a mount, and a line of the model's prompt.
MOST_CLOSED_PATHS = 100
_PLACEHOLDERS = (".git", ".codex", ".agents", ".aws")


class Sandbox(Struct, frozen=True):
    config: dict[str, Any]
    writable: tuple[Path, ...] = ()
    closed: tuple[Path, ...] = ()


def sandbox_of(turn: Turn, permissions: Permissions) -> Sandbox:
    access: dict[str, Any] = {":root": "read"}
    config: dict[str, Any] = {"default_permissions": "rolemux", "permissions.rolemux.filesystem": access}
    if not permissions.has_tools:
        return Sandbox(config)
    scope = permissions.scope or Scope(())
    nearest = {_nearest_folder(turn.root, entry) for entry in scope.roots}
    opened = sorted(folder for folder in nearest if nearest.isdisjoint(folder.parents))
    closed = [path for folder in opened for path in _outside(scope, turn.root, folder)]
    closed = sorted(closed, key=lambda path: not path.is_dir())[:MOST_CLOSED_PATHS]
    # A temporary folder of its own, since the shared one may hold this repository or another.
    temporary = turn.scratch / "tmp"
    temporary.mkdir(exist_ok=True)
    denied = existing_matches(permissions.forbidden.reads, [turn.root], {turn.root / ".git"})
    paths = dict.fromkeys(closed, "read") | dict.fromkeys([*opened, temporary], "write")
    within = {}
    for path, right in (paths | dict.fromkeys(denied[:MOST_CLOSED_PATHS], "deny")).items():
        if path.is_relative_to(turn.root):
            # Relative, since Codex would take brackets in the root's own path for a glob.
            within[str(path.relative_to(turn.root))] = right
        elif not _reads_as_glob(str(path)):
            access[str(path)] = right
    access |= {":workspace_roots": within} if within else {}
    config["shell_environment_policy.set"] = {"TMPDIR": str(temporary), "TMPPREFIX": str(temporary / "zsh")}
    return Sandbox(config, tuple(opened), tuple(closed))


@contextmanager
def placeholders_removed(sandbox: Sandbox) -> Iterator[None]:
    """Codex mounts over empty folders of its own making, and leaves them when it is stopped."""
    paths = [folder / name for folder in sandbox.writable for name in _PLACEHOLDERS]
    # Nobody keeps an empty .git, so one that is there dates from a turn that was killed.
    unwanted = [path for path in paths if path.name == ".git" or not path.exists()]
    # A closed path that the user or another unit deletes meanwhile comes back as an empty file.
    real = [path for path in sandbox.closed if not _is_placeholder_file(path)]
    try:
        yield
    finally:
        for path in filter(_is_placeholder_file, real):
            with suppress(OSError):
                path.unlink()
        for path in unwanted:
            with suppress(OSError):
                path.rmdir()


def _is_placeholder_file(path: Path) -> bool:
    with suppress(OSError):
        found = path.lstat()
        return (found.st_mode, found.st_size) == (stat.S_IFREG | 0o444, 0)
    return False


def _nearest_folder(root: Path, entry: str) -> Path:
    folder = root
    for part in filter(None, entry.split("/")):
        if not _is_real_folder(folder / part) or _reads_as_glob(part):
            break
        folder /= part
    return folder


def _outside(scope: Scope, root: Path, folder: Path) -> Iterator[Path]:
    """What is in `folder` and can hold nothing of the scope."""
    roots = [Path(root, entry.casefold()) for entry in scope.roots]
    for path in sorted(folder.iterdir()):
        relative = str(path.relative_to(root))
        folded = root / relative.casefold()
        if path.is_symlink() or path.name in _PLACEHOLDERS or _reads_as_glob(relative):
            continue
        if not path.is_dir():
            if not scope.covers(relative):
                yield path
        elif any(map(folded.is_relative_to, roots)):
            continue
        elif any(each.is_relative_to(folded) for each in roots):
            yield from _outside(scope, root, path)
        else:
            yield path


def _is_real_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def _reads_as_glob(name: str) -> bool:
    return any(character in name for character in "*?[]") or not name.isprintable()
