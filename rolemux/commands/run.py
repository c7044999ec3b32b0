"""`run`: the whole loop, as far as it goes without a person."""

from collections.abc import Sequence

from rolemux.commands.race import enter
from rolemux.commands.retry import reopened_if_edited
from rolemux.engine import scheduler, starting
from rolemux.engine.detaching import detach_operation
from rolemux.engine.setting_up import checked_out
from rolemux.errors import RoleMuxError
from rolemux.gitstore.local_record import worktree_owner
from rolemux.outcome import Outcome
from rolemux.tasks.next_step import RESUME_ALL
from rolemux.tasks.roles import Profile
from rolemux.tasks.standing import Standing
from rolemux.tasks.task import FINAL
from rolemux.tasks.unread_plans import left_to_its_reviewer
from rolemux.tasks.usage_limits import allowed_to_sleep
from rolemux.workspace.files import commits_since_baseline
from rolemux.workspace.scope_entries import meant_from_here
from rolemux.workspace.standing import standing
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
    rivals: Sequence[Profile] = (),
    later: bool = False,
    approve_plan: bool = False,
    wait_on_limit: bool = False,
) -> Outcome[Standing]:
    """With `later` the task is only recorded. `rivals` make it a race."""
    if approve_plan:
        _require_a_confined_plan(workspace, is_plan=scope is None and not quick)
    if rivals:
        worktree = _worktree_for("A race", worktree)
    if later or approve_plan:
        worktree = _worktree_for("--later" if later else "--approve-plan", worktree)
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
        rivals=rivals,
    )
    if rivals:
        enter(workspace, task, rivals)
    if approve_plan:
        workspace.record(task.id, "Leave the plan's gate to its reviewer", left_to_its_reviewer)
    if wait_on_limit:
        _allow_sleep(workspace, task.id)
    # Before the work begins, which may create the very folder that is missing.
    misplaced = list(meant_from_here(workspace, task.scope))
    left_out = starting.edits_left_out(workspace, task)
    outcome = (
        _queued(workspace, task.id) if later else resume(workspace, task.id, detach=detach, command="run")
    )
    return outcome.advising(*left_out, *misplaced, *starting.project_profiles(workspace.config, task))


def _worktree_for(what: str, asked: bool | None) -> bool:
    if asked is False:
        raise RoleMuxError("USAGE", f"{what} needs a worktree. Leave out --no-worktree.")
    return True


def _require_a_confined_plan(workspace: Workspace, *, is_plan: bool) -> None:
    if not is_plan:
        raise RoleMuxError("USAGE", "With --quick or --scope no plan is made, so leave out --approve-plan.")
    if not workspace.confinement().confining:
        message = "--approve-plan runs commands that no person has read, so it needs a working sandbox."
        raise RoleMuxError("NO_SANDBOX", f"{message} See `rolemux doctor`.")


def _queued(workspace: Workspace, task_id: str) -> Outcome[Standing]:
    return standing(workspace, task_id).with_fields(
        next_command=f"rolemux resume {task_id} --json", hint=RESUME_ALL
    )


def _allow_sleep(workspace: Workspace, task_id: str) -> None:
    """In the record, so that it holds after a kill, and for the units that start later."""
    tasks = [task for task in workspace.with_its_children(task_id) if task.phase not in FINAL]
    with workspace.claiming(tasks):
        for task in tasks:
            workspace.record(task.id, "Allow a sleep through usage limits", allowed_to_sleep)


def resume(
    workspace: Workspace,
    task_id: str,
    *,
    detach: bool = False,
    wait_on_limit: bool = False,
    command: str = "resume",
) -> Outcome[Standing]:
    root = workspace.family(task_id).root
    with workspace.claim(root.id):
        workspace = workspace.of(root.id)
        if wait_on_limit:
            _allow_sleep(workspace, root.id)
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
