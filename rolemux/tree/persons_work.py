"""Finds what the person has put into a task's worktree, and saves what a ref can hold.

Nobody is shown the worktree of a mirrored task, so all this concerns `--worktree` tasks.
"""

import os
from collections.abc import Iterable, Iterator

from rolemux.gitstore import task_worktrees
from rolemux.gitstore.changes import Change, diff
from rolemux.gitstore.checkout import is_submodule
from rolemux.gitstore.keeping import save_commits, save_files
from rolemux.gitstore.merging import carry
from rolemux.gitstore.own_work import has_own_commits, stray_commits, unwatched_files
from rolemux.gitstore.snapshots import Found, edited_submodules, read_status
from rolemux.gitstore.trees import EMPTY_BLOB, Entry, TreeReader, Versions, tree_of, versions_in
from rolemux.outcome import Advisory
from rolemux.process.worktree_mark import linked_git_dir
from rolemux.text import counted, listed
from rolemux.tree.line import authors_of
from rolemux.tree.recorded import recorded_change
from rolemux.tree.step_times import BetweenSteps
from rolemux.tree.sync import Sync

_MOST_NAMES_IN_A_FOLDER = 8


def written_by_the_person(sync: Sync, change: Change) -> list[str]:
    """The changed files in which the person had a hand, or may have had."""
    authors = authors_of(sync.repo, sync.line, change)
    return sorted(path for path in change if not authors[path].isdisjoint(["person", "unknown"]))


def work_only_in_the_folder(sync: Sync) -> list[str]:
    """The paths that keep a worktree, since neither its base nor the task's record could bring them back."""
    paths = set(edited_submodules(sync.folder))
    for task in sync.family.members:
        paths.update(path for path in task.work.unseen if os.path.isfile(sync.folder / path))
    if sync.line.mirror:
        return sorted(paths)
    found = sync.read_worktree()
    paths.update(_unrecorded_edits(sync), _outside_the_line(sync, found))
    paths.update(_repositories_with_commits(sync, found))
    return _as_few_names(paths)


def _unrecorded_edits(sync: Sync) -> Iterator[str]:
    repo, line = sync.repo, sync.line
    recorded = recorded_change(repo, sync.family, sync.family.root)
    safe = carry(repo, recorded, line.start, history=line.base, adjoining=True).tree
    own = diff(repo, tree_of(repo, line.base), sync.tip)
    in_record = versions_in(repo, safe, own)
    for path in written_by_the_person(sync, own):
        if path not in recorded or own[path][1] != in_record[path]:
            yield path


def _outside_the_line(sync: Sync, found: Found) -> Iterator[str]:
    """Files from between the steps that are ignored, too large, in another repository, or not taken in."""
    between = BetweenSteps(sync.checkout, sync.family, sync.folder)
    reader, unwatched = TreeReader(sync.repo), unwatched_files(sync.folder)
    stored = (sync.tip, tree_of(sync.repo, sync.line.base), tree_of(sync.repo, sync.line.worktree.head))
    for path in between.files():
        if path.endswith("/.git/index"):
            continue  # Even `git status` writes it.
        entry = reader.file(found.tree, path)
        if (
            entry is None
            or path in found.too_large
            or path in unwatched
            or (
                all(entry != reader.file(tree, path) for tree in stored)
                and not _is_a_draft(sync, path, entry)
            )
        ):
            yield path
    # `git submodule update` keeps a submodule's branches and stashes here.
    git_dir = linked_git_dir(sync.folder)
    if git_dir and (git_dir / "modules").is_dir():
        for file in between.files_in(git_dir / "modules"):
            name, has_ref, _ = os.path.relpath(file, git_dir / "modules").partition("/refs/")
            if has_ref:
                yield name.removesuffix("/logs")


def _is_a_draft(sync: Sync, path: str, entry: Entry) -> bool:
    """Whether RoleMux itself wrote that version, as it does for `undo` and before a set-up."""
    line = sync.line
    trees = (line.start, line.worktree.files, *line.unit_starts.values())
    is_known = any(versions_in(sync.repo, tree, [path])[path] == entry for tree in trees)
    return is_known and path not in line.worktree.set_up


