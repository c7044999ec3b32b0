"""`stats`: how each model has done in each role here."""

from msgspec import Struct

from rolemux.outcome import Advisory, Outcome
from rolemux.tasks.stats import ModelStats, profiles
from rolemux.workspace.workspace import Workspace


class Stats(Struct, frozen=True):
    profiles: list[ModelStats]


def stats(workspace: Workspace) -> Outcome[Stats]:
    unreadable: list[Advisory] = []
    found = profiles(workspace.families(unreadable))
    return Outcome(Stats(found)).advising(*unreadable)
