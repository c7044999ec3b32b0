"""`diff`."""

import sys

import click

from rolemux.cli.options import task_argument
from rolemux.cli.output import reports, wants_json
from rolemux.cli.pager import page_diff
from rolemux.cli.printing import say
from rolemux.commands.diff import Diff, diff
from rolemux.outcome import Outcome
from rolemux.workspace.workspace import Workspace


def show_diff(outcome: Outcome[Diff]) -> None:
    patch = outcome.result.diff
    if not patch:
        say("No file has changed.", err=True)
    elif not sys.stdout.isatty():
        # Byte for byte, so that it can be piped to `git apply`.
        click.echo(patch.encode(errors="surrogateescape"), nl=False)
    else:
        page_diff(patch)


@click.command("diff")
@task_argument()
@reports(show_diff, read_only=True)
def diff_command(task_id: str) -> Outcome[Diff]:
    """Show a task's change."""
    return diff(Workspace.here(), task_id, with_binaries=not (wants_json() or sys.stdout.isatty()))
