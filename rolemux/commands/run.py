"""`run`: the whole loop, as far as it goes without a person."""

from collections.abc import Sequence

from rolemux.commands.retry import reopened_if_edited
from rolemux.engine import scheduler, starting
from rolemux.engine.detaching import detach_operation
from rolemux.engine.setting_up import checked_out
from rolemux.gitstore.local_record import worktree_owner
from rolemux.outcome import Outcome
from rolemux.tasks.standing import Standing
from rolemux.tasks.task import FINAL
from rolemux.workspace.files import commits_since_baseline
from rolemux.workspace.scope_entries import meant_from_here
from rolemux.workspace.workspace import Workspace


def run(
    workspace: Workspace,
    text: str,
    *,
    scope: str | None = None,
    quick: bool = False,
    checks: Sequence[str] = (),
    generate: Sequence[str] = (),
    task_id: str | None = None,
    worktree: bool | None = None,
    base: str | None = None,
    issue: str | None = None,
    attach: Sequence[str] = (),
    detach: bool = False,
) -> Outcome[Standing]:
    task = starting.start_task(
        workspace,
        text,
        scope=scope,
        quick=quick,
        checks=checks,
        generate=generate,
        task_id=task_id,
        worktree=worktree,
        base=base,
        issue=issue,
        attach=attach,
    )
    # Before the work begins, which may create the very folder that is missing.
    misplaced = list(meant_from_here(workspace, task.scope))
    left_out = starting.edits_left_out(workspace, task)
    outcome = (
        resume(workspace, task.id, detach=detach, command="run").advising(*left_out).advising(*misplaced)
    )
    return outcome.advising(*starting.project_profiles(workspace.config, task))


def resume(
    workspace: Workspace, task_id: str, *, detach: bool = False, command: str = "resume"
) -> Outcome[Standing]:
    root = workspace.family(task_id).root
    with workspace.claim(root.id):
        workspace = workspace.of(root.id)
        last = workspace.acting_task(root.id)
        # A change that the person has committed by hand is done with, whatever became of its files since.
        if last.phase == "completed" and not commits_since_baseline(workspace, [last]):
            reopened_if_edited(workspace, last)
        if not detach:
            return scheduler.run_to_a_stop(workspace, root.id, command)
        workspace.require_within_reach(root)
        if worktree_owner(workspace.repo, root) and root.phase not in FINAL:
            checked_out(workspace, root.id)
        return detach_operation(workspace, root.id, "run")
