"""`models`."""

import time
from pathlib import Path

import click

from rolemux.cli.options import complete_provider
from rolemux.cli.output import reports, say, say_next, say_table
from rolemux.errors import EXIT_FAILED, EXIT_USAGE, RoleMuxError
from rolemux.outcome import Advisory, Outcome


def _show(outcome: Outcome) -> None:
    rows = [
        (each["provider"], each["id"], " ".join(each["efforts"]), " ".join(each["speeds"]))
        for each in outcome.result["models"]
    ]
    if rows:
        say_table(("PROVIDER", "MODEL", "EFFORTS", "SPEEDS"), rows)
    else:
        say("No models found. Install an agent CLI, set an API key, or name a provider with --runner.")
    say_next("rolemux configure" if rows else "rolemux doctor")


@click.command("models")
@click.option("--runner", metavar="P", shell_complete=complete_provider, help="Only this provider's models.")
@click.option("--refresh", is_flag=True, help="Wait for the providers instead of answering from the cache.")
@reports(_show)
def models_command(runner: str | None, refresh: bool) -> Outcome:
    """List the models, efforts and speeds on offer.

    It asks the installed agent CLIs, and the APIs that are configured or have a key. It calls no model.
    """
    from rolemux.config.files import load_config
    from rolemux.providers import catalog

    config = load_config(Path.cwd())
    names = catalog.providers_at_hand(config) if runner is None else [runner]
    found = catalog.listings(names, config, refresh=refresh)
    if runner is not None and (only := found[runner]).problem:
        failed = only.code not in ("BAD_CONFIG", "UNTRUSTED")
        exit_code = EXIT_FAILED if failed else EXIT_USAGE
        raise RoleMuxError(only.code, only.problem, exit_code=exit_code, retryable=failed)
    models = [
        {"provider": name, "id": each.id, "label": each.label, "efforts": each.efforts, "speeds": each.speeds}
        for name, listing in found.items()
        for each in listing.models
    ]
    oldest = min((listing.asked_at for listing in found.values() if listing.models), default=time.time())
    problems = [
        Advisory(each.code, each.problem if each.problem.startswith(name) else f"{name}: {each.problem}")
        for name, each in found.items()
        if each.problem
    ]
    return Outcome({"models": models, "age_seconds": round(time.time() - oldest)}).advising(*problems)
