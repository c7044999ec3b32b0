"""`models`: what the providers offer. It calls no model."""

import time
from pathlib import Path

import click
from msgspec import Struct

from rolemux.commands.terminal.options import complete_provider
from rolemux.commands.terminal.output import reports
from rolemux.commands.terminal.printing import say, say_next, say_table
from rolemux.config.files import load_config
from rolemux.errors import EXIT_FAILED, EXIT_USAGE, RoleMuxError
from rolemux.outcome import Advisory, Outcome
from rolemux.providers import catalog


class Offered(Struct, frozen=True):
    provider: str
    id: str
    label: str
    efforts: tuple[str, ...]
    speeds: tuple[str, ...]


class Offer(Struct, frozen=True):
    models: list[Offered]
    age_seconds: int


def list_models(folder: Path, runner: str | None, *, refresh: bool) -> Outcome[Offer]:
    config = load_config(folder)
    names = catalog.providers_at_hand(config) if runner is None else [runner]
    found = catalog.listings(names, config, refresh=refresh)
    if runner is not None and found[runner].problem:
        only = found[runner]
        failed = only.code not in ("BAD_CONFIG", "UNTRUSTED")
        exit_code = EXIT_FAILED if failed else EXIT_USAGE
        raise RoleMuxError(only.code, only.problem, exit_code=exit_code, retryable=failed)
    models, problems = [], []
    for name, listing in found.items():
        for model in listing.models:
            models.append(Offered(name, model.id, model.label, model.efforts, model.speeds))
        if listing.problem.startswith(name):
            problems.append(Advisory(listing.code, listing.problem))
        elif listing.problem:
            problems.append(Advisory(listing.code, f"{name}: {listing.problem}"))
    oldest = min((listing.asked_at for listing in found.values() if listing.models), default=time.time())
    return Outcome(Offer(models, round(time.time() - oldest))).advising(*problems)


def _show(outcome: Outcome[Offer]) -> None:
    rows = [
        (each.provider, each.id, " ".join(each.efforts), " ".join(each.speeds))
        for each in outcome.result.models
    ]
    if rows:
        say_table(("PROVIDER", "MODEL", "EFFORTS", "SPEEDS"), rows)
        say_next("rolemux configure")
    else:
        say("No models found. Install an agent CLI, set an API key, or name a provider with --runner.")
        say_next("rolemux doctor")


@click.command("models")
@click.option("--runner", metavar="P", shell_complete=complete_provider, help="Only this provider's models.")
@click.option("--refresh", is_flag=True, help="Wait for the providers instead of answering from the cache.")
@reports(_show, read_only=True)
def models_command(runner: str | None, refresh: bool) -> Outcome[Offer]:
    """List the models, efforts and speeds on offer.

    It asks the installed agent CLIs, and the APIs that are configured or have a key. It calls no model.
    """
    return list_models(Path.cwd(), runner, refresh=refresh)
