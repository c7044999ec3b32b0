"""Prints a command's outcome: one JSON object for a program, a few lines for a person."""

import functools
import json
from collections.abc import Callable
from typing import Any

import click

from rolemux.commands.terminal.printing import say
from rolemux.commands.terminal.task_view import show_task
from rolemux.envelope import envelope
from rolemux.errors import EXIT_FAILED
from rolemux.outcome import Outcome
from rolemux.process.worker import refuse_in_worker
from rolemux.tasks.standing import Standing

Command = Callable[..., Outcome[object]]
Show = Callable[[Outcome[Any]], None]


class CommandLine:
    """What is known of the command line, even when it fails to parse."""

    def __init__(self, as_json: bool) -> None:
        self.as_json = as_json
        self.command = "rolemux"

    def name_after(self, ctx: click.Context) -> None:
        self.command = "-".join(ctx.command_path.split()[1:]) or "rolemux"


def reports(
    show: Show | None = None, *, read_only: bool = False, only: type = object
) -> Callable[[Command], Callable[..., int]]:
    """Gives a command `--json`, and prints the Outcome that it returns. `show` writes it for a person,
    if its result is of the type `only`.

    RoleMux's own workers may run only the commands that are `read_only`.
    """

    def decorate(command: Command) -> Callable[..., int]:
        @click.option("--json", is_flag=True, expose_value=False, help="Print one JSON object.")
        @functools.wraps(command)
        def run(**arguments: Any) -> int:
            ctx = click.get_current_context()
            ctx.obj.name_after(ctx)
            if not read_only:
                refuse_in_worker()
            if arguments.get("detach"):
                from rolemux.commands.terminal.host_sandbox import refuse_to_detach_in_a_sandbox

                refuse_to_detach_in_a_sandbox()
            outcome = command(**arguments)
            return emit(ctx.obj, outcome, show if isinstance(outcome.result, only) else None)

        return run

    return decorate


def wants_json() -> bool:
    line: CommandLine = click.get_current_context().obj
    return line.as_json


def emit(line: CommandLine, outcome: Outcome[object], show: Show | None = None) -> int:
    if outcome.exit_code == EXIT_FAILED:
        from rolemux.commands.terminal.host_sandbox import explaining_sandbox

        outcome = explaining_sandbox(outcome)
    if line.as_json:
        click.echo(json.dumps(envelope(outcome, line.command), separators=(",", ":")))
        return outcome.exit_code
    for advisory in outcome.advisories:
        say(f"note: {advisory.message}", fg="yellow", err=True)
    if isinstance(outcome.result, Standing) and show is None:
        show_task(outcome.with_result(outcome.result))
        return outcome.exit_code
    if show:
        show(outcome)
    if outcome.error:
        say(f"error: {outcome.error.message}", fg="red", err=True)
    return outcome.exit_code
