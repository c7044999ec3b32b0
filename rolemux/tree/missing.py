"""Notices that a reset, a stash, a clean or `undo` has taken a task's work out of the working tree."""

from collections.abc import Sequence

from msgspec.structs import replace

from rolemux.gitstore.changes import Change, Layer, change_since
from rolemux.gitstore.head_moves import moved_files, moves
from rolemux.gitstore.local_record import lives_here, read_local
from rolemux.gitstore.patches import patched
from rolemux.gitstore.trees import TreeReader
from rolemux.gitstore.worktree import TreeState
from rolemux.outcome import Outcome, Problem
from rolemux.tasks.ids import root_id
from rolemux.tasks.standing import EXIT_CODES, Standing
from rolemux.tasks.task import ReviewKind, Task
from rolemux.text import listed
from rolemux.tree.files import files_now, recorded_change
from rolemux.workspace.workspace import Workspace


def tasks_own(task: Task, change: Change) -> Change:
    """Without the files that only a person changed."""
    theirs = {path for path, share in task.work.edited_between_turns.items() if share == "all"}
    return {
        path: sides for path, sides in change.items() if path not in {*theirs, *task.work.already_modified}
    }


def missing_from(
    workspace: Workspace, task: Task, work: Change, baseline: Sequence[Layer], now: TreeState
) -> list[str]:
    """The files of `work` that are back as the baseline has them, or as HEAD has them without the task."""
    repo, reader = workspace.repo, TreeReader(workspace.repo)
    on_disk = {path: now.file(reader, path) for path in work}
    suspects = [path for path, (_, after) in work.items() if on_disk[path] != after]
    if not suspects or not baseline or isinstance(task.kind, ReviewKind):
        return []
    changed = change_since(repo, baseline, now)
    commits = (move for move in moves(repo, baseline[0].state.head, now.head) if move.is_commit)
    committed = {path for move in commits for path in moved_files(repo, move, workspace.scope(task))}
    as_at_head = {path for path in suspects if on_disk[path] == reader.file(now.tree, path)}
    # Where taking the work out would change nothing, the person's commit holds none of it.
    undone = patched(repo, {path: (work[path][1], work[path][0]) for path in as_at_head & committed}, on_disk)
    holding = {
        path for path, left in undone.files.items() if path in undone.conflicts or left != on_disk[path]
    }
    gone = {path: work[path] for path in suspects if path not in changed or path in as_at_head - holding}
    # A merge may have brought the very same work.
    applied = patched(repo, gone, on_disk)
    return [path for path in gone if path in applied.conflicts or applied.files[path] != on_disk[path]]


def missing_files(workspace: Workspace, task: Task) -> list[str]:
    if task.is_plan or not lives_here(workspace.repo, task):
        return []
    work = tasks_own(task, recorded_change(workspace, task))
    return missing_from(workspace, task, work, *files_now(workspace, task)) if work else []


def is_all_missing(workspace: Workspace, task: Task) -> bool:
    missing = missing_files(workspace, task)
    return bool(missing) and len(missing) == len(tasks_own(task, recorded_change(workspace, task)))


def advising_apply(workspace: Workspace, task: Task, outcome: Outcome[Standing]) -> Outcome[Standing]:
    """Any other step would go on without the missing work."""
    if not (missing := missing_files(workspace, task)):
        return outcome
    name = root_id(task.id)
    apply = f"rolemux apply {name}{' --worktree' if workspace.repo.task_id else ''}"
    if task.phase == "completed":
        return outcome.with_fields(hint=f"{apply} to get the change back")
    is_all = len(missing) == len(tasks_own(task, recorded_change(workspace, task)))
    otherwise = f"rolemux abandon {name}" if is_all else f"rolemux retry {task.id} to go on without them"
    hint = f"{apply} to get the files back, or {otherwise}"
    outcome = outcome.with_fields(status="review_needed", hint=hint)
    if read_local(workspace.repo, task.id).undone:
        # Only a person knows whether they want it back.
        outcome = outcome.with_fields(next_action="stop", next_command=None)
        message = f"The task's work was undone in {listed(missing)}. The record keeps it."
    else:
        outcome = outcome.with_fields(next_action="inspect", next_command=f"{apply} --json")
        message = (
            f"The task's work is gone from {listed(missing)}, as after a reset, a stash or a switch. The "
            f"record keeps it. Next: {hint}."
        )
    return replace(outcome, exit_code=EXIT_CODES["review_needed"], error=Problem("REVIEW_NEEDED", message))
