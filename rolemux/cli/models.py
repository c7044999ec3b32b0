"""`models`."""

from pathlib import Path

import click

from rolemux.cli.options import complete_provider
from rolemux.cli.output import reports
from rolemux.cli.printing import say, say_next, say_table
from rolemux.commands.models import Offer, list_models
from rolemux.outcome import Outcome


def _show(outcome: Outcome[Offer]) -> None:
    rows = [
        (each.provider, each.id, " ".join(each.efforts), " ".join(each.speeds))
        for each in outcome.result.models
    ]
    if rows:
        say_table(("PROVIDER", "MODEL", "EFFORTS", "SPEEDS"), rows)
    else:
        say("No models found. Install an agent CLI, set an API key, or name a provider with --runner.")
    say_next("rolemux configure" if rows else "rolemux doctor")


@click.command("models")
@click.option("--runner", metavar="P", shell_complete=complete_provider, help="Only this provider's models.")
@click.option("--refresh", is_flag=True, help="Wait for the providers instead of answering from the cache.")
@reports(_show, read_only=True)
def models_command(runner: str | None, refresh: bool) -> Outcome[Offer]:
    """List the models, efforts and speeds on offer.

    It asks the installed agent CLIs, and the APIs that are configured or have a key. It calls no model.
    """
    return list_models(Path.cwd(), runner, refresh=refresh)
