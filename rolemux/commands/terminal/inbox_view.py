"""How the inbox reads on a terminal."""

import shutil
import textwrap
import time
from collections.abc import Sequence

import click

from rolemux.credentials import redactor
from rolemux.tasks.inbox import InboxRow, age
from rolemux.tasks.standing import STATE_COLOURS
from rolemux.text import one_line, printable

_INDENT = " " * 4


def show_inbox(rows: Sequence[InboxRow]) -> None:
    """Under each state its tasks, each with its question or trouble and the person's next command."""
    width, now, redact = shutil.get_terminal_size().columns - 1, time.time(), redactor()
    lines: list[str] = []
    state = None
    for row in rows:
        if row.state != state:
            if state:
                lines.append("")
            state = row.state
            lines.append(click.style(state.capitalize(), bold=True, fg=STATE_COLOURS[state]))
        facts = "  ".join(filter(None, [age(row.created_at, now), row.stage]))
        room = max(width - len(row.id) - len(facts) - 6, 12)
        title = click.style(one_line(redact(row.title), room), dim=True)
        lines.append(f"  {click.style(row.id, bold=True)}  {facts}  {title}")
        for text in _details(row):
            lines += textwrap.wrap(
                one_line(redact(text), 400),
                max(width, 40),
                initial_indent=_INDENT,
                subsequent_indent=_INDENT,
                max_lines=2,
                placeholder=" …",
            )
        if row.hint and row.state != "working":
            lines.append(_INDENT + click.style(printable(row.hint), fg="cyan"))
    click.echo("\n".join(lines))


def _details(row: InboxRow) -> list[str]:
    details = []
    if row.question:
        details.append(row.question)
    elif row.failure and row.failure.code != "CHANGES_REQUESTED":
        details.append(row.failure.message)
    if row.retry_at:
        details.append(f"The limit ends at {row.retry_at}.")
    if row.pull_request_url:
        details.append(row.pull_request_url)
    return details
