"""What a task's worktree holds that its commit would lack, and that a check could therefore lean on."""

import json
import os
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from rolemux.config.disk import replace_text
from rolemux.gitstore.changes import afters, befores, diff
from rolemux.gitstore.listing import ignored_paths
from rolemux.gitstore.trees import edit_tree, tree_of
from rolemux.process.worktree_mark import borrowing_of, linked_git_dir
from rolemux.tasks.task import Task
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
    """Ignored files, empty folders and changes outside the scope that have come since the set-up."""
    has_borrowed_output: bool
    """Whether it holds a build of the checkout's, which may be stale."""


def note_what_set_up_made(root: Path) -> None:
    """Lists what git overlooks in a new worktree. Every clean tree gets the same, so a check may use it."""
    if not _listing(root).exists():
        ignored = _ignored(root)
        replace_text(_listing(root), json.dumps([*ignored, *_empty_folders(root, ignored)]), durable=False)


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
    all_ignored = _ignored(root)
    ignored = [path for path in all_ignored if given.isdisjoint(_with_folders(path))]
    ignored = [path for path in ignored if path not in sync.change]
    leftovers = sorted(path for path in {*strays, *ignored} if not _is_a_cache(root, path))
    for folder in _empty_folders(root, [*all_ignored, *copies]):
        if folder not in given and not any(path.startswith(folder) for path in leftovers):
            leftovers.append(folder)
    builds = [path for path, copy in copies.items() if copy.kind in ("build", "configured")]
    return Contents(
        base=line.base,
        tree=edit_tree(repo, sync.tip, befores(strays)),
        staged=edit_tree(repo, tree_of(repo, line.base), afters(sync.change)),
        leftovers=leftovers,
        has_borrowed_output=any(not _is_a_cache(root, path) for path in builds),
    )


def _ignored(root: Path) -> list[str]:
    """The ignored files and folders, without the folders that merely hold them."""
    paths = ignored_paths(root)
    holders = {str(folder) for path in paths for folder in PurePosixPath(path).parents}
    return [path for path in paths if path not in holders]


def _empty_folders(root: Path, ignored: list[str]) -> list[str]:
    """The folders that hold nothing for git, each with a final slash. A commit has none of them."""
    overlooked, empty = set(ignored), []
    for folder, folders, files in os.walk(root):
        prefix = f"{os.path.relpath(folder, root)}/".removeprefix("./")
        if prefix and ".git" in (*folders, *files):
            folders.clear()
            continue
        folders[:] = [name for name in folders if prefix + name not in overlooked]
        if not folders and all(prefix + name in overlooked for name in files):
            empty.append(prefix)
    return empty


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
