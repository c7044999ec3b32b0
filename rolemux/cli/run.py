"""`run`: the whole loop. On a terminal it also asks at questions and gates."""

import click

from rolemux.cli.first_run import set_up_if_new
from rolemux.cli.options import (
    check_options,
    complete_path,
    complete_task_id,
    detach_option,
    id_option,
    text_option,
)
from rolemux.cli.output import reports
from rolemux.cli.role_flags import Models, role_options, use_models
from rolemux.cli.working import going_on, wait_on_limit_option
from rolemux.cli.worktree_flags import worktree_options
from rolemux.commands import run as loop
from rolemux.commands.race import entrants
from rolemux.outcome import Outcome
from rolemux.tasks.roles import Profile
from rolemux.tasks.standing import Standing
from rolemux.workspace.workspace import Workspace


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
    "--resume", metavar="ID", shell_complete=complete_task_id, help="The same as `rolemux resume ID`."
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
    resume: str | None,
    later: bool,
    approve_plan: bool,
    wait_on_limit: bool,
    detach: bool,
) -> Outcome[Standing]:
    """Take a change from a sentence to its approval.

    It stops at every gate, question and failure. On a terminal it asks you there and goes on.
    """
    given = sum(each is not None for each in (text, task, resume))
    if given > 1 or not (given or issue is not None):
        raise click.UsageError("Give either the task's text or --resume ID.")
    has_terms = (
        quick or scope or issue or attach or models or check or generate or new_id or later or approve_plan
    )
    if resume is not None and (has_terms or worktree is not None or base is not None):
        raise click.UsageError("--resume takes no option that starts a task; the task has its own.")
    if later and detach:
        raise click.UsageError("--later starts no work, so leave out --detach.")
    if "planner" in models and (quick or scope is not None):
        raise click.UsageError("With --quick or --scope no plan is made, so leave out --planner.")

    if resume is None and not {"implementer", "reviewer"} <= models.keys():
        set_up_if_new(Workspace.here().repo.root)

    def begin(workspace: Workspace) -> Outcome[Standing]:
        if resume is not None:
            return loop.resume(workspace, resume, detach=detach, wait_on_limit=wait_on_limit)
        entered = entrants(workspace, rivals, is_plan=scope is None and not quick) if rivals else []
        use_models(workspace, models)
        return loop.run(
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
