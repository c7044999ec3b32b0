"""`quick start`: records a task whose files are known. No model is called."""

from collections.abc import Sequence

import click

from rolemux.commands.no_checks import warn_of_no_checks
from rolemux.commands.terminal.options import check_options, id_option, text_option, worktree_options
from rolemux.commands.terminal.output import reports
from rolemux.commands.terminal.role_flags import Models, role_options, use_models
from rolemux.commands.terminal.working import working
from rolemux.engine import starting
from rolemux.engine.setting_up import build_worktree
from rolemux.engine.standing import standing
from rolemux.outcome import Outcome
from rolemux.tasks.standing import Standing
from rolemux.tree.place import has_worktree
from rolemux.tree.scope_entries import meant_from_here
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
    notes += warn_of_no_checks(workspace, task)
    left_out = starting.about_the_base(workspace, task)
    if has_worktree(workspace, task):
        build_worktree(workspace, task.id)
    return standing(workspace, task.id).advising(*left_out, *notes)


@click.group("quick")
def quick_command() -> None:
    """Start a task whose files you know, with no plan."""


@quick_command.command("start")
@text_option("task", "What to change.")
@click.option("--scope", required=True, help="Comma-separated paths, folders and globs that it may change.")
@role_options("implementer", "reviewer")
@check_options
@id_option
@worktree_options
@reports()
def start_command(
    task: str,
    scope: str,
    models: Models,
    check: tuple[str, ...],
    generate: tuple[str, ...],
    new_id: str | None,
    worktree: bool | None,
    base: str | None,
) -> Outcome[Standing]:
    """Record a task and its scope. No model is called."""
    with working() as workspace:
        use_models(workspace, models)
        return quick_start(workspace, task, scope, check, generate, new_id, worktree, base)
