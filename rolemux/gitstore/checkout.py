"""Writes stored files into the working tree, through git's own filters and never through a symlink."""

import os
import shutil
import stat
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from rolemux.errors import RoleMuxError
from rolemux.gitstore.changes import Change, fetch_missing
from rolemux.gitstore.git import git
from rolemux.gitstore.patches import Versions
from rolemux.gitstore.repository import Repository
from rolemux.gitstore.trees import EXECUTABLE, SUBMODULE, Entry, TreeReader
from rolemux.gitstore.worktree import hashed_files, observe, private_index
from rolemux.process.folders import make_folder
from rolemux.process.locks import FileLock
from rolemux.tasks.scope import Scope
from rolemux.text import listed


class Files(NamedTuple):
    """Some paths as they are now."""

    head: str | None
    committed: Versions
    on_disk: Versions
    unwatched: list[str]
    """Missing or edited without git noticing: outside a sparse checkout, or marked as unchanged."""


def changing_files(repo: Repository) -> FileLock:
    """One `apply`, `undo` or `commit` at a time in a checkout."""
    return FileLock(repo.git_dir / "rolemux" / "checkout" / "delivery.lock")


def look_at(repo: Repository, scope: Scope, paths: Iterable[str]) -> Files:
    """Hashes every one of `paths`, since git's status can overlook an edit."""
    paths, reader = list(paths), TreeReader(repo)
    state = observe(repo, scope, also=paths)
    seen = {path: state.file(reader, path) for path in paths}
    submodules = {path: entry for path, entry in seen.items() if entry and entry.mode == SUBMODULE}
    on_disk = hashed_files(repo, seen) | submodules
    committed = {path: reader.file(state.tree, path) for path in paths}
    return Files(state.head, committed, on_disk, [path for path in paths if on_disk[path] != seen[path]])


def write_files(repo: Repository, steps: Change) -> None:
    """Takes each path from what it holds to what it should. Each file changes at once, or not at all."""
    if obstacles := list(dict.fromkeys(_obstacles(repo, steps))):
        message = f"Nothing was changed, because {listed(obstacles)}. Mend that and run the command again."
        raise RoleMuxError("IN_THE_WAY", message)
    new = {path: entry for path, (_, entry) in steps.items() if entry}
    gone = {path for path in steps if path not in new}
    folders = {folder for path in new for folder in _folders(path)}
    # The rest goes last, so that an interrupted rename leaves both files and not neither.
    in_the_way = {path for path in gone if path in folders or not new.keys().isdisjoint(_folders(path))}
    attributes = {path: entry for path, entry in new.items() if PurePosixPath(path).name == ".gitattributes"}
    fetch_missing(repo, list(new.values()))
    _remove(repo.root, in_the_way)
    # Attributes first: they say how the other files are written.
    _place(repo, attributes, steps)
    _place(repo, {path: entry for path, entry in new.items() if path not in attributes}, steps)
    _remove(repo.root, gone - in_the_way)


def _folders(path: str) -> list[str]:
    return [str(folder) for folder in PurePosixPath(path).parents[:-1]]


def _obstacles(repo: Repository, steps: Change) -> Iterator[str]:
    gone = {path for path, (_, entry) in steps.items() if entry is None}
    spellings = Counter(path.casefold() for path in steps)
    for path, sides in steps.items():
        file = repo.root / path
        if any(entry and entry.mode == SUBMODULE for entry in sides):
            yield f"{path} is a submodule, which only git can move"
        elif repo.ignores_case and spellings[path.casefold()] > 1:
            yield f"{path} differs only in case from another changed path, which this disk ignores"
        elif path not in gone and gone.isdisjoint(_folders(path)):
            for folder in _folders(path):
                at = repo.root / folder
                if folder in steps or at.is_symlink() or at.is_file() or (at / ".git").exists():
                    yield f"{folder} is not a plain folder"
            if file.is_dir() and not file.is_symlink():
                inside = (each for each in file.rglob("*") if each.is_symlink() or not each.is_dir())
                if any(str(each.relative_to(repo.root)) not in gone for each in inside):
                    yield f"{path} is a folder with other files in it"


def _remove(root: Path, paths: Iterable[str]) -> None:
    for path in paths:
        _plain(root, path).unlink(missing_ok=True)
        with suppress(OSError):
            for folder in _folders(path):
                if root / folder != Path.cwd():
                    (root / folder).rmdir()


def _place(repo: Repository, files: dict[str, Entry], steps: Change) -> None:
    if not files:
        return
    with private_index(repo, files) as env, tempfile.TemporaryDirectory(dir=repo.git_dir / "rolemux") as made:
        git(repo.root, "checkout-index", "--all", f"--prefix={made}/", env=env)
        for path, entry in files.items():
            draft, file = Path(made, path), _plain(repo.root, path)
            make_folder(file.parent)
            if not file.is_symlink() and file.is_dir():
                shutil.rmtree(file)
            if not file.is_symlink() and file.is_file() and not draft.is_symlink():
                _keep_permissions(file, draft, steps[path][0], entry)
            try:
                draft.replace(file)
            except OSError:
                # A linked worktree may lie on another disk than its git folder.
                file.unlink(missing_ok=True)
                shutil.copy(draft, file, follow_symlinks=False)


def _plain(root: Path, path: str) -> Path:
    """Checked again just before the write, for a link that this very change made under another spelling."""
    file = root / path
    if os.path.realpath(file.parent) != str(file.parent):
        raise RoleMuxError("IN_THE_WAY", f"{path} lies behind a symlink. Remove the link and try again.")
    return file


def _keep_permissions(file: Path, draft: Path, old: Entry | None, new: Entry) -> None:
    """git would leave a private file readable by all, and with core.fileMode off a script not executable."""
    kept = stat.S_IMODE(file.stat().st_mode) & 0o777
    if old is None or old.mode != new.mode:
        kept = kept | (kept & 0o444) >> 2 if new.mode == EXECUTABLE else kept & 0o666
    draft.chmod(kept)
