"""What only this clone knows of a task, under refs/rolemux-local/: where its files are, and its trust."""

import json
from collections.abc import Callable
from contextlib import suppress
from typing import Literal

import msgspec
import pygit2
from msgspec import Struct

from rolemux.errors import RoleMuxError
from rolemux.gitstore import refs
from rolemux.gitstore.repository import Repository
from rolemux.gitstore.task_format import json_blob
from rolemux.gitstore.task_store import TaskStore
from rolemux.gitstore.trees import Entry, children, read_blob, write_tree
from rolemux.tasks.migrations import migrate_local_record
from rolemux.tasks.task import Snapshot

LOCAL_FORMAT = 3


class Worktree(Struct, frozen=True):
    """The folder in which a task's roles and commands work."""

    name: str
    """What the folder is called. A provider finds its session by the folder, so a follow-up inherits it."""
    path: str = ""
    stage: Literal["absent", "bare", "setting_up", "stale", "ready"] = "absent"
    """How far building has come. While `absent`, whatever lies at `path` is half made or half removed. A
    `stale` one is whole, and needs its set-up again, which failed or ran on another base."""
    head: str | None = None
    files: str = ""
    """The tree that the folder held when it was last read or written."""
    set_up: dict[str, tuple[Entry | None, Entry | None]] = {}
    """What the set-up changed among the files that git sees, such as a lock file. It is no work."""
    prepared: bool = True
    """Whether ignored files are borrowed and the set-up runs. Neither happens for somebody else's commit."""
    may_be_large: bool = False
    """The person has agreed to a large copy."""
    left_out: tuple[str, ...] = ()
    """Untracked secrets that the person has put there."""
    staged: tuple[str, ...] = ()
    """The new secret files that the person had added to git there, when it was last read."""


class Mirror(Struct, frozen=True):
    """The checkout in which a mirrored task's change appears."""

    checkout: str
    """Its name within the repository, which stays the same when the repository is moved."""
    branch: str = ""
    """The one that was checked out when it was last seen."""
    files: str = ""
    """The tree that was last mirrored. Whatever differs from it is the person's edit."""
    left_out: tuple[str, ...] = ()
    """Untracked files that the person created while a step ran, that are secret, or that are too large."""
    staged: tuple[str, ...] = ()
    """The new secret files that the person had added to git."""
    conflicts: tuple[str, ...] = ()
    """The paths of the last conflict that the person was told of."""
    moved_away: tuple[str, ...] = ()
    """Files from which a move of HEAD took the task's work, and to which that has yet to come back."""


class Line(Struct, frozen=True, kw_only=True):
    """A task's work as a line of private commits, each with its author. A plan's units share the plan's."""

    checkout: str
    """The root of the person's checkout, whose configuration and ignored files the task gets."""
    began_on: str | None
    """The commit that the change was first measured from."""
    base: str | None
    """The commit that the worktree is on. For a mirrored task, that is HEAD as it was last seen."""
    first: str = ""
    """The tree that the line began with."""
    start: str = ""
    """The tree that the change is measured from now."""
    unit_starts: dict[str, str] = {}
    tip: str = ""
    """The last commit. Empty until a line that was migrated has been restored from the task's record."""
    worktree: Worktree
    mirror: Mirror | None = None
    conflicts: dict[str, int] = {}
    """Conflicts whose markers are in the files, and of which the task's record does not know yet."""
    renamed: tuple[str, ...] = ()
    """The new names that a move of the base has given to changed files. They join the scope."""
    undone: Snapshot | None = None
    """The change that `undo` last took out."""
    uncommitted: dict[str, Entry | None] = {}
    """Until a migrated line is restored, the person's edits on which the task began."""
    branch: str = ""
    """The local branch that was reviewed, and on which its fix is committed."""
    fix_on_rejection: bool = False
    """The review of `branch` was started with `--fix`."""
    on_others_code: bool = False
    """The base held somebody else's commits when it was chosen, so commands get a reviewer's rights."""


class LocalRecord(Struct, frozen=True):
    format: int = LOCAL_FORMAT
    home: str = ""
    """Equals the task's `home` for as long as nobody has applied it elsewhere."""
    trusted: tuple[str, ...] = ()
    """Digests of the task's instructions, as they were made here or shown by `trust`."""
    trusted_words: tuple[str, ...] = ()
    """The same, for each later answer, feedback and finding."""
    line: Line | None = None


def read_local(repo: Repository, task_id: str) -> LocalRecord:
    return repo.seen_once(refs.LOCAL + task_id, lambda: _read_afresh(repo, task_id))


def _read_afresh(repo: Repository, task_id: str) -> LocalRecord:
    try:
        tip = _tip(repo, task_id)
        if tip is None:
            return LocalRecord()
        parsed_at, local = repo.last_parsed.get(refs.LOCAL + task_id, ("", None))
        if parsed_at == tip and isinstance(local, LocalRecord):
            return local
        fields = _stored_fields(repo, tip)
        if fields.get("format") != LOCAL_FORMAT:
            return msgspec.convert(migrate_local_record(fields, TaskStore(repo).load(task_id)), LocalRecord)
        local = msgspec.convert(fields, LocalRecord)
        repo.last_parsed[refs.LOCAL + task_id] = tip, local
        return local
    except (KeyError, TypeError, ValueError, pygit2.GitError):
        return LocalRecord()  # The task then lives nowhere, until `trust` and `apply` settle it in again.


def _tip(repo: Repository, task_id: str) -> str | None:
    """None also for a record that has outlived its task."""
    tip = refs.target(repo, refs.LOCAL + task_id)
    return tip if tip and refs.target(repo, refs.TASKS + task_id) else None


def _stored_fields(repo: Repository, tip: str) -> dict[str, object]:
    return dict(json.loads(read_blob(repo, children(repo, tip)["local.json"].id)))


def write_local(repo: Repository, task_id: str, local: LocalRecord) -> None:
    """The ref names the line's objects but does not reach them, since they may hold private files."""
    name = refs.LOCAL + task_id
    with refs.writing(repo):
        tree = write_tree(repo, {"local.json": json_blob(repo, msgspec.to_builtins(local))}).id
        # As a parent, the commit that a `--worktree` task was given outlives its branch.
        base = local.line.base if local.line and not local.line.mirror else None
        parents = [base] if base and base in repo.lib else []
        tip = refs.target(repo, name)
        if tip is None or tip not in repo.lib or repo.tree_id(tip) != tree:
            refs.swap(repo, name, tip, refs.write_commit(repo, tree, f"Local record of {task_id}", parents))


def store_migration(repo: Repository, task_id: str) -> None:
    """Stores an older record as it reads now, before a pull changes the task that its migration rests on.

    Otherwise the trust of format 1 would come to cover the feedback that the pull brings.
    """
    with suppress(RoleMuxError, KeyError, TypeError, ValueError, pygit2.GitError), refs.writing(repo):
        if (tip := _tip(repo, task_id)) and _stored_fields(repo, tip).get("format") != LOCAL_FORMAT:
            write_local(repo, task_id, read_local(repo, task_id))


def update_local(repo: Repository, task_id: str, change: Callable[[LocalRecord], LocalRecord]) -> None:
    with refs.writing(repo):
        write_local(repo, task_id, change(read_local(repo, task_id)))
