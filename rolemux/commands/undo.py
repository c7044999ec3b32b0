"""`undo`: puts a task's changed files back to its baseline. The record keeps the change for `apply`."""

from collections.abc import Sequence

import click
from msgspec.structs import asdict, replace

from rolemux.commands.terminal.options import confirmation, confirmed_option, task_argument
from rolemux.commands.terminal.output import reports
from rolemux.commands.terminal.printing import say, say_next
from rolemux.engine.standing import reported
from rolemux.engine.task_files import with_files
from rolemux.errors import RoleMuxError
from rolemux.gitstore.changes import Change
from rolemux.gitstore.checkout import look_at, write_files
from rolemux.gitstore.patches import patched
from rolemux.gitstore.saved_files import SAVED, save_files
from rolemux.gitstore.trees import Entry, TreeReader
from rolemux.outcome import Advisory, Confirm, Outcome, Paths
from rolemux.tasks.looks import edited_between_turns
from rolemux.tasks.scope import Scope
from rolemux.tasks.standing import Standing
from rolemux.tasks.steps import refusal
from rolemux.tasks.task import IntegrationKind, ReviewKind, Task
from rolemux.text import listed
from rolemux.tree.files import (
    commits_since_baseline,
    files_now,
    remember_undone,
    stored_change,
)
from rolemux.tree.stored import authors, holding_family, recorded_versions, scope_of, users_own
from rolemux.workspace.workspace import Workspace


class Undone(Standing, frozen=True, kw_only=True):
    restored: list[str]
    removed: list[str]
    """Those of `restored` that were new, and so are gone now."""
    saved_as: str | None


def undo(workspace: Workspace, task_id: str, confirm: Confirm) -> Outcome[Undone]:
    workspace = with_files(workspace, task_id)
    with holding_family(workspace, task_id) as family:
        task = family.member(task_id)
        tasks = authors(family) if task.is_plan else [task]
        _require_undoable(workspace, task, tasks)
        whole = stored_change(workspace, family, task)
        edited = edited_between_turns(tasks)
        yours = {path for path in whole if edited.get(path) == "all"} | (users_own(tasks) & whole.keys())
        steps = _steps(workspace, task_id, tasks, {path: whole[path] for path in whole if path not in yours})
        if mixed := [path for path in steps if path in edited]:
            confirm(
                "These files were also changed outside the implementer's turns, perhaps by you. Undoing "
                f"takes those edits out too, and saves them in {SAVED}{task_id}:\n  " + "\n  ".join(mixed)
            )
            # The person may have gone on editing while they thought.
            steps = _steps(workspace, task_id, tasks, {path: whole[path] for path in steps})
        lost = {path: found for path, (found, _) in steps.items() if found}
        saved_as = save_files(workspace.repo, task_id, lost, "The files before undo") if lost else None
        for each in tasks:
            if each.work.changed_files:
                remember_undone(workspace, each, each.work.snapshot)
        write_files(workspace.repo, steps)
        outcome = reported(workspace, task_id, recheck=True)
    removed = sorted(path for path, (_, old) in steps.items() if old is None)
    undone = Undone(**asdict(outcome.result), restored=sorted(steps), removed=removed, saved_as=saved_as)
    if steps:
        # The task's next step would go on without the change, and only a person knows whether that is meant.
        undone = replace(undone, next_action="stop", next_command=None)
    return outcome.with_result(undone).advising(*_left_alone(tasks, yours))


def _require_undoable(workspace: Workspace, task: Task, tasks: Sequence[Task]) -> None:
    if isinstance(task.kind, ReviewKind):
        raise refusal(task, "undo", "its change is your own work, which undoing would take out")
    workspace.require_here(task)
    if commits := commits_since_baseline(workspace, tasks):
        message = (
            f"Files in the scope of {task.id} were committed after it began, so nothing was changed: "
            f"{listed(commits)}. To take a commit back, use `git revert`."
        )
        raise RoleMuxError("HEAD_MOVED", message)


