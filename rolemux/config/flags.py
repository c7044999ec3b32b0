"""Models that are named on the command line, and hold for one task."""

from collections.abc import Mapping
from pathlib import Path

from msgspec.structs import replace

from rolemux.config.schema import FALLBACK_ROLE, Config, ConfigRole, ProfileTable
from rolemux.tasks.roles import Profile


def with_models(config: Config, models: Mapping[ConfigRole, Profile]) -> Config:
    """A role that already has the named model keeps its effort and speed, which would not fit another."""
    profiles, origins = dict(config.values.profiles), dict(config.origins)
    for named, model in models.items():
        for role in (named, *(each for each in profiles if FALLBACK_ROLE.get(each) == named)):
            if role not in profiles or (profiles[role].provider, profiles[role].model) != (
                model.provider,
                model.model,
            ):
                usual = config.profile(role)
                fallback = tuple(each for each in (usual.fallback if usual else ()) if each != model.label)
                profiles[role] = ProfileTable(model.provider, model.model, fallback=fallback)
                origins[f"profiles.{role}"] = Path(f"--{named}")
    return replace(config, values=replace(config.values, profiles=profiles), origins=origins)
