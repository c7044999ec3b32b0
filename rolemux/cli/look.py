"""`status`, `list`, `log`, `diff` and `usage`."""

import sys

import click

from rolemux.cli import tables
from rolemux.cli.options import task_argument
from rolemux.cli.output import reports, wants_json
from rolemux.outcome import Outcome
from rolemux.workflow import looking
from rolemux.workflow.workspace import Workspace


@click.command("status")
@task_argument()
@click.option("--full", is_flag=True, help="Add the task's text, settings, sessions, verdicts and gates.")
@reports()
def status_command(task_id: str, full: bool) -> Outcome:
    """Show where a task stands and what comes next."""
    return looking.status(Workspace.here(), task_id, full=full)


@click.command("list")
@reports(tables.show_list)
def list_command() -> Outcome:
    """List the tasks, the newest first."""
    return looking.listing(Workspace.here())


@click.command("log")
@task_argument()
@reports(tables.show_log)
def log_command(task_id: str) -> Outcome:
    """Show a task's transitions."""
    return looking.log(Workspace.here(), task_id)


@click.command("diff")
@task_argument()
@reports(tables.show_diff)
def diff_command(task_id: str) -> Outcome:
    """Show a task's change."""
    return looking.diff(Workspace.here(), task_id, with_binaries=not (wants_json() or sys.stdout.isatty()))


@click.command("usage")
@task_argument()
@reports(tables.show_usage)
def usage_command(task_id: str) -> Outcome:
    """Show the requests and tokens that a task has used."""
    return looking.usage(Workspace.here(), task_id)
