"""Prints a command's outcome: one JSON object for a program, a few lines for a person."""

import functools
import json
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import click

from rolemux.credentials import redacted, redactor
from rolemux.envelope import envelope
from rolemux.errors import EXIT_FAILED
from rolemux.outcome import Outcome
from rolemux.text import printable

Show = Callable[[Outcome], None]


class Invocation:
    """What is known of the command line, even when it fails to parse."""

    def __init__(self, as_json: bool) -> None:
        self.as_json = as_json
        self.command = "rolemux"

    def name_after(self, ctx: click.Context) -> None:
        self.command = "-".join(ctx.command_path.split()[1:]) or "rolemux"


def reports(show: Show | None = None) -> Callable[[Callable[..., Outcome]], Callable[..., int]]:
    """Gives a command `--json`, and prints the Outcome that it returns. `show` writes it for a person."""

    def decorate(command: Callable[..., Outcome]) -> Callable[..., int]:
        @click.option("--json", is_flag=True, expose_value=False, help="Print one JSON object.")
        @functools.wraps(command)
        def run(**arguments: Any) -> int:
            ctx = click.get_current_context()
            ctx.obj.name_after(ctx)
            return emit(ctx.obj, command(**arguments), show)

        return run

    return decorate


def wants_json() -> bool:
    invocation: Invocation = click.get_current_context().obj
    return invocation.as_json


def emit(invocation: Invocation, outcome: Outcome, show: Show | None = None) -> int:
    if outcome.exit_code == EXIT_FAILED:
        from rolemux.hosts.sandbox import explaining_sandbox

        outcome = explaining_sandbox(outcome)
    if invocation.as_json:
        click.echo(json.dumps(envelope(outcome, invocation.command), separators=(",", ":")))
        return outcome.exit_code
    for advisory in outcome.advisories:
        say(f"note: {advisory.message}", fg="yellow", err=True)
    if outcome.task and "status" in outcome.result and show is None:
        from rolemux.cli.task_view import show_task

        show_task(outcome)
        return outcome.exit_code
    if show:
        show(outcome)
    if outcome.error:
        say(f"error: {outcome.error['message']}", fg="red", err=True)
    return outcome.exit_code


def styled(text: object, **style: Any) -> str:
    """Colour around text that can no longer drive the terminal itself."""
    safe = printable(redacted(str(text)))
    return click.style(safe, **style) if style else safe


def say(text: object = "", *, err: bool = False, **style: Any) -> None:
    click.echo(styled(text, **style), err=err)


def say_lines(lines: Iterable[tuple[str, str]]) -> None:
    for line, style in lines:
        say(line, bold=style == "bold", fg=None if style in ("", "bold") else style)


def say_next(command: str) -> None:
    click.echo(f"{styled('Next:', bold=True)} {styled(command, fg='cyan')}")


def say_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """Aligned columns. Whole numbers go to the right, with separators."""
    redact = redactor()
    cells = [
        [f"{cell:,}" if isinstance(cell, int) else printable(redact(str(cell))) for cell in row]
        for row in rows
    ]
    widths = [max(map(len, column)) for column in zip(header, *cells, strict=True)]
    numeric = [any(isinstance(row[at], int) for row in rows) for at in range(len(header))]

    def line(row: Sequence[str]) -> str:
        columns = zip(row, widths, numeric, strict=True)
        return "  ".join(cell.rjust(width) if right else cell.ljust(width) for cell, width, right in columns)

    say(line(header).rstrip(), bold=True)
    if cells:
        click.echo("\n".join(line(row).rstrip() for row in cells))
