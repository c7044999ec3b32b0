"""`scope extend`: lets a started task change more paths."""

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
from rolemux.engine.recovery import claimed
from rolemux.engine.standing import reported
from rolemux.errors import RoleMuxError
from rolemux.outcome import Confirm, Outcome
from rolemux.tasks import amendments
from rolemux.tasks.plan import concurrent_pairs
from rolemux.tasks.scope import Scope, overlap, split_scope
from rolemux.tasks.standing import Standing
from rolemux.tasks.steps import refusal
from rolemux.tasks.task import FINAL, ReviewKind, Task
from rolemux.tree.place import require_here
from rolemux.tree.scope_entries import checked_scope, meant_from_here, names_a_file
from rolemux.workspace.workspace import Workspace


def extend_scope(workspace: Workspace, task_id: str, scope: str, confirm: Confirm) -> Outcome[Standing]:
    open_tasks(workspace, task_id, "scope extend")
    task = workspace.acting_task(task_id)
    if task.is_plan:
        raise refusal(task, "scope extend", "a plan has no scope of its own, so name one of its units")
    if isinstance(task.kind, ReviewKind):
        raise refusal(task, "scope extend", "a review covers the whole repository already")
    entries = addable(workspace, task, split_scope(scope))
    require_here(workspace, task)
    effect = f"Let {task.id} also change {', '.join(entries)}."
    confirm(effect)
    with claimed(workspace, task.id) as task:
        added = Scope(
            tuple(entry for entry in entries if entry not in task.scope), workspace.repo.ignores_case
        )
        if not added.entries:
            return reported(workspace, task.id)
        workspace.record(task.id, effect, lambda task: amendments.scope_extended(task, added))
        notes = meant_from_here(workspace, added.entries)
        return reported(workspace, task.id).advising(*notes)


def addable(workspace: Workspace, task: Task, entries: Sequence[str]) -> tuple[str, ...]:
    checked = checked_scope(workspace, entries)
    _require_no_overlap(workspace, task, checked)
    return checked


def _require_no_overlap(workspace: Workspace, task: Task, entries: Sequence[str]) -> None:
    family = workspace.family(task.id)
    if task.unit is None or not family.root.is_plan:
        return
    for first, second in concurrent_pairs(family.plan):
        if task.unit.id not in (first.id, second.id):
            continue
        other = second if first.id == task.unit.id else first
        started = family.children.get(other.id)
        if started and started.phase in FINAL:
            continue
        if shared := overlap(entries, (started or other).scope, partial(names_a_file, workspace)):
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
