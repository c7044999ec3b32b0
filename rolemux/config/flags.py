"""Models that are named on the command line, and hold for one task."""

from collections.abc import Mapping
from pathlib import Path

from msgspec.structs import replace

from rolemux.config.schema import FALLBACK_ROLE, Config, ConfigRole, ProfileTable
from rolemux.tasks.roles import Profile


def with_models(config: Config, models: Mapping[ConfigRole, Profile]) -> Config:
    """`config` with the named models. A role keeps its effort and speed only if it has that model already."""
    profiles, origins = dict(config.values.profiles), dict(config.origins)
    untrusted = set(config.untrusted)
    for named, model in models.items():
        overruled = [named, *(role for role, fallback in FALLBACK_ROLE.items() if fallback == named)]
        untrusted -= {f"profiles.{role}" for role in overruled}
        followers = [role for role in profiles if FALLBACK_ROLE.get(role) == named]
        for role in (named, *followers):
            current = profiles.get(role)
            if current and current.provider == model.provider and current.model == model.model:
                continue
            fallback: tuple[str, ...] = ()
            if usual := config.profile(role):
                fallback = tuple(label for label in usual.fallback if label != model.label)
            profiles[role] = ProfileTable(model.provider, model.model, fallback=fallback)
            origins[f"profiles.{role}"] = Path(f"--{named}")
    values = replace(config.values, profiles=profiles)
    return replace(config, values=values, origins=origins, untrusted=frozenset(untrusted))
