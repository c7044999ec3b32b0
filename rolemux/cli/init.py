"""`init`."""

from pathlib import Path

import click

from rolemux.cli.options import confirmation, confirmed_option
from rolemux.cli.output import reports
from rolemux.cli.printing import say, say_next
from rolemux.commands.init import Proposal, init
from rolemux.config.disk import shortened
from rolemux.outcome import Outcome


def say_written(outcome: Outcome[Proposal]) -> None:
    if written := " and ".join(shortened(Path(file)) for file in outcome.result.written):
        say(f"Saved {written}. `rolemux configure` changes the models.")
    else:
        say("Everything is set already, so nothing was changed.")


def _show(outcome: Outcome[Proposal]) -> None:
    say_written(outcome)
    say_next('rolemux run "what to change" --quick')


@click.command("init")
@confirmed_option
@reports(_show)
def init_command(human_confirmed: bool) -> Outcome[Proposal]:
    """Set up the models, and this project's checks.

    It shows what it has found, asks once, and never overwrites a setting.
    """
    return init(Path.cwd(), confirmation(human_confirmed, default=True))
