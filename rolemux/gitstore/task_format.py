"""A task as a git tree of JSON files. docs/state-format.md describes the layout."""

import json

import msgspec
import pygit2

from rolemux.errors import RoleMuxError
from rolemux.gitstore.repository import Repository
from rolemux.gitstore.task_files import is_here, needed_snapshot
from rolemux.gitstore.trees import FOLDER, SUBMODULE, Entry, children, read_blob, write_blob, write_tree
from rolemux.tasks.migrations import FORMAT, Fields, migrated
from rolemux.tasks.soundness import unsoundness
from rolemux.tasks.task import Task, with_review, with_work

# The fields that have a file of their own, each with the part of the task that it belongs to.
_OWN_FILE = {"plan": "kind", "sessions": "agents", "verdicts": "review", "gates": None}


class BadRecord(RoleMuxError):
    def __init__(self, task_id: str, problem: str) -> None:
        self.cause = f"The record of {task_id} is not valid: {problem[:300]}."
        earlier = f"Its earlier states are in `git log refs/rolemux/tasks/{task_id}`."
        super().__init__("BAD_STATE", f"{self.cause} {earlier}")


def json_blob(repo: Repository, value: object) -> Entry:
    """Escaped to ASCII, which also carries file names that are not UTF-8."""
    try:
        text = msgspec.json.format(json.dumps(value), indent=1)
    except msgspec.DecodeError:  # It refuses such names. This gives the same layout, only more slowly.
        text = json.dumps(value, indent=1)
    return write_blob(repo, text.encode() + b"\n")


def write_task(repo: Repository, task: Task) -> str:
    if problem := unsoundness(task, task.id):
        message = (
            f"That would leave {task.id} in a state that cannot be read ({problem}), so nothing changed."
        )
        raise RoleMuxError("BAD_STATE", f"{message} See `rolemux status {task.id}`.")
    fields = {"format": FORMAT, **msgspec.to_builtins(task)}
    files = {}
    for name in _OWN_FILE:
        if name in (holder := _holder(fields, name)):
            files[f"{name}.json"] = json_blob(repo, holder.pop(name))
    files["task.json"] = json_blob(repo, fields)
    # As gitlinks, which plain git can resolve, and which bring no object along when the state is pushed.
    for path, tree_id in snapshot_trees(task).items():
        files[f"snapshots/{path}"] = Entry(SUBMODULE, tree_id)
    return write_tree(repo, files).id


def snapshot_trees(task: Task) -> dict[str, str]:
    """The trees that a state names, by their paths in its folder `snapshots`."""
    trees = {}
    for name, snapshot in (("current", task.work.snapshot), ("reviewed", task.review.snapshot)):
        if snapshot:
            trees[f"{name}/before"] = snapshot.before
            trees[f"{name}/after"] = snapshot.after
    return trees


def embeds_files(repo: Repository, commit_id: str) -> bool:
    """Whether a state holds its snapshots as subtrees, as those of formats 1 and 2 do."""
    folder = children(repo, commit_id).get("snapshots")
    if folder is None:
        return False
    for snapshot in children(repo, folder.id).values():
        if any(side.mode == FOLDER for side in children(repo, snapshot.id).values()):
            return True
    return False


def _holder(fields: Fields, name: str) -> Fields:
    """The object in a record where the field `name` belongs. Before format 3, a record had no parts."""
    part = _OWN_FILE[name]
    if part is None or fields["format"] < 3:
        return fields
    holder: Fields = fields.setdefault(part, {})
    return holder


def read_task(repo: Repository, task_id: str, commit_id: str) -> Task:
    return without_absent_drafts(repo, read_record(repo, task_id, commit_id))


def without_absent_drafts(repo: Repository, task: Task) -> Task:
    """Forgets the snapshots that stayed in another clone. The next review then gets the whole change."""
    if task.review.snapshot and not is_here(repo, task.review.snapshot):
        task = with_review(task, snapshot=None)
    if task.work.snapshot and not needed_snapshot(task) and not is_here(repo, task.work.snapshot):
        task = with_work(task, snapshot=None)
    return task


def read_record(repo: Repository, task_id: str, commit_id: str) -> Task:
    """A state exactly as it is stored.

    Validates as it reads, since a plain `git fetch` can bring anything under a task's name.
    """
    try:
        files = children(repo, commit_id)
        fields: Fields = json.loads(read_blob(repo, files["task.json"].id))
        if fields["format"] > FORMAT:
            raise RoleMuxError(
                "NEWER_FORMAT",
                f"{task_id} is stored in format {fields['format']}, and this RoleMux reads up to {FORMAT}. "
                "Upgrade RoleMux to open it.",
            )
        for name in _OWN_FILE:
            if entry := files.get(f"{name}.json"):
                _holder(fields, name)[name] = json.loads(read_blob(repo, entry.id))
        task = msgspec.convert(migrated(fields), Task)
        problem = unsoundness(task, task_id)
    except (KeyError, TypeError, ValueError, RecursionError, pygit2.GitError) as error:
        problem = f"{error} is missing" if isinstance(error, KeyError) else str(error)
    if problem:
        repo.require_present()
        raise BadRecord(task_id, problem)
    return task
