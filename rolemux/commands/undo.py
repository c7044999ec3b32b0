"""`undo`: puts a task's changed files back to its baseline. The record keeps the change for `apply`."""

from collections.abc import Sequence

from msgspec.structs import asdict

from rolemux.errors import RoleMuxError
from rolemux.gitstore.changes import Change
from rolemux.gitstore.checkout import look_at, write_files
from rolemux.gitstore.patches import patched
from rolemux.gitstore.trees import Entry, TreeReader
from rolemux.outcome import Advisory, Outcome, Paths
from rolemux.tasks.scope import Scope
from rolemux.tasks.standing import Standing
from rolemux.tasks.steps import refusal
from rolemux.tasks.task import Task
from rolemux.text import listed
from rolemux.workspace.files import baseline_of, commits_since_baseline, remember_undone, stored_change
from rolemux.workspace.standing import reported
from rolemux.workspace.stored import authors, holding_family, recorded_versions, scope_of, users_own
from rolemux.workspace.workspace import Workspace


class Undone(Standing, frozen=True, kw_only=True):
    restored: list[str]


def undo(workspace: Workspace, task_id: str) -> Outcome[Undone]:
    with holding_family(workspace, task_id) as family:
        task = family.member(task_id)
        if task.kind == "review":
            raise refusal(task, "undo", "its change is your own work, which undoing would take out")
        workspace.require_here(task)
        tasks = authors(family) if task.is_plan else [task]
        if commits := commits_since_baseline(workspace, tasks):
            message = (
                f"Files in the scope of {task_id} were committed after it began, so nothing was changed: "
                f"{listed(commits)}. To take a commit back, use `git revert`."
            )
            raise RoleMuxError("HEAD_MOVED", message)
        yours = users_own(tasks)
        whole = stored_change(workspace, family, task)
        change = {path: sides for path, sides in whole.items() if path not in yours}
        steps = _steps(workspace, task_id, tasks, change)
        for each in tasks:
            if each.changed_files:
                remember_undone(workspace, each, each.snapshot)
        write_files(workspace.repo, steps)
        stands = reported(workspace, task_id, recheck=True)
    outcome = stands.with_result(Undone(**asdict(stands.result), restored=sorted(steps)))
    if steps:
        # The task's next step would go on without the change, and only a person knows whether that is meant.
        outcome = outcome.with_fields(next_action="stop", next_command=None)
    warnings = {
        "ALREADY_MODIFIED": ("Left alone, since they hold work of your own", yours & whole.keys()),
        "OUT_OF_SCOPE": (
            "Left alone, outside the scope",
            {path for each in tasks for path in each.out_of_scope},
        ),
        "UNSEEN_CHANGE": (
            "Not restored, since git does not see them",
            {p for each in tasks for p in each.unseen},
        ),
        "UNRECORDED": (
            "Cut short, so files written since the last snapshot are still there",
            {each.id for each in tasks if each.is_running},
        ),
    }
    return outcome.advising(
        *(
            Advisory(code, f"{what}: {listed(sorted(names), 50)}")
            for code, (what, names) in warnings.items()
            if names
        )
    )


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
    for task in sorted(tasks, key=lambda task: task.kind != "integration"):
        layers = [
            (Scope(each.scope, workspace.repo.ignores_case), each) for each in baseline_of(workspace, task)
        ]
        for path in task.changed_files:
            layer = next((layer for scope, layer in layers if scope.covers(path)), None)
            if layer and path in change and path not in found:
                found[path] = layer.state.file(reader, path)
    return {path: found.get(path, before) for path, (before, _) in change.items()}
