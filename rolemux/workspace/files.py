"""A task's files: its baseline, and its change as the working tree has it now."""

import os
import time
from collections.abc import Iterable, Sequence
from pathlib import Path

from msgspec.structs import replace

from rolemux.errors import RoleMuxError
from rolemux.gitstore.changes import Change, Layer, baseline_paths, change_since, read_change
from rolemux.gitstore.diffs import commits_over
from rolemux.gitstore.local_record import lives_here, read_local, update_local
from rolemux.gitstore.trees import Entry
from rolemux.gitstore.worktree import observe
from rolemux.tasks.family import Family
from rolemux.tasks.scope import clean_scope, root_of
from rolemux.tasks.steps import depends_on_edits
from rolemux.tasks.task import Snapshot, Task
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


def current_change(workspace: Workspace, task: Task) -> Change:
    baseline = baseline_of(workspace, task)
    now = observe(workspace.repo, workspace.scope(task), also=baseline_paths(baseline))
    return change_since(workspace.repo, baseline, now)


def is_edited(workspace: Workspace, task: Task) -> bool:
    """Whether the scoped files differ from the task's last snapshot."""
    return not task.is_plan and current_change(workspace, task) != read_change(workspace.repo, task.snapshot)


def is_edited_for_a_step(workspace: Workspace, task: Task) -> bool:
    return depends_on_edits(task) and is_edited(workspace, task)


def waits_at_its_gate(workspace: Workspace, task: Task) -> bool:
    workspace.require_here(task)
    return task.open_gate is not None and not is_edited(workspace, task)


def stored_change(workspace: Workspace, family: Family, task: Task) -> Change:
    """The task's change as last recorded. A plan's is its integration's, or else the sum of its units'."""
    if task.is_plan and family.integration and family.integration.snapshot:
        task = family.integration
    if not task.is_plan:
        return read_change(workspace.repo, task.snapshot)
    total: dict[str, tuple[Entry | None, Entry | None]] = {}
    # An open unit may have extended its scope over an approved one's files.
    for unit in sorted(family.started_units, key=lambda unit: unit.phase != "approved"):
        for path, (before, after) in read_change(workspace.repo, unit.snapshot).items():
            total[path] = (total[path][0] if path in total else before, after)
    return {path: sides for path, sides in sorted(total.items()) if sides[0] != sides[1]}


def gate_is_stale(workspace: Workspace, task: Task) -> bool:
    """In another checkout a gate stands on its stored tree, whatever the files are there."""
    return task.open_gate is not None and lives_here(workspace.repo, task) and is_edited(workspace, task)


def remember_undone(workspace: Workspace, task: Task, snapshot: Snapshot | None) -> None:
    update_local(workspace.repo, task.id, lambda old: replace(old, undone=snapshot))


def commits_since_baseline(workspace: Workspace, tasks: Sequence[Task]) -> list[str]:
    started = [(task, baseline_of(workspace, task)) for task in tasks if task.snapshot]
    found = (
        commits_over(workspace.repo, baseline[0].state.head, workspace.scope(task))
        for task, baseline in started
        if baseline
    )
    return list(dict.fromkeys(commit for commits in found for commit in commits))


def failure_log(workspace: Workspace, task: Task) -> Path:
    """The output of the last failed command. It stays out of the task's record, as it may hold anything."""
    return workspace.folder(task.id) / "failed-check.log"
