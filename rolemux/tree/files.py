"""A task's files: its baseline, and its change as the working tree has it now."""

import os
import time
from collections.abc import Iterable, Sequence
from pathlib import Path

from msgspec.structs import replace

from rolemux.errors import RoleMuxError
from rolemux.gitstore.changes import Change, Layer, baseline_paths, change_since, read_change
from rolemux.gitstore.diffs import commits_over
from rolemux.gitstore.head_moves import brought_in, following_head, moves
from rolemux.gitstore.local_record import lives_here, read_local, update_local
from rolemux.gitstore.trees import Entry, TreeReader
from rolemux.gitstore.worktree import TreeState, observe
from rolemux.tasks.family import Family
from rolemux.tasks.scope import clean_scope, root_of
from rolemux.tasks.steps import depends_on_edits
from rolemux.tasks.task import IntegrationKind, ReviewKind, Snapshot, Task
from rolemux.workspace.workspace import Workspace


def checked_scope(workspace: Workspace, entries: Iterable[str]) -> tuple[str, ...]:
    """Also refuses a way through a symlink, where a write would land in a place that no review shows."""
    root = workspace.repo.root
    scope = clean_scope(entries, lambda path: os.path.lexists(root / path))
    for entry in scope:
        plain = root / root_of(entry)
        real = Path(os.path.realpath(plain))
        inside = real.is_relative_to(root) and ".git" not in real.relative_to(root).parts
        is_a_linked_file = os.path.realpath(plain.parent) == str(plain.parent) and not os.path.isdir(real)
        if real != plain and not (inside and is_a_linked_file):
            instead = (
                f"Name {real.relative_to(root)} instead" if inside else "Name paths inside the repository"
            )
            raise RoleMuxError("BAD_SCOPE", f"The scope entry {entry!r} leads through a symlink. {instead}.")
    return scope


def baseline_now(workspace: Workspace, task: Task) -> Layer:
    state = observe(workspace.repo, workspace.scope(task), everywhere=True, as_baseline=True)
    return Layer(task.scope, state, time.time())


def baseline_of(workspace: Workspace, task: Task) -> tuple[Layer, ...]:
    return read_local(workspace.repo, task.id).baseline


def set_baseline(workspace: Workspace, task: Task, *layers: Layer) -> None:
    update_local(workspace.repo, task.id, lambda old: replace(old, baseline=layers))


def files_now(workspace: Workspace, task: Task) -> tuple[tuple[Layer, ...], TreeState]:
    """The baseline on today's HEAD, and the scope's files."""
    repo, baseline, scope = workspace.repo, baseline_of(workspace, task), workspace.scope(task)
    also = frozenset(baseline_paths(baseline))
    now = repo.seen_once((scope, also), lambda: observe(repo, scope, also=also))
    return baseline_on_head(workspace, task, baseline, now), now


def baseline_on_head(
    workspace: Workspace, task: Task, baseline: Sequence[Layer], now: TreeState
) -> tuple[Layer, ...]:
    # A review is of everything since its base, however that arrived.
    return (
        tuple(baseline)
        if isinstance(task.kind, ReviewKind)
        else following_head(workspace.repo, baseline, now)
    )


def current_change(workspace: Workspace, task: Task) -> Change:
    return change_since(workspace.repo, *files_now(workspace, task))


def recorded_change(workspace: Workspace, task: Task) -> Change:
    """What the working tree should hold. Until an integration has looked, that is its units' work."""
    if isinstance(task.kind, IntegrationKind) and task.work.snapshot is None:
        family = workspace.family(task.id)
        return stored_change(workspace, family, family.root)
    return read_change(workspace.repo, task.work.snapshot)


def is_edited(workspace: Workspace, task: Task) -> bool:
    """Whether the scoped files differ from the task's last snapshot."""
    return not task.is_plan and current_change(workspace, task) != read_change(
        workspace.repo, task.work.snapshot
    )


def is_edited_for_a_step(workspace: Workspace, task: Task) -> bool:
    if task.open_gate:
        return gate_is_stale(workspace, task)
    return depends_on_edits(task) and is_edited(workspace, task)


def waits_at_its_gate(workspace: Workspace, task: Task) -> bool:
    workspace.require_here(task)
    return task.open_gate is not None and not gate_is_stale(workspace, task)


def stored_change(workspace: Workspace, family: Family, task: Task) -> Change:
    """The task's change as last recorded. A plan's is its integration's, or else the sum of its units'."""
    if task.is_plan and family.integration and family.integration.work.snapshot:
        task = family.integration
    if not task.is_plan:
        return read_change(workspace.repo, task.work.snapshot)
    total: dict[str, tuple[Entry | None, Entry | None]] = {}
    # An open unit may have extended its scope over an approved one's files.
    for unit in sorted(family.started_units, key=lambda unit: unit.phase != "approved"):
        for path, (before, after) in read_change(workspace.repo, unit.work.snapshot).items():
            total[path] = (total[path][0] if path in total else before, after)
    return {path: sides for path, sides in sorted(total.items()) if sides[0] != sides[1]}


def gate_is_stale(workspace: Workspace, task: Task) -> bool:
    """In another checkout a gate stands on its stored tree, whatever the files are there."""
    if task.open_gate is None or task.is_plan or not lives_here(workspace.repo, task):
        return False
    baseline, now = files_now(workspace, task)
    if change_since(workspace.repo, baseline, now) != read_change(workspace.repo, task.work.snapshot):
        return True
    # A switch or a merge leaves the change as it is, but alters the files that its checks ran on.
    checked_on = task.checks.runs[-1].head if task.checks.runs else None
    if checked_on is None or not workspace.repo.commit_id(checked_on):
        return False
    reader, beside = TreeReader(workspace.repo), read_local(workspace.repo, task.id).checked_beside
    if any(now.file(reader, path) != entry for path, entry in beside.items()):
        return True
    return any(brought_in(workspace.repo, workspace.scope(task), checked_on, now))


def remember_undone(workspace: Workspace, task: Task, snapshot: Snapshot | None) -> None:
    update_local(workspace.repo, task.id, lambda old: replace(old, undone=snapshot))


def commits_since_baseline(workspace: Workspace, tasks: Sequence[Task]) -> list[str]:
    """Those that a person made over the tasks' scopes, and that HEAD still has."""
    repo, head = workspace.repo, workspace.repo.commit_id("HEAD")
    found = []
    for task in tasks:
        baseline = baseline_of(workspace, task) if task.work.snapshot else ()
        since = baseline[0].state.head if baseline else head
        if any(move.is_commit for move in moves(repo, since, head)):
            found += commits_over(repo, since, workspace.scope(task), head)
    return list(dict.fromkeys(found))
