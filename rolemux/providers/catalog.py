"""Which models each provider offers: asked of the provider, kept in a cache, renewed behind the scenes."""

import hashlib
import os
import shutil
import sys
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from rolemux.config.disk import home_folder, replace_text
from rolemux.config.files import load_config
from rolemux.config.schema import CONFIG_ROLES, Config
from rolemux.errors import RoleMuxError
from rolemux.process.daemon import start_daemon
from rolemux.process.locks import FileLock
from rolemux.providers.api.endpoint import VENDORS, find_endpoint
from rolemux.providers.naming import CLAUDE_FAMILIES, is_same_model
from rolemux.providers.protocol import Model
from rolemux.providers.registry import AGENT_CLIS, MODEL_APIS, check_provider, installed_clis, open_provider
from rolemux.tasks.roles import Profile


class Listing(Struct, frozen=True):
    models: tuple[Model, ...] = ()
    asked_at: float = 0
    code: str = ""
    problem: str = ""
    """Why the provider could not say. It is cached too, or a signed-out one would slow every listing."""


def is_api(name: str, config: Config) -> bool:
    kind = settings.kind if (settings := config.values.providers.get(name)) else None
    return kind == "openai" if kind else name in MODEL_APIS


def providers_in_roles(config: Config) -> list[str]:
    """In the order of the configuration, which `profiles_in_use` does not keep."""
    seated = [each.provider or "" for each in config.values.profiles.values()]
    return list(dict.fromkeys([*seated, *(member.provider for member in config.values.panel)]))


def profiles_in_use(config: Config) -> list[Profile]:
    """Of the roles and the panel."""
    return [*filter(None, map(config.profile, CONFIG_ROLES)), *config.values.panel]


def fallbacks_in_use(config: Config) -> list[Profile]:
    return [fallback for each in profiles_in_use(config) for fallback in each.fallback_profiles]


def providers_at_hand(config: Config) -> list[str]:
    """Those that are installed, are named in the configuration, or have a key or an address set."""
    with_variables = [
        name
        for name in MODEL_APIS
        if any(map(os.environ.get, (*VENDORS[name].key_variables, VENDORS[name].url_variable)))
    ]
    named = [*providers_in_roles(config), *config.provider_names]
    return list(dict.fromkeys([*installed_clis(), *named, *with_variables]))


def doubt_about(profile: Profile, offered: Sequence[Model], config: Config, *, subscribed: bool) -> str:
    """Why the provider's catalog suggests that this model is retired or withheld, or nothing."""
    name = profile.model
    if listed := next((model for model in offered if model.id == name), None):
        return f"superseded by {listed.successor}, and may be retired" if listed.successor else ""
    if offered and (profile.provider == "opencode" or config.provider(profile.provider).kind == "acp"):
        return "not among the agent's models, so every turn on it would fail"
    # A key or a gateway may serve more than an agent's own catalog holds.
    if not (offered and (subscribed or is_api(profile.provider, config))):
        return ""
    if profile.provider == "claude" and name not in CLAUDE_FAMILIES:
        return ""  # Claude Code lists only those aliases.
    expected = config.provider(profile.provider).aliases.get(name, name)
    if any(is_same_model(expected, model.id) for model in offered):
        return ""
    return "not in the provider's catalog, so it may be retired or withheld"


def cached(name: str, config: Config) -> Listing | None:
    file = _cache_file(name, config)
    try:
        return msgspec.json.decode(file.read_bytes(), type=Listing)
    except (OSError, ValueError):
        return None


def discover(name: str, config: Config) -> Listing:
    """Asks the provider. A failure never displaces models that the cache already holds."""
    provider = open_provider(name, config)
    try:
        listing = Listing(tuple(provider.models()), time.time())
    except RoleMuxError as error:
        listing = Listing((), time.time(), error.code, error.message)
    if not (listing.problem and (known := cached(name, config)) and known.models):
        with suppress(OSError):  # A read-only HOME only makes the next answer slower.
            replace_text(_cache_file(name, config), msgspec.json.encode(listing).decode(), durable=False)
    return listing


def listings(names: Sequence[str], config: Config, *, refresh: bool) -> dict[str, Listing]:
    """Waits only for the providers that the cache does not know, or for all of them with `refresh`."""
    from_cache: list[str] = []

    def listing_of(name: str) -> Listing:
        try:
            known = None if refresh else cached(name, config)
            if known is None or (len(names) == 1 and not known.models):
                return discover(name, config)
        except RoleMuxError as error:
            return Listing(code=error.code, problem=error.message)
        from_cache.append(name)
        return known

    with ThreadPoolExecutor(len(names) or 1) as pool:
        found = dict(zip(names, pool.map(listing_of, names), strict=True))
    if from_cache:
        start_daemon(__name__, *from_cache)
    return found


def _cache_file(name: str, config: Config) -> Path:
    """One for each program or address that a name may stand for. Raises UNTRUSTED before any is read."""
    check_provider(name, config)
    settings = config.provider(name)
    if is_api(name, config):
        source = find_endpoint(name, settings, os.environ).url
    else:
        programs = settings.command or AGENT_CLIS.get(name, (name,))[-1:]
        source = os.path.abspath(shutil.which(os.path.expanduser(programs[0])) or os.devnull)
    identity = hashlib.sha256(repr((settings, source)).encode()).hexdigest()
    return home_folder() / "cache" / "models" / f"{name}-{identity[:16]}.json"


def _renew(names: Sequence[str]) -> None:
    """It reads the configuration for itself, so trust is judged again at the moment of running."""
    config = load_config(Path.cwd())

    def renew(name: str) -> None:
        with suppress(RoleMuxError, OSError):
            lock = FileLock(_cache_file(name, config).with_suffix(".lock"))
            if lock.try_acquire():
                discover(name, config)
                lock.release()

    with ThreadPoolExecutor(len(names)) as pool:
        list(pool.map(renew, names))


if __name__ == "__main__":
    _renew(sys.argv[1:])
