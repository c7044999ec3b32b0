"""`scope`."""

import click

from rolemux.cli.options import (
    confirmation,
    confirmed_option,
    task_argument,
)
from rolemux.cli.output import reports
from rolemux.commands.scope import extend_scope
from rolemux.outcome import Outcome
from rolemux.tasks.standing import Standing
from rolemux.workspace.workspace import Workspace


@click.group("scope")
def scope_command() -> None:
    """Widen a task's scope."""


@scope_command.command("extend")
@task_argument()
@click.option("--scope", required=True, help="Comma-separated paths, folders and globs to add.")
@confirmed_option
@reports()
def scope_extend(task_id: str, scope: str, human_confirmed: bool) -> Outcome[Standing]:
    """Let the task change more paths. This voids an open gate."""
    return extend_scope(Workspace.here(), task_id, scope, confirmation(human_confirmed))
