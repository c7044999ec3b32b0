"""`models`: what the providers offer. It calls no model."""

import time
from pathlib import Path

from msgspec import Struct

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
    if runner is not None and (only := found[runner]).problem:
        failed = only.code not in ("BAD_CONFIG", "UNTRUSTED")
        exit_code = EXIT_FAILED if failed else EXIT_USAGE
        raise RoleMuxError(only.code, only.problem, exit_code=exit_code, retryable=failed)
    models = [
        Offered(name, each.id, each.label, each.efforts, each.speeds)
        for name, listing in found.items()
        for each in listing.models
    ]
    oldest = min((listing.asked_at for listing in found.values() if listing.models), default=time.time())
    problems = [
        Advisory(each.code, each.problem if each.problem.startswith(name) else f"{name}: {each.problem}")
        for name, each in found.items()
        if each.problem
    ]
    return Outcome(Offer(models, round(time.time() - oldest))).advising(*problems)