def _left_alone(tasks: Sequence[Task], yours: set[str]) -> list[Advisory]:
    warnings = {
        "ALREADY_MODIFIED": ("Left alone, since they hold work of your own", yours),
        "OUT_OF_SCOPE": (
            "Left alone, outside the scope",
            {p for each in tasks for p in each.work.out_of_scope},
        ),
        "UNSEEN_CHANGE": (
            "Not restored, since git does not see them",
            {p for each in tasks for p in each.work.unseen},
        ),
        "UNRECORDED": (
            "Cut short, so files written since the last snapshot are still there",
            {each.id for each in tasks if each.is_running},
        ),
    }
    return [
        Advisory(code, f"{what}: {listed(sorted(names), 50)}")
        for code, (what, names) in warnings.items()
        if names
    ]


def _steps(workspace: Workspace, task_id: str, tasks: Sequence[Task], change: Change) -> Change:
    recorded = recorded_versions(workspace, tasks)
    now = look_at(workspace.repo, scope_of(workspace, tasks), change)
    # After an `apply` that merged, the baseline here is not the stored "before".
    baseline = _at_baseline(workspace, tasks, change)
    applied = patched(workspace.repo, change, baseline).files
    steps = {path: (now.on_disk[path], old) for path, old in baseline.items() if now.on_disk[path] != old}
    # A plan may find a file as its earlier unit left it, once the later one was undone.
    edited = [
        path
        for path, (found, _) in steps.items()
        if found != applied[path] and not (len(tasks) > 1 and found in recorded[path])
    ]
    if edited:
        message = (
            f"Edited since the last snapshot of {task_id}, so nothing was changed: {listed(edited, 50)}. "
            "Take those edits back, or have the task record them with its next step, then undo again."
        )
        raise RoleMuxError("LOCAL_EDITS", message, result=Paths(edited))
    return steps


def _at_baseline(workspace: Workspace, tasks: Sequence[Task], change: Change) -> dict[str, Entry | None]:
    """Each path as the first task that changed it found it."""
    reader, found = TreeReader(workspace.repo), {}
    for task in sorted(tasks, key=lambda task: not isinstance(task.kind, IntegrationKind)):
        baseline, _ = files_now(workspace, task)
        layers = [(Scope(each.scope, workspace.repo.ignores_case), each) for each in baseline]
        for path in task.work.changed_files:
            layer = next((layer for scope, layer in layers if scope.covers(path)), None)
            if layer and path in change and path not in found:
                found[path] = layer.state.file(reader, path)
    return {path: found.get(path, before) for path, (before, _) in change.items()}


def _show_undo(outcome: Outcome[Undone]) -> None:
    restored, task_id = outcome.result.restored, outcome.about.id
    if not restored:
        say("No file needed putting back.")
        say_next(f"rolemux status {task_id}")
        return
    removed = outcome.result.removed
    if put_back := [path for path in restored if path not in removed]:
        say(f"Put back {listed(put_back, 50)}.")
    if removed:
        say(f"Removed {listed(removed, 50)}.")
    if saved_as := outcome.result.saved_as:
        say(f"What they held is saved: git show {saved_as}:PATH")
    say("Ignored files and the effects of commands are not restored.")
    is_open = outcome.about.phase not in ("completed", "abandoned", "approved")
    drop = f", or rolemux abandon {task_id}" if is_open else ""
    say_next(f"rolemux apply {task_id} to get the change back{drop}")


@click.command("undo")
@task_argument()
@confirmed_option
@reports(_show_undo)
def undo_command(task_id: str, human_confirmed: bool) -> Outcome[Undone]:
    """Put a task's changed files back as they were before it.

    `apply` brings the change back. Ignored files and the effects of commands cannot be restored.
    """
    return undo(Workspace.here(), task_id, confirmation(human_confirmed))
