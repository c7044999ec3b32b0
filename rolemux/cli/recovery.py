"""`retry`, `wait`, `cancel`, `abandon`, `budget`, `scope` and `amend`."""

import click

from rolemux.cli.options import (
    complete_provider,
    completing,
    confirmation,
    confirmed_option,
    detach_option,
    task_argument,
    text_option,
)
from rolemux.cli.output import reports
from rolemux.cli.tables import show_budget
from rolemux.cli.working import working
from rolemux.config.validation import validated
from rolemux.outcome import Outcome
from rolemux.tasks.budgets import FLAG_OF_LIMIT, Extension
from rolemux.tasks.roles import ROLES, Profile, spelt
from rolemux.workflow import amending, looking, recovery, rescoping, steps
from rolemux.workflow.workspace import Workspace

_MORE = click.IntRange(min=1, max=2**53)
_ROLE = completing([spelt(role) for role in ROLES])


@click.command("retry")
@task_argument()
@click.option("--fresh-session", is_flag=True, help="Start a new session, briefed from the stored task.")
@text_option("feedback", "Guidance for the role.", required=False)
@detach_option
@reports()
def retry_command(task_id: str, fresh_session: bool, feedback: str | None, detach: bool) -> Outcome:
    """Finish the operation that failed or was interrupted."""
    with working() as workspace:
        return steps.retry(workspace, task_id, fresh_session=fresh_session, feedback=feedback, detach=detach)


@click.command("wait")
@task_argument()
@click.option("--timeout", type=click.FloatRange(min=0), metavar="S", help="Give up after S seconds: exit 6.")
@reports()
def wait_command(task_id: str, timeout: float | None) -> Outcome:
    """Wait for a running operation, and end with its result."""
    return recovery.wait(Workspace.here(), task_id, timeout)


@click.command("cancel")
@task_argument()
@reports()
def cancel_command(task_id: str) -> Outcome:
    """Stop a running operation. `retry` takes it up again."""
    return recovery.cancel(Workspace.here(), task_id)


@click.command("abandon")
@task_argument()
@reports()
def abandon_command(task_id: str) -> Outcome:
    """End a task. Its record and its files stay."""
    return recovery.abandon(Workspace.here(), task_id)


@click.group("budget")
def budget_command() -> None:
    """Show or raise a task's limits."""


@budget_command.command("show")
@task_argument()
@reports(show_budget)
def budget_show(task_id: str) -> Outcome:
    """Show the limits, and how much of them is used."""
    return looking.budget(Workspace.here(), task_id)


@budget_command.command("extend")
@task_argument()
@click.option(
    "--role", metavar="R", shell_complete=_ROLE, help="By default the role that ran out, or else every role."
)
@click.option("--turns", type=_MORE, metavar="N", help="More model turns over the task.")
@click.option("--tool-calls", type=_MORE, metavar="N", help="More tool calls for each invocation.")
@click.option("--seconds", type=_MORE, metavar="N", help="More time for each invocation.")
@click.option("--output-bytes", type=_MORE, metavar="N", help="More output for each invocation.")
@click.option("--tokens", type=_MORE, metavar="N", help="More tokens over all roles and units.")
@click.option("--review-rounds", type=_MORE, metavar="N", help="More rounds; this reopens an exhausted task.")
@confirmed_option
@reports()
def budget_extend(
    task_id: str, role: str | None, review_rounds: int | None, human_confirmed: bool, **more: int | None
) -> Outcome:
    """Add N to a limit."""
    given = {limit: more[flag[2:].replace("-", "_")] for limit, flag in FLAG_OF_LIMIT.items()}
    extension = Extension(
        (), {limit: amount for limit, amount in given.items() if amount}, review_rounds or 0
    )
    if extension == Extension():
        raise click.UsageError("Name a limit to raise, such as --turns 50 or --review-rounds 2.")
    return amending.extend_budget(Workspace.here(), task_id, role, extension, confirmation(human_confirmed))


@click.group("scope")
def scope_command() -> None:
    """Widen a task's scope."""


@scope_command.command("extend")
@task_argument()
@click.option("--scope", required=True, help="Comma-separated paths, folders and globs to add.")
@confirmed_option
@reports()
def scope_extend(task_id: str, scope: str, human_confirmed: bool) -> Outcome:
    """Let the task change more paths. This voids an open gate."""
    return rescoping.extend_scope(Workspace.here(), task_id, scope, confirmation(human_confirmed))


@click.command("amend")
@task_argument()
@click.option("--check", multiple=True, metavar="CMD", help="Replaces all of the task's checks. Repeatable.")
@click.option("--generate", multiple=True, metavar="CMD", help="Replaces all of its generators. Repeatable.")
@click.option("--role", metavar="R", shell_complete=_ROLE, help="The role to move to another model.")
@click.option("--runner", "provider", metavar="P", shell_complete=complete_provider, help="Its new provider.")
@click.option("--model", metavar="M", help="Its new model.")
@click.option("--effort", metavar="E", help="Its new effort.")
@click.option("--speed", metavar="S", help="Its new speed.")
@confirmed_option
@reports()
def amend_command(
    task_id: str,
    check: tuple[str, ...],
    generate: tuple[str, ...],
    role: str | None,
    human_confirmed: bool,
    **profile: str | None,
) -> Outcome:
    """Correct a task's checks, or move a role to another model."""
    moves = bool(role and profile["provider"] and profile["model"])
    if not moves and (role or any(profile.values()) or not (check or generate)):
        raise click.UsageError("Give --check, --generate, or all of --role, --runner and --model.")
    new_model = (role, validated(profile, Profile, "amend")) if role else None
    return amending.amend(
        Workspace.here(), task_id, check, generate, new_model, confirmation(human_confirmed)
    )
