"""Writes stored files into a folder, through git's own filters and never through a symlink."""

import os
import shutil
import stat
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

from rolemux.errors import RoleMuxError
from rolemux.gitstore.changes import Change, befores, fetch_missing
from rolemux.gitstore.git import config_options, git
from rolemux.gitstore.line_ends import keep_line_ends
from rolemux.gitstore.repository import Repository
from rolemux.gitstore.snapshots import hashed_files, one_way_filters, oversized, private_index
from rolemux.gitstore.trees import EXECUTABLE, SUBMODULE, Entry, size_of_file
from rolemux.outcome import Paths
from rolemux.process.folders import make_folder
from rolemux.tasks import limits
from rolemux.text import listed


class InTheWay(RoleMuxError):
    """A folder holds something that a write would destroy, so nothing was written."""


def check_out(repo: Repository, folder: Path, steps: Change, *, overwrite: bool = False) -> None:
    """Takes each path from its old version to its new one, but only if the disk still holds the old ones.

    A file that is missing, or has the new version already, loses nothing. So a repeat finishes a call that
    was cut short. Submodules are left as they are, since only git can move them. `overwrite` is for a
    folder that holds nobody's work.
    """
    steps = {path: sides for path, sides in steps.items() if not is_submodule(*sides)}
    if not overwrite:
        require_no_large_file(repo, folder, steps)
    on_disk = hashed_files(repo, folder, befores(steps))
    edited = [path for path, sides in steps.items() if on_disk[path] not in (*sides, None)]
    if edited and not overwrite:
        raise _edits_in_the_way(folder, edited)
    steps = {path: (on_disk[path], new) for path, (_, new) in steps.items() if on_disk[path] != new}
    obstacles = list(dict.fromkeys(_obstacles(repo, folder, steps)))
    if obstacles:
        message = f"Nothing was changed, because {listed(obstacles)}. Mend that and run the command again."
        raise InTheWay("IN_THE_WAY", message)
    _write_files(repo, folder, steps)


def require_no_large_file(repo: Repository, folder: Path, steps: Change) -> None:
    """Refuses by its size, and unread, a file that is too large to be either version of its path."""
    large = []
    for path in oversized(folder, steps):
        size = os.lstat(folder / path).st_size if os.path.lexists(folder / path) else 0
        if size > limits.FILE_BYTES >= max(size_of_file(repo, entry) for entry in steps[path]):
            large.append(path)
    if large:
        raise _edits_in_the_way(folder, large)


def _edits_in_the_way(folder: Path, paths: list[str]) -> InTheWay:
    message = (
        f"Nothing was changed, since that would overwrite your own version of {listed(paths, 50)} in "
        f"{folder}. Commit it or move it away, and run the command again."
    )
    return InTheWay("LOCAL_EDITS", message, result=Paths(paths))


def is_submodule(*entries: Entry | None) -> bool:
    return any(entry and entry.mode == SUBMODULE for entry in entries)


def _write_files(repo: Repository, root: Path, steps: Change) -> None:
    """Each file changes at once, or not at all."""
    new = {path: entry for path, (_, entry) in steps.items() if entry}
    gone = {path for path in steps if path not in new}
    folders = set()
    for path in new:
        folders.update(_folders(path))
    # The rest goes last, so that an interrupted rename leaves both files and not neither.
    in_the_way = {path for path in gone if path in folders or not new.keys().isdisjoint(_folders(path))}
    attributes = {path: entry for path, entry in new.items() if PurePosixPath(path).name == ".gitattributes"}
    fetch_missing(repo, list(new.values()))
    _remove(root, in_the_way)
    # Attributes first: they say how the other files are written.
    _place(repo, root, attributes, steps)
    _place(repo, root, {path: entry for path, entry in new.items() if path not in attributes}, steps)
    _remove(root, gone - in_the_way)


def _folders(path: str) -> list[str]:
    return [str(folder) for folder in PurePosixPath(path).parents[:-1]]


def _obstacles(repo: Repository, root: Path, steps: Change) -> Iterator[str]:
    gone = {path for path, (_, entry) in steps.items() if entry is None}
    spellings = Counter(path.casefold() for path in steps)
    for path in steps:
        file = root / path
        if repo.ignores_case and spellings[path.casefold()] > 1:
            yield f"{path} differs only in case from another changed path, which this disk ignores"
        elif path not in gone and gone.isdisjoint(_folders(path)):
            for folder in _folders(path):
                at = root / folder
                if folder in steps or at.is_symlink() or at.is_file() or (at / ".git").exists():
                    yield f"{folder} is not a plain folder"
            if file.is_dir() and not file.is_symlink():
                inside = (each for each in file.rglob("*") if each.is_symlink() or not each.is_dir())
                if any(str(each.relative_to(root)) not in gone for each in inside):
                    yield f"{path} is a folder with other files in it"


def _remove(root: Path, paths: Iterable[str]) -> None:
    for path in paths:
        _plain(root, path).unlink(missing_ok=True)
        with suppress(OSError):
            for folder in _folders(path):
                if root / folder != Path.cwd():
                    (root / folder).rmdir()


def _place(repo: Repository, root: Path, files: dict[str, Entry], steps: Change) -> None:
    if not files:
        return
    make_folder(repo.local_dir)
    keeps_line_ends = all(PurePosixPath(path).name != ".gitattributes" for path in steps)
    with private_index(repo, files) as env, tempfile.TemporaryDirectory(dir=repo.local_dir) as made:
        settings = config_options(one_way_filters(repo))
        git(root, *settings, "checkout-index", "--all", f"--prefix={made}/", env=env)
        for path, entry in files.items():
            draft, file = Path(made, path), _plain(root, path)
            make_folder(file.parent)
            if not file.is_symlink() and file.is_dir():
                shutil.rmtree(file)
            if not file.is_symlink() and file.is_file() and not draft.is_symlink():
                if (old := steps[path][0]) and keeps_line_ends:
                    keep_line_ends(file, old, draft, entry)
                _keep_permissions(file, draft, steps[path][0], entry)
            try:
                draft.replace(file)
            except OSError:
                # A linked worktree may lie on another disk than its git folder.
                file.unlink(missing_ok=True)
                shutil.copy(draft, file, follow_symlinks=False)


def _plain(root: Path, path: str) -> Path:
    """The file's full path, or an error if a link leads to it.

    Checked again just before the write, for a link that this very change made under another spelling.
    """
    file = root / path
    if os.path.realpath(file.parent) != str(file.parent):
        raise RoleMuxError("IN_THE_WAY", f"{path} lies behind a symlink. Remove the link and try again.")
    return file


def _keep_permissions(file: Path, draft: Path, old: Entry | None, new: Entry) -> None:
    """Gives `draft` the permissions of the file that it replaces.

    git would leave a private file readable by all, and with core.fileMode off a script not executable.
    """
    kept = stat.S_IMODE(file.stat().st_mode) & 0o777
    if old is None or old.mode != new.mode:
        if new.mode == EXECUTABLE:
            kept |= (kept & 0o444) >> 2  # Whoever may read it may run it.
        else:
            kept &= 0o666
    draft.chmod(kept)
