"""`scope extend`."""

import time
from collections.abc import Sequence
from functools import partial

import click

from rolemux.commands.amend import open_tasks
from rolemux.commands.terminal.options import (
    confirmation,
    confirmed_option,
    task_argument,
)
from rolemux.commands.terminal.output import reports
from rolemux.engine.recovery import recovered
from rolemux.engine.standing import reported
from rolemux.engine.task_files import with_files
from rolemux.errors import RoleMuxError
from rolemux.gitstore.changes import Layer
from rolemux.gitstore.worktree import TreeState
from rolemux.outcome import Advisory, Confirm, Outcome
from rolemux.tasks import amendments
from rolemux.tasks.plan import concurrent_pairs
from rolemux.tasks.scope import Scope, overlap, split_scope
from rolemux.tasks.standing import Standing
from rolemux.tasks.steps import refusal
from rolemux.tasks.task import FINAL, ReviewKind, Task
from rolemux.text import listed
from rolemux.tree.files import baseline_of, checked_scope, set_baseline
from rolemux.tree.scope_entries import meant_from_here, names_a_file
from rolemux.workspace.workspace import Workspace


def extend_scope(workspace: Workspace, task_id: str, scope: str, confirm: Confirm) -> Outcome[Standing]:
    workspace = with_files(workspace, task_id)
    open_tasks(workspace, task_id, "scope extend")
    task = workspace.acting_task(task_id)
    if task.is_plan:
        raise refusal(task, "scope extend", "a plan has no scope of its own, so name one of its units")
    if isinstance(task.kind, ReviewKind):
        raise refusal(task, "scope extend", "a review covers the whole repository already")
    entries = addable(workspace, task, split_scope(scope))
    workspace.require_here(task)
    effect = f"Let {task.id} also change {', '.join(entries)}."
    confirm(effect)
    with workspace.claim(task.id):
        task = workspace.tasks.load(task.id)
        added = Scope(
            tuple(entry for entry in entries if entry not in task.scope), workspace.repo.ignores_case
        )
        if not added.entries:
            return reported(workspace, task.id)
        modified = extend_baseline(workspace, task, added)
        workspace.record(
            task.id,
            effect,
            lambda task: amendments.scope_extended(recovered(workspace, task), added, modified),
        )
        notes = [*meant_from_here(workspace, added.entries), *modified_warning(modified)]
        return reported(workspace, task.id).advising(*notes)


def addable(workspace: Workspace, task: Task, entries: Sequence[str]) -> tuple[str, ...]:
    checked = checked_scope(workspace, entries)
    _require_no_overlap(workspace, task, checked)
    return checked


def extend_baseline(workspace: Workspace, task: Task, added: Scope) -> tuple[str, ...]:
    """Returns the added files that the user had modified before the task."""
    baseline = baseline_of(workspace, task)
    first, old_scope = baseline[0].state, workspace.scope(task)
    modified = tuple(path for path in first.outside if added.covers(path) and not old_scope.covers(path))
    layer = Layer(added.entries, TreeState(first.head, first.tree), time.time())
    set_baseline(workspace, task, *baseline, layer)
    return modified if task.work.baseline_fixed else ()


def modified_warning(modified: Sequence[str]) -> list[Advisory]:
    warning = (
        f"Already modified at the baseline, so those edits join the diff and `undo` skips: {listed(modified)}"
    )
    return [Advisory("ALREADY_MODIFIED", warning)] if modified else []


def _require_no_overlap(workspace: Workspace, task: Task, entries: Sequence[str]) -> None:
    family = workspace.family(task.id)
    if task.unit is None or not family.root.is_plan:
        return
    pairs = [pair for pair in concurrent_pairs(family.plan) if task.unit.id in (pair[0].id, pair[1].id)]
    for other in (unit for pair in pairs for unit in pair if unit.id != task.unit.id):
        started = family.children.get(other.id)
        if not (started and started.phase in FINAL) and (
            shared := overlap(entries, (started or other).scope, partial(names_a_file, workspace))
        ):
            raise RoleMuxError(
                "BAD_SCOPE",
                f"{shared[0]} overlaps the scope of unit {other.id}, which may run at the same time. "
                "Extend the scope once that unit is approved.",
            )


@click.group("scope")
def scope_command() -> None:
    """Widen a task's scope."""


@scope_command.command("extend")
@task_argument()
@click.option("--scope", required=True, help="Comma-separated paths, folders and globs to add.")
@confirmed_option
@reports()
def scope_extend(task_id: str, scope: str, human_confirmed: bool) -> Outcome[Standing]:
    """Let the task change more paths. This voids an open gate."""
    return extend_scope(Workspace.here(), task_id, scope, confirmation(human_confirmed))
