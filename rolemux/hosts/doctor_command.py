"""`doctor`."""

import shutil
import textwrap
from pathlib import Path

import click

from rolemux.commands.terminal.output import reports
from rolemux.commands.terminal.printing import say, styled
from rolemux.hosts.doctor import Checkup, check_up
from rolemux.outcome import Outcome
from rolemux.process.worker import refuse_in_worker
from rolemux.text import counted

_COLOURS = {"ok": "green", "warning": "yellow", "failed": "red"}


def _show(outcome: Outcome[Checkup]) -> None:
    checks = outcome.result.checks
    width = max(len(check.name) for check in checks)
    indent = " " * (width + 11)
    for check in checks:
        status = styled(f"{check.status:<7}", fg=_COLOURS[check.status])
        click.echo(f"{status}  {styled(check.name.ljust(width), bold=True)}  {styled(check.detail)}")
        if check.caveat:
            columns = shutil.get_terminal_size().columns
            say(
                textwrap.fill(check.caveat, columns, initial_indent=indent, subsequent_indent=indent),
                dim=True,
            )
        if check.remedy:
            # Not wrapped, so that its command can be pasted.
            say(indent + check.remedy, fg="cyan")
    failures = sum(not check.ok for check in checks)
    say(f"\nNot ready: {counted(failures, 'check')} failed." if failures else "\nReady.", bold=True)


@click.command("doctor")
@click.option("--live", is_flag=True, help="Also make one tiny real turn for each role. This costs tokens.")
@reports(_show, read_only=True)
def doctor_command(live: bool) -> Outcome[Checkup]:
    """Check git, the configuration, logins and skills.

    Without --live it calls no model. It exits 0 whatever it finds.
    """
    if live:
        refuse_in_worker()
        say(
            "Each role and each fallback will make one tiny real turn, which costs tokens.",
            fg="yellow",
            err=True,
        )
    return check_up(Path.cwd(), live=live)
