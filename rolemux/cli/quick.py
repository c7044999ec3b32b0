"""`quick`."""

import click

from rolemux.cli.options import check_options, id_option, text_option
from rolemux.cli.output import reports
from rolemux.cli.role_flags import Models, role_options, use_models
from rolemux.cli.working import working
from rolemux.cli.worktree_flags import worktree_options
from rolemux.commands.quick import quick_start
from rolemux.outcome import Outcome
from rolemux.tasks.standing import Standing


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
