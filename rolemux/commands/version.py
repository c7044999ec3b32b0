"""`version`."""

import click
from msgspec import Struct

from rolemux import __version__
from rolemux.commands.terminal.output import reports
from rolemux.commands.terminal.printing import say
from rolemux.outcome import Outcome


class Version(Struct, frozen=True):
    version: str


@click.command("version")
@reports(lambda outcome: say(f"rolemux {outcome.result.version}"), read_only=True)
def version_command() -> Outcome[Version]:
    """Show the version."""
    return Outcome(Version(__version__))
