"""Takes single files out of a task's change, and puts them back if the change cannot do without them."""

from collections.abc import Collection, Iterator
from itertools import takewhile
from typing import NamedTuple

from msgspec.structs import replace

from rolemux.errors import RoleMuxError
from rolemux.gitstore.changes import Change, afters, befores, read_change
from rolemux.gitstore.commits import read_commit
from rolemux.gitstore.committing import require_git_at_rest
from rolemux.gitstore.keeping import save_files
from rolemux.gitstore.local_record import Line
from rolemux.gitstore.merging import carry
from rolemux.gitstore.trees import Entry, edit_tree, versions_in
from rolemux.outcome import Paths
from rolemux.tasks.task import Task
from rolemux.text import listed
from rolemux.tree.line import authors_of, committed_paths, history
from rolemux.tree.sync import Sync, syncing
from rolemux.workspace.workspace import Workspace

# The authors whose lines a drop removes. Anybody else may be the person.
_PROGRAMS = frozenset({"implementer", "generator", "check"})


class Drop(NamedTuple):
    """A drop that has been made, with what it takes to undo it."""

    before: Line
    tip: str
    """The line's last commit just after the drop."""
    saved: list[str]
    """The files whose dropped version is now under refs/rolemux-saved/."""


def drop_files(workspace: Workspace, task: Task, paths: Collection[str]) -> Drop:
    """Saves the files, and makes them as the change found them.

    In a checkout the person's own edits of them stay, uncommitted and outside the change.
    """
    with syncing(workspace, task, alone=True) as sync:
        repo = sync.repo
        if sync.line.mirror:
            require_git_at_rest(sync.checkout.repo)
        sync.take_both()
        dropped = afters(read_change(repo, task.work.snapshot)) | afters(sync.change)
        gone = _let_go(sync, paths)
        change = {path: sides for path, sides in sync.change.items() if path in paths}
        remains = befores(change)
        if sync.line.mirror:
            _require_uncommitted(sync, change)
            remains = _persons_versions(sync, change, gone)
        lost = {path: entry for path, entry in dropped.items() if entry and path in paths}
        if lost:
            save_files(
                repo, sync.owner, lost, "The files that were dropped from the change", sync.visible_folder
            )
        before = sync.line
        sync.edit_starts({path: entry for path, entry in remains.items() if entry != change[path][0]})
        sync.commit(edit_tree(repo, sync.tip, remains), "person")
        _write_folders(sync)
    return Drop(before, sync.line.tip, sorted(lost))


def undo_drop(workspace: Workspace, task: Task, drop: Drop) -> bool:
    """Makes the files as they were before the drop. False if the person has changed anything since."""
    with syncing(workspace, task, alone=True) as sync:
        sync.take_both()
        if sync.conflicts or not _PROGRAMS.issuperset(_authors_since(sync, drop.tip)):
            return False
        before = drop.before
        sync.line = replace(sync.line, tip=before.tip, start=before.start, unit_starts=before.unit_starts)
        _write_folders(sync)
    return True


def _authors_since(sync: Sync, commit_id: str) -> Iterator[str]:
    commit = read_commit(sync.repo, sync.line.tip)
    while commit.id != commit_id:
        yield commit.author_email.partition("@")[0]
        commit = read_commit(sync.repo, commit.parents[0])


def _let_go(sync: Sync, paths: Collection[str]) -> set[str]:
    """Accepts the folder's version of those files that have already lost the task's work, and names them."""
    set_aside = sync.set_aside
    sync.set_aside = set_aside.without(set_aside.found.keys() - paths)
    sync.let_go()
    sync.set_aside = set_aside.without(paths)
    return set_aside.found.keys() & paths


def _require_uncommitted(sync: Sync, change: Change) -> None:
    if paths := committed_paths(sync.repo, change, sync.line.base):
        message = (
            f"You have committed the task's work in {listed(paths)}, so nothing was dropped. "
            "To take a commit back, use `git revert`."
        )
        raise RoleMuxError("HEAD_MOVED", message, result=Paths(paths))


def _persons_versions(sync: Sync, change: Change, gone: set[str]) -> dict[str, Entry | None]:
    """Each file without the task's lines."""
    versions = {}
    earlier = {path for member in sync.family.members for path in member.work.already_modified}
    for path, authors in authors_of(sync.repo, sync.line, change).items():
        before, after = change[path]
        if path in gone or path in earlier:
            versions[path] = after
        elif authors <= _PROGRAMS:
            versions[path] = before
        else:
            versions[path] = _with_the_tasks_commits_reverted(sync, path, before)
    return versions


def _with_the_tasks_commits_reverted(sync: Sync, path: str, at_first: Entry | None) -> Entry | None:
    repo, tree = sync.repo, sync.tip
    touching = (commit for commit in history(repo, sync.line) if path in commit.change)
    for commit in takewhile(lambda commit: commit.change[path][1] != at_first, touching):
        if commit.author not in _PROGRAMS:
            continue
        old, new = commit.change[path]
        reverted = carry(repo, {path: (new, old)}, tree, adjoining=True)
        if reverted.conflicts:
            message = (
                f"Your own edits in {path} build on the task's lines, so nothing was dropped. Keep a copy "
                "if you want them, then restore or delete the file, and approve again."
            )
            raise RoleMuxError("LOCAL_EDITS", message, result=Paths([path]))
        tree = reverted.tree
    return versions_in(repo, tree, [path])[path]


def _write_folders(sync: Sync) -> None:
    if sync.has_folder:
        sync.write_worktree()
    sync.write_checkout()
