"""Writes lines and tables for a person, as text that cannot drive the terminal."""

import shutil
import sys
import textwrap
from collections.abc import Iterable, Sequence
from typing import Any

import click

from rolemux.credentials import redacted, redactor
from rolemux.highlighting import diff_lines
from rolemux.text import printable


def styled(text: object, **style: Any) -> str:
    """Colour around text that can no longer drive the terminal itself."""
    safe = printable(redacted(str(text)))
    return click.style(safe, **style) if style else safe


def say(text: object = "", *, err: bool = False, **style: Any) -> None:
    click.echo(styled(text, **style), err=err)


def wrapped(prose: str, margin: int = 0) -> str:
    """`prose` broken between words for the terminal, which would break it within them."""
    if not sys.stdout.isatty():
        return prose
    width = max(shutil.get_terminal_size().columns - margin, 20)
    return textwrap.fill(prose, width, break_long_words=False, break_on_hyphens=False)


def say_lines(lines: Iterable[tuple[str, str]]) -> None:
    for line, style in lines:
        click.echo(_styled_line(line, style))


def _styled_line(line: str, style: str) -> str:
    """A line in a style. `style` is empty, "bold" or a colour."""
    if style in ("", "bold"):
        return styled(line, bold=style == "bold")
    return styled(line, bold=False, fg=style)


def say_next(command: str) -> None:
    click.echo(f"{styled('Next:', bold=True)} {styled(command, fg='cyan')}")


def say_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """Aligned columns. Whole numbers go to the right, with separators."""
    redact = redactor()

    def text_of(cell: object) -> str:
        if isinstance(cell, int):
            return f"{cell:,}"
        return printable(redact(str(cell)))

    cells = [list(map(text_of, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(header, *cells, strict=True)]
    numeric = [any(isinstance(row[at], int) for row in rows) for at in range(len(header))]

    def line(row: Sequence[str]) -> str:
        columns = zip(row, widths, numeric, strict=True)
        return "  ".join(cell.rjust(width) if right else cell.ljust(width) for cell, width, right in columns)

    say(line(header).rstrip(), bold=True)
    if cells:
        click.echo("\n".join(line(row).rstrip() for row in cells))


def page_diff(patch: str) -> None:
    lines = list(diff_lines(patch))
    if len(lines) < shutil.get_terminal_size().lines:
        say_lines(lines)
        return
    text = [_styled_line(line, style) for line, style in lines]
    click.echo_via_pager("\n".join(text))
