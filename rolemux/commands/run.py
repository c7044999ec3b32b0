"""`run`: the whole loop, as far as it goes without a person."""

from collections.abc import Sequence

import click

from rolemux.commands.race import enter, entrants
from rolemux.commands.retry import reopened_if_edited
from rolemux.commands.terminal.first_run import set_up_if_new
from rolemux.commands.terminal.options import (
    check_options,
    complete_path,
    complete_task_id,
    detach_option,
    id_option,
    text_option,
)
from rolemux.commands.terminal.output import reports
from rolemux.commands.terminal.role_flags import Models, role_options, use_models
from rolemux.commands.terminal.working import going_on, wait_on_limit_option
from rolemux.commands.terminal.worktree_flags import worktree_options
from rolemux.engine import scheduler, starting
from rolemux.engine.detaching import detach_operation
from rolemux.engine.standing import standing
from rolemux.errors import RoleMuxError
from rolemux.gitstore.changes import read_change
from rolemux.outcome import Advisory, Outcome
from rolemux.tasks.inputs import Issue
from rolemux.tasks.next_step import RESUME_ALL
from rolemux.tasks.roles import Profile
from rolemux.tasks.standing import Standing
from rolemux.tasks.task import FINAL, Task
from rolemux.tasks.unread_plans import left_to_its_reviewer
from rolemux.tasks.usage_limits import allowed_to_sleep
from rolemux.text import listed
from rolemux.tree.bringing_back import bring_back
from rolemux.tree.line import committed_paths
from rolemux.tree.place import has_worktree, require_here
from rolemux.tree.recorded import noted_commits
from rolemux.tree.scope_entries import meant_from_here
from rolemux.tree.sync import syncing
from rolemux.tree.worktree import make_worktree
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
        issue=_read_issue(workspace, issue),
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


def _read_issue(workspace: Workspace, typed: str | None) -> tuple[Issue, str] | None:
    if typed is None:
        return None
    # Most tasks have no issue, and need not wait for GitHub's client to load.
    from rolemux.github.issues import read_issue

    return read_issue(workspace.repo, workspace.config, typed)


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


def _catch_up(workspace: Workspace, task: Task) -> list[Advisory]:
    """Mirrors work again that was stashed away, and reopens an approved change that was edited since."""
    has_begun = any(each.work.changed_files for each in workspace.family(task.id).members)
    if not has_begun or task.phase == "abandoned":
        return []
    if task.phase == "completed":
        repo = workspace.checkout.repo
        # A change that the person has committed is done with, whatever became of its files since.
        change = read_change(repo, task.work.snapshot)
        if noted_commits(repo, workspace.family(task.id)) or committed_paths(
            repo, change, repo.commit_id("HEAD")
        ):
            return []
    written = bring_back(workspace, task, everything=False)
    reopened_if_edited(workspace, task)
    if not written.paths:
        return []
    return [
        Advisory("WORK_RESTORED", f"The task's work is back in {listed(written.paths)}."),
        *written.advisories,
    ]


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
        if wait_on_limit:
            _allow_sleep(workspace, root.id)
        last = workspace.acting_task(root.id)
        advisories = []
        if not workspace.is_elsewhere(last) and workspace.is_trusted(last):
            advisories = _catch_up(workspace, last)
        if not detach:
            return scheduler.run_to_a_stop(workspace, root.id, command).advising(*advisories)
        require_here(workspace, root)
        if has_worktree(workspace, root) and root.phase not in FINAL:
            with syncing(workspace, root) as sync:
                make_worktree(sync)  # The quick part of building, so that the result can name the folder.
        return detach_operation(workspace, root.id, "run")


@click.command("run")
@click.argument("text", required=False)
@click.option("--quick", is_flag=True, help="Make no plan. Any file may change, unless --scope is given.")
@click.option("--scope", help="Comma-separated paths, folders and globs. With it there is no planning.")
@role_options("planner", "implementer", "reviewer", races=True)
@click.option("--issue", metavar="N|URL", help="A GitHub issue for the roles to read. TEXT is then optional.")
@click.option(
    "--attach",
    metavar="PATH",
    multiple=True,
    shell_complete=complete_path,
    help="An image or a text file. Repeatable.",
)
@check_options
@id_option
@worktree_options
@click.option(
    "--resume",
    "resumed",
    metavar="ID",
    shell_complete=complete_task_id,
    help="The same as `rolemux resume ID`.",
)
@text_option("task", "The same as TEXT.", required=False)
@click.option("--later", is_flag=True, help="Only record it, in a worktree. `resume --all` does the work.")
@click.option("--approve-plan", is_flag=True, help="Let the plan reviewer's approval pass the plan's gate.")
@wait_on_limit_option
@detach_option
@reports()
def run_command(
    text: str | None,
    task: str | None,
    quick: bool,
    scope: str | None,
    models: Models,
    rivals: list[Profile],
    issue: str | None,
    attach: tuple[str, ...],
    check: tuple[str, ...],
    generate: tuple[str, ...],
    new_id: str | None,
    worktree: bool | None,
    base: str | None,
    resumed: str | None,
    later: bool,
    approve_plan: bool,
    wait_on_limit: bool,
    detach: bool,
) -> Outcome[Standing]:
    """Take a change from a sentence to its approval.

    It stops at every gate, question and failure. On a terminal it asks you there and goes on.
    """
    given = sum(each is not None for each in (text, task, resumed))
    if given > 1 or not (given or issue is not None):
        raise click.UsageError("Give either the task's text or --resume ID.")
    has_terms = (
        quick or scope or issue or attach or models or check or generate or new_id or later or approve_plan
    )
    if resumed is not None and (has_terms or worktree is not None or base is not None):
        raise click.UsageError("--resume takes no option that starts a task; the task has its own.")
    if later and detach:
        raise click.UsageError("--later starts no work, so leave out --detach.")
    if "planner" in models and (quick or scope is not None):
        raise click.UsageError("With --quick or --scope no plan is made, so leave out --planner.")

    if resumed is None and not {"implementer", "reviewer"} <= models.keys():
        set_up_if_new(Workspace.here().repo.root)

    def begin(workspace: Workspace) -> Outcome[Standing]:
        if resumed is not None:
            return resume(workspace, resumed, detach=detach, wait_on_limit=wait_on_limit)
        entered = entrants(workspace, rivals, is_plan=scope is None and not quick) if rivals else []
        use_models(workspace, models)
        return run(
            workspace,
            text or task or "",
            scope=scope,
            quick=quick,
            checks=check,
            generate=generate,
            task_id=new_id,
            worktree=worktree,
            base=base,
            issue=issue,
            attach=attach,
            detach=detach,
            later=later,
            rivals=entered,
            approve_plan=approve_plan,
            wait_on_limit=wait_on_limit,
        )

    return going_on(begin, detach=detach or later)