def _repositories_with_commits(sync: Sync, found: Found) -> Iterator[str]:
    """Whenever they were made: the task's record holds no more of a repository than one commit's id."""
    reader, base = TreeReader(sync.repo), tree_of(sync.repo, sync.line.base)
    for path in {*found.status.staged, *found.status.edited, *task_worktrees.submodules(sync.folder)}:
        if os.path.lexists(sync.folder / path / ".git") and not (sync.folder / path).is_symlink():
            entry = reader.file(base, path)
            if has_own_commits(sync.folder / path, entry.id if entry and is_submodule(entry) else None):
                yield path


def _as_few_names(paths: Iterable[str]) -> list[str]:
    """A repository stands for the files of its git directory, and a folder for a crowd of files."""
    by_folder: dict[str, set[str]] = {}
    for path in paths:
        name = path.partition("/.git/")[0]
        by_folder.setdefault(name.partition("/")[0], set()).add(name)
    names: list[str] = []
    for folder, inside in by_folder.items():
        names += inside if len(inside) <= _MOST_NAMES_IN_A_FOLDER else [f"{folder}/"]
    return sorted(names)


def save_commits_and_staged(sync: Sync) -> list[Advisory]:
    """Before the worktree's HEAD and index are moved or removed."""
    if sync.line.mirror or not sync.line.worktree.path or sync.line.worktree.stage == "absent":
        return []
    repo, advisories = sync.repo, []
    if sync.has_folder:
        advisories += save_versions(sync, _only_staged(sync), "What you had staged")
    for git_dir in task_worktrees.git_dirs_of(repo, sync.folder):
        if commits := stray_commits(repo, git_dir, sync.line.worktree.head):
            ref = save_commits(repo, sync.owner, commits, "Commits that were made in the worktree")
            message = (
                f"You made {counted(len(commits), 'commit')} in the worktree of {sync.owner}, on no branch: "
                f"{listed(commit[:12] for commit in commits)}. To see what is saved: git log {ref}"
            )
            advisories.append(Advisory("WORK_SAVED", message))
    return advisories


def _only_staged(sync: Sync) -> Versions:
    """The staged versions of files that were edited again since."""
    status, reader = read_status(sync.repo, sync.folder), TreeReader(sync.repo)
    known = (tree_of(sync.repo, status.head), tree_of(sync.repo, sync.line.base), sync.tip)
    staged = {}
    for path, entry in status.edited.items():
        if entry and entry.id != EMPTY_BLOB and all(entry != reader.file(tree, path) for tree in known):
            staged[path] = entry
    return staged


def save_edits(sync: Sync) -> list[Advisory]:
    """The person's files in a line that no commit is going to get."""
    if sync.line.mirror:
        return []
    own = diff(sync.repo, tree_of(sync.repo, sync.line.base), sync.tip)
    return save_versions(sync, {path: own[path][1] for path in written_by_the_person(sync, own)}, "Your work")


def save_strays(sync: Sync) -> list[Advisory]:
    """What a step left outside the scope. The person may have written it while that step ran."""
    if sync.line.mirror:
        return []
    changed = diff(sync.repo, sync.line.start, sync.tip)
    strays = {path: sides for path, sides in changed.items() if not sync.scope.covers(path)}
    persons = written_by_the_person(sync, strays)
    versions = {path: after for path, (_, after) in strays.items() if path not in persons}
    return save_versions(sync, versions, "What was changed outside the scope")


def save_versions(sync: Sync, versions: Versions, what: str) -> list[Advisory]:
    files = {path: entry for path, entry in versions.items() if entry and not is_submodule(entry)}
    if not files:
        return []
    ref = save_files(sync.repo, sync.owner, files, f"{what} in the worktree", sync.folder)
    message = (
        f"{what} in the worktree of {sync.owner} is saved: {listed(files, 50)}. It is under {ref}, so use "
        f"git show {sync.repo.commit_id(ref)!s:.12}:PATH"
    )
    return [Advisory("WORK_SAVED", message)]
