"""`quick start`: records a task whose files are known. No model is called."""

from collections.abc import Sequence

from rolemux.engine import starting
from rolemux.engine.task_files import with_files
from rolemux.outcome import Outcome
from rolemux.tasks.standing import Standing
from rolemux.workspace.scope_entries import meant_from_here
from rolemux.workspace.standing import standing
from rolemux.workspace.workspace import Workspace


def quick_start(
    workspace: Workspace,
    text: str,
    scope: str,
    checks: Sequence[str] = (),
    generate: Sequence[str] = (),
    task_id: str | None = None,
    worktree: bool | None = None,
    base: str | None = None,
) -> Outcome[Standing]:
    task = starting.start_task(
        workspace,
        text,
        scope=scope,
        checks=checks,
        generate=generate,
        task_id=task_id,
        worktree=worktree,
        base=base,
    )
    notes = [*meant_from_here(workspace, task.scope), *starting.project_profiles(workspace.config, task)]
    left_out = starting.edits_left_out(workspace, task)
    return standing(with_files(workspace, task.id), task.id).advising(*left_out, *notes)
