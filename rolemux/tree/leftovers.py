"""What a task's worktree holds that its commit would lack, and that a check could therefore lean on."""

import json
import os
import stat
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from rolemux.config.disk import replace_text
from rolemux.gitstore.changes import Change, afters, befores, diff
from rolemux.gitstore.listing import ignored_paths, with_other_line_ends
from rolemux.gitstore.snapshots import edited_submodules
from rolemux.gitstore.trees import EXECUTABLE, edit_tree, tree_of
from rolemux.process.worktree_mark import Copy, borrowing_of, linked_git_dir
from rolemux.tasks.task import Task
from rolemux.tree.copying import copied_files, entries_of, version_of
from rolemux.tree.line import authors_of
from rolemux.tree.sync import Sync
from rolemux.workspace.workspace import Workspace


class Contents(NamedTuple):
    """A worktree's files, set against what would be committed."""

    base: str | None
    tree: str
    """The files without the leftovers."""
    staged: str
    """The base's files with the change, and without anybody's other uncommitted edits."""
    leftovers: list[str]
    """What git does not store, and changes outside the scope, that have come since the set-up."""
    has_doubtful_output: bool
    """Whether it holds a cache or a build, which may be stale, or has altered what the set-up made."""


def note_what_set_up_made(root: Path) -> None:
    """Lists what git overlooks in a new worktree. Every clean tree gets the same, so a check may use it."""
    if not _listing(root).exists():
        ignored = ignored_entries(root)
        replace_text(_listing(root), json.dumps([*ignored, *_bare_folders(root, ignored)]), durable=False)


def end_of_set_up(root: Path) -> int:
    """In nanoseconds, and 0 if it never ended."""
    return _listing(root).stat().st_mtime_ns if _listing(root).exists() else 0


def contents_of(workspace: Workspace, task: Task) -> Contents:
    """As of the step's last look."""
    sync = Sync(workspace, workspace.family(task.id).with_member(task), task)
    repo, line, root = sync.repo, sync.line, sync.folder
    strays = {}
    for path, sides in diff(repo, line.start, sync.tip).items():
        if not sync.scope.covers(path) and path not in sync.change:
            strays[path] = sides
    if line.mirror:
        # These are like the uncommitted edits that the task began on, and `commit` checks without them.
        authors = authors_of(repo, line, strays)
        strays = {path: sides for path, sides in strays.items() if authors[path] != {"person"}}

    copies = borrowing_of(root).copies
    given = {*copies, *json.loads(_listing(root).read_bytes())}
    all_ignored = ignored_entries(root)
    ignored = [path for path in all_ignored if given.isdisjoint(_with_folders(path))]
    ignored = [path for path in ignored if path not in sync.change]
    altered = [path for path in _altered_copies(root, copies) if path not in sync.change]
    found = {*strays, *ignored, *altered, *edited_submodules(root), *_true_only_here(root, sync.change)}
    found.update(with_other_line_ends(root, sync.change))
    leftovers = sorted(path for path in found if not _is_a_cache(root, path))
    # Python loads no bytecode whose source is gone. Any other cache may hold what a check needs.
    has_a_cache = any("__pycache__" not in PurePosixPath(path).parts for path in found)
    for folder in _bare_folders(root, [*all_ignored, *copies]):
        if folder not in given and not any(path.startswith(folder) for path in leftovers):
            leftovers.append(folder)
    has_a_build = any(copy.kind in ("build", "configured") for copy in copies.values())
    made = [path for path in given.intersection(all_ignored) if copies.keys().isdisjoint(_with_folders(path))]
    set_up_at = end_of_set_up(root)
    return Contents(
        base=line.base,
        tree=edit_tree(repo, sync.tip, befores(strays)),
        staged=edit_tree(repo, tree_of(repo, line.base), afters(sync.change)),
        leftovers=leftovers,
        has_doubtful_output=has_a_build or has_a_cache or _is_written_since(root, made, set_up_at),
    )


def ignored_entries(root: Path) -> list[str]:
    """The ignored files and folders, without the folders that merely hold them."""
    paths = ignored_paths(root)
    holders = {str(folder) for path in paths for folder in PurePosixPath(path).parents}
    return [path for path in paths if path not in holders]


def _bare_folders(root: Path, ignored: list[str]) -> list[str]:
    """The empty folders and the nested repositories, each with a final slash. No commit has their files."""
    overlooked, bare = set(ignored), []
    for folder, folders, files in os.walk(root):
        prefix = f"{os.path.relpath(folder, root)}/".removeprefix("./")
        is_a_repository = bool(prefix) and ".git" in (*folders, *files)
        folders[:] = [name for name in folders if not is_a_repository and prefix + name not in overlooked]
        is_empty = not folders and all(prefix + name in overlooked for name in files)
        if is_a_repository or is_empty:
            bare.append(prefix)
    return bare


def _altered_copies(root: Path, copies: dict[str, Copy]) -> Iterator[str]:
    """The borrowed code and files that are no longer as the checkout has them."""
    for top, copy in copies.items():
        if copy.kind in ("generated", "included"):
            copied = copied_files(root, top)
            for path, status in _files_below(root, top):
                _, version = copied.get(path.removeprefix(top).removeprefix("/"), ("", ""))
                if version != version_of(status):
                    yield path


def _true_only_here(root: Path, change: Change) -> Iterator[str]:
    """The links that name an absolute path, and the programs whose mode git was told to overlook."""
    for path, entry in afters(change).items():
        file = root / path
        if file.is_symlink():
            if file.readlink().is_absolute():
                yield path
        elif entry and entry.mode != EXECUTABLE and file.is_file() and file.stat().st_mode & stat.S_IXUSR:
            yield path


def _is_written_since(root: Path, paths: Iterable[str], time: int) -> bool:
    return any(status.st_mtime_ns > time for path in paths for _, status in _files_below(root, path))


def _files_below(root: Path, path: str) -> Iterator[tuple[str, os.stat_result]]:
    """The file at `path`, or those in that folder, with their status."""
    waiting = [(path, os.lstat(root / path))] if os.path.lexists(root / path) else []
    while waiting:
        path, status = waiting.pop()
        if not stat.S_ISDIR(status.st_mode):
            yield path, status
        elif os.path.basename(path) != "__pycache__":
            waiting += [(f"{path}/{name}", inner) for name, inner in entries_of(root / path)]


def _with_folders(path: str) -> list[str]:
    return [path, *map(str, PurePosixPath(path).parents[:-1])]


def _is_a_cache(root: Path, path: str) -> bool:
    """Whether its tool has marked it as one, and so answers for its being true to the sources."""
    for each in _with_folders(path):
        if PurePosixPath(each).name == "__pycache__" or (root / each / "CACHEDIR.TAG").is_file():
            return True
    return False


def _listing(root: Path) -> Path:
    git_dir = linked_git_dir(root)
    assert git_dir
    return git_dir / "rolemux" / "ignored-at-first.json"
