"""`budget`."""

import click

from rolemux.cli.options import (
    complete_role,
    confirmation,
    confirmed_option,
    task_argument,
)
from rolemux.cli.output import reports
from rolemux.cli.printing import say, say_next, say_table
from rolemux.commands.budget import Budgets, extend_budget, show_budget
from rolemux.outcome import Outcome
from rolemux.tasks.budgets import FLAG_OF_LIMIT, Extension
from rolemux.tasks.standing import Standing
from rolemux.workspace.workspace import Workspace

_MORE = click.IntRange(min=1, max=2**53)


def _show(outcome: Outcome[Budgets]) -> None:
    result = outcome.result

    def of(used: int, limit: int) -> str:
        return f"{used:,} of {limit:,}" if limit else f"{used:,}, no limit"

    per_call = ("max_tool_calls", "timeout_seconds", "max_output_bytes")
    rows = [
        [
            role.replace("_", "-"),
            of(each.used_turns, each.max_turns),
            *(getattr(each, key) or "none" for key in per_call),
        ]
        for role, each in result.roles.items()
    ]
    say_table(["ROLE", "TURNS", "TOOLS/CALL", "SECONDS/CALL", "BYTES/CALL"], rows)
    say(f"Tokens: {of(result.used_tokens, result.task_max_tokens)}")
    say(f"Review rounds: {of(result.review_round, result.max_rounds)}")
    say_next(f"rolemux status {outcome.about.id}")


@click.group("budget")
def budget_command() -> None:
    """Show or raise a task's limits."""


@budget_command.command("show")
@task_argument()
@reports(_show, read_only=True)
def budget_show(task_id: str) -> Outcome[Budgets]:
    """Show the limits, and how much of them is used."""
    return show_budget(Workspace.here(), task_id)


@budget_command.command("extend")
@task_argument()
@click.option(
    "--role",
    metavar="R",
    shell_complete=complete_role,
    help="By default the role that ran out, or else every role.",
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
) -> Outcome[Standing]:
    """Add N to a limit."""
    given = {limit: more[flag[2:].replace("-", "_")] for limit, flag in FLAG_OF_LIMIT.items()}
    extension = Extension(
        (), {limit: amount for limit, amount in given.items() if amount}, review_rounds or 0
    )
    if extension == Extension():
        raise click.UsageError("Name a limit to raise, such as --turns 50 or --review-rounds 2.")
    return extend_budget(Workspace.here(), task_id, role, extension, confirmation(human_confirmed))
