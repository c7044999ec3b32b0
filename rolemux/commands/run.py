"""`run`: the whole loop, as far as it goes without a person."""

from collections.abc import Callable, Sequence
from functools import partial

import click

from rolemux.commands.no_checks import warn_of_no_checks
from rolemux.commands.resume import resume
from rolemux.commands.terminal.first_run import set_up_for_a_task
from rolemux.commands.terminal.options import (
    check_options,
    complete_path,
    detach_option,
    id_option,
    text_option,
    worktree_options,
)
from rolemux.commands.terminal.output import reports
from rolemux.commands.terminal.role_flags import Models, role_options, use_models
from rolemux.commands.terminal.working import going_on, wait_on_limit_option
from rolemux.engine import starting
from rolemux.engine.standing import standing
from rolemux.errors import RoleMuxError
from rolemux.outcome import Outcome
from rolemux.race.rules import as_a_race
from rolemux.race.running import enter_candidates, entrants
from rolemux.tasks.inputs import Issue
from rolemux.tasks.next_step import NextStep
from rolemux.tasks.roles import Profile
from rolemux.tasks.standing import Standing, with_next_step
from rolemux.tasks.task import Task
from rolemux.tasks.unread_plans import left_to_its_reviewer
from rolemux.tasks.usage_limits import allowed_to_sleep
from rolemux.tasks.wording import RESUME_ALL
from rolemux.tree.scope_entries import meant_from_here
from rolemux.workspace.attachments import keys_struck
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
    """Records a task and drives it until it needs a person, or with `later` only records it.

    `rivals` make it a race.
    """
    terms: list[Callable[[Task], Task]] = []
    if later:
        worktree = _worktree_for("--later", worktree)
    if approve_plan:
        _require_a_confined_plan(workspace, is_plan=scope is None and not quick)
        worktree = _worktree_for("--approve-plan", worktree)
        terms.append(left_to_its_reviewer)
    if rivals:
        worktree = _worktree_for("A race", worktree)
        terms.append(partial(as_a_race, entrants=rivals))
    if wait_on_limit:
        terms.append(allowed_to_sleep)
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
        terms=terms,
    )
    enter_candidates(workspace, task)
    # Before the work begins, which may create the very folder that is missing.
    misplaced = list(meant_from_here(workspace, task.scope))
    left_out = [*starting.about_the_base(workspace, task), *keys_struck(task)]
    for advisory in left_out:
        workspace.announce(task.id, advisory.message)
    no_checks = warn_of_no_checks(workspace, task)
    if later:
        outcome = _queued(workspace, task.id)
    else:
        outcome = resume(workspace, task.id, detach=detach, command="run")
    profiles = starting.project_profiles(workspace.config, task)
    return outcome.advising(*left_out, *misplaced, *no_checks, *profiles)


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
    outcome = standing(workspace, task_id)
    step = NextStep(outcome.result.next_action, "resume", task_id, is_queued=True)
    return with_next_step(outcome, step).with_fields(hint=RESUME_ALL)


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
    later: bool,
    approve_plan: bool,
    wait_on_limit: bool,
    detach: bool,
) -> Outcome[Standing]:
    """Take a change from a sentence to its approval.

    It stops at every gate, question and failure. On a terminal it asks you there and goes on.
    """
    if text is not None and task is not None:
        raise click.UsageError("Give the task's text once: either as TEXT or with --task.")
    if text is None and task is None and issue is None:
        raise click.UsageError("Give the task's text. `rolemux resume ID` carries on an earlier task.")
    if rivals and scope is None and not quick:
        raise click.UsageError("Several --implementer flags start a race, which needs --quick or --scope.")
    if later and detach:
        raise click.UsageError("--later starts no work, so leave out --detach.")
    if "planner" in models and (quick or scope is not None):
        raise click.UsageError("With --quick or --scope no plan is made, so leave out --planner.")

    set_up_for_a_task(needs_models=not {"implementer", "reviewer"} <= models.keys())

    def begin(workspace: Workspace) -> Outcome[Standing]:
        entered = entrants(workspace, rivals)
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
