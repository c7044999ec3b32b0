"""The models that work on this machine as it is: those of signed-in agent CLIs and of local servers."""

import re
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from rolemux.config.schema import Config
from rolemux.errors import RoleMuxError
from rolemux.providers import catalog
from rolemux.providers.registry import installed_clis, open_provider
from rolemux.tasks.roles import Profile

_LOCAL_SERVERS = ("ollama", "lmstudio")
_VENDORS = {"anthropic": "claude|opus|sonnet|haiku", "openai": r"gpt|codex|\bo\d", "google": "gemini|gemma"}
# Claude Code lists its dearest model first. Every other catalog leads with its usual one.
_USUAL = "opus"
# The vendor picks a model for each request, and that may be the implementer's own.
_ANY_MODEL = "auto"


class AtHand(NamedTuple):
    models: list[Profile]
    """The most fitting first."""
    problems: dict[str, str]
    """Why an installed CLI offers none."""


def models_at_hand(config: Config) -> AtHand:
    clis = installed_clis()
    names = list(dict.fromkeys([*clis, *_LOCAL_SERVERS, *config.values.providers]))
    with ThreadPoolExecutor(len(names)) as pool:
        found = dict(zip(names, pool.map(lambda name: _offered(name, config), names), strict=True))
    models = [Profile(name, model) for name, (ids, _) in found.items() for model in ids]
    return AtHand(models, {name: found[name][1] for name in clis if not found[name][0]})


def usual_model(name: str) -> str | None:
    """Of an agent CLI as it comes. It is never one that the vendor has superseded."""
    if name == "claude":
        return _USUAL
    listing = catalog.cached(name, Config()) or catalog.discover(name, Config())
    return next(
        (model.id for model in listing.models if not model.successor and model.id != _ANY_MODEL), None
    )


def _offered(name: str, config: Config) -> tuple[list[str], str]:
    try:
        auth = open_provider(name, config).auth()
        if auth.state != "ready" or (catalog.is_api(name, config) and auth.billing != "local"):
            return [], auth.remedy
        listing = catalog.discover(name, config)
    except RoleMuxError as error:
        return [], error.message
    ids = [model.id for model in listing.models if not (model.successor or "embed" in model.id.lower())]
    ids = [each for each in ids if each != _ANY_MODEL]
    return sorted(ids, key=lambda each: each != _USUAL), listing.problem or "It lists no model."


def vendor_of(profile: Profile) -> str:
    """Who made the model, as far as its name tells: one CLI may offer those of several."""
    name = profile.label.lower()
    known = (vendor for vendor, signs in _VENDORS.items() if re.search(signs, name))
    return next(known, re.split(r"[^a-z]", name.rpartition("/")[2])[0])
