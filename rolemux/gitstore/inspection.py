"""Checks a task's state commits as somebody else's input, before they are taken in, sent or applied."""

from collections.abc import Iterator

import pygit2
from pygit2.enums import ObjectType

from rolemux.gitstore.repository import Repository
from rolemux.gitstore.task_files import is_here, needed_snapshot
from rolemux.gitstore.task_format import BadRecord, read_record, snapshot_trees, without_absent_drafts
from rolemux.gitstore.trees import FOLDER, SUBMODULE, Entry, children, write_tree
from rolemux.tasks.limits import DEEPEST_PATH, FILE_BYTES
from rolemux.tasks.scope import Scope
from rolemux.tasks.task import Snapshot, Task, with_work

MOST_STATES = 10_000
MOST_ENTRIES = 200_000
RECORD_BYTES = 8 << 20
TASK_BYTES = 1 << 30


class Unfit(Exception):
    """Says what is wrong with a state."""


def blob_size(repo: Repository, blob_id: str) -> int:
    kind, size = repo.lib.odb.read_header(blob_id)
    if kind != ObjectType.BLOB:
        raise Unfit("a file in it is no file")
    return size


def bounded_files(repo: Repository, tree_id: str) -> dict[str, Entry]:
    """Counts folders too, since a few trees that name each other can stand for billions of paths."""
    files: dict[str, Entry] = {}
    pending, seen = [("", tree_id)], 0
    while pending:
        prefix, folder = pending.pop()
        for name, entry in children(repo, folder).items():
            if (seen := seen + 1) > MOST_ENTRIES or prefix.count("/") > DEEPEST_PATH:
                raise Unfit(f"it has over {MOST_ENTRIES:,} paths, or one over {DEEPEST_PATH} folders deep")
            if entry.mode == FOLDER:
                pending.append((f"{prefix}{name}/", entry.id))
            else:
                files[prefix + name] = entry
    return files


def inspected_states(repo: Repository, task_id: str, tip: str, since: str | None = None) -> list[Task]:
    """Each state up to `tip` that `since` does not reach, the newest first. Refuses if one is unfit.

    An earlier state's files may have stayed in another clone, and it then has no snapshot.
    """
    inspection = _Inspection(repo, task_id)
    try:
        return [inspection.state(commit, is_tip=commit == tip) for commit in _commits(repo, tip, since)]
    except (Unfit, KeyError, ValueError, pygit2.GitError) as error:
        problem = "an object is missing" if isinstance(error, KeyError) else str(error)
        raise BadRecord(task_id, problem) from None


def _commits(repo: Repository, tip: str, since: str | None) -> Iterator[str]:
    if not isinstance(repo.lib[tip], pygit2.Commit):
        raise Unfit("its ref names no commit")
    walk = repo.lib.walk(tip)
    if since:
        walk.hide(since)
    for number, commit in enumerate(walk):
        if number >= MOST_STATES:
            raise Unfit(f"it has over {MOST_STATES:,} transitions")
        yield str(commit.id)


class _Inspection:
    def __init__(self, repo: Repository, task_id: str) -> None:
        self._repo = repo
        self._task_id = task_id
        self._sizes: dict[str, int] = {}
        self._total = 0
        self._paths: dict[tuple[str, tuple[str, ...]], set[str]] = {}

    def state(self, commit_id: str, *, is_tip: bool) -> Task:
        top = children(self._repo, commit_id)
        # Before anything is parsed. A newer format may lay its folders out differently, so those wait.
        if sum(self._size(entry) for entry in top.values() if entry.mode != FOLDER) > RECORD_BYTES:
            raise Unfit(f"its JSON is over the limit of {RECORD_BYTES >> 20} MiB")
        task = read_record(self._repo, self._task_id, commit_id)
        folders = {name: entry for name, entry in top.items() if entry.mode == FOLDER}
        must_be_here = is_tip and needed_snapshot(task) is not None
        if folders == self._folders(task, SUBMODULE):
            task = without_absent_drafts(self._repo, task)
        elif folders == self._folders(task, FOLDER):
            must_be_here = True
        else:
            raise Unfit("its snapshots are not the trees that it holds")
        if task.review.snapshot:
            self._paths_in(task.review.snapshot, task)
        if task.work.snapshot and not is_here(self._repo, task.work.snapshot):
            if must_be_here:
                raise Unfit("its changed files are missing")
            return with_work(task, snapshot=None)
        if task.work.snapshot is None and task.phase == "abandoned":
            return task
        if self._paths_in(task.work.snapshot, task) != set(task.work.changed_files):
            raise Unfit("its list of changed files is not that of its snapshot")
        return task

    def _folders(self, task: Task, mode: int) -> dict[str, Entry]:
        """The folders of a state that names its snapshots by entries of this mode."""
        trees = {path: Entry(mode, tree_id) for path, tree_id in snapshot_trees(task).items()}
        return {"snapshots": write_tree(self._repo, trees)} if trees else {}

    def _paths_in(self, snapshot: Snapshot | None, task: Task) -> set[str]:
        if snapshot is None:
            return set()
        return self._checked(snapshot.before, task) | self._checked(snapshot.after, task)

    def _checked(self, tree_id: str, task: Task) -> set[str]:
        if (tree_id, task.scope) not in self._paths:
            files = bounded_files(self._repo, tree_id)
            scope = Scope(task.scope, ignore_case=True)
            for path, entry in files.items():
                if not scope.covers(path) or "." in path.split("/"):
                    raise Unfit(f"it changes {path!r}, which is outside its scope")
                if self._size(entry) > FILE_BYTES:
                    raise Unfit(f"{path!r} is over the limit of {FILE_BYTES >> 20} MiB")
            # Only a tree that git could have made comes out the same: no name twice, none with a slash.
            if write_tree(self._repo, files).id != tree_id:
                raise Unfit("a snapshot is not a well-formed tree")
            self._paths[tree_id, task.scope] = set(files)
        return self._paths[tree_id, task.scope]

    def _size(self, entry: Entry) -> int:
        if entry.id not in self._sizes and entry.mode != SUBMODULE:
            self._sizes[entry.id] = blob_size(self._repo, entry.id)
            self._total += self._sizes[entry.id]
            if self._total > TASK_BYTES:
                raise Unfit(f"its history is over the limit of {TASK_BYTES >> 30} GiB")
        return self._sizes.get(entry.id, 0)
