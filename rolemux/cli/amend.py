"""`amend`."""

import click

from rolemux.cli.options import (
    complete_provider,
    complete_role,
    confirmation,
    confirmed_option,
    task_argument,
)
from rolemux.cli.output import reports
from rolemux.commands.amend import amend
from rolemux.config.validation import validated
from rolemux.outcome import Outcome
from rolemux.tasks.roles import Profile
from rolemux.tasks.standing import Standing
from rolemux.workspace.workspace import Workspace


@click.command("amend")
@task_argument()
@click.option("--check", multiple=True, metavar="CMD", help="Replaces all of the task's checks. Repeatable.")
@click.option("--add-check", multiple=True, metavar="CMD", help="Adds one check. Repeatable.")
@click.option("--drop-check", multiple=True, metavar="CMD", help="Drops one check. Repeatable.")
@click.option("--generate", multiple=True, metavar="CMD", help="Replaces all of its generators. Repeatable.")
@click.option("--role", metavar="R", shell_complete=complete_role, help="The role to move to another model.")
@click.option("--runner", "provider", metavar="P", shell_complete=complete_provider, help="Its new provider.")
@click.option("--model", metavar="M", help="Its new model.")
@click.option("--effort", metavar="E", help="Its new effort.")
@click.option("--speed", metavar="S", help="Its new speed.")
@confirmed_option
@reports()
def amend_command(
    task_id: str,
    check: tuple[str, ...],
    add_check: tuple[str, ...],
    drop_check: tuple[str, ...],
    generate: tuple[str, ...],
    role: str | None,
    human_confirmed: bool,
    **profile: str | None,
) -> Outcome[Standing]:
    """Correct a task's checks, or move a role to another model."""
    moves = bool(role and profile["provider"] and profile["model"])
    if not moves and (role or any(profile.values()) or not (check or add_check or drop_check or generate)):
        raise click.UsageError(
            "Give --check, --add-check, --drop-check, --generate, or all of --role, --runner and --model."
        )
    new_model = (role, validated(profile, Profile, "amend")) if role else None
    confirm = confirmation(human_confirmed)
    return amend(
        Workspace.here(), task_id, check, generate, new_model, confirm, added=add_check, dropped=drop_check
    )
