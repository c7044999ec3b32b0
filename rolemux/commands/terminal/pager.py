"""Shows a diff to a person, a screen at a time."""

import shutil

import click

from rolemux.commands.terminal.printing import say_lines, styled
from rolemux.highlighting import diff_lines


def page_diff(patch: str) -> None:
    lines = list(diff_lines(patch))
    if len(lines) < shutil.get_terminal_size().lines:
        say_lines(lines)
        return
    text = (
        styled(line, bold=style == "bold", fg=None if style in ("", "bold") else style)
        for line, style in lines
    )
    click.echo_via_pager("\n".join(text))
