"""What a change is, in its authors' words: for a reviewer, the gate, the commit and a pull request."""

from collections.abc import Iterator, Mapping

from msgspec import Struct

from rolemux.tasks.digests import digest
from rolemux.tasks.family import Family
from rolemux.tasks.ids import unit_name
from rolemux.tasks.task import IntegrationKind, Race, Task


class Caveat(Struct, frozen=True, omit_defaults=True):
    """Something that an implementer could not run or verify."""

    text: str
    unit: str = ""

    @property
    def line(self) -> str:
        return f"{self.unit}: {self.text}" if self.unit else self.text


class WholeStory(Struct, frozen=True):
    """The story of a change, which for an integration includes its units'."""

    title: str
    description: str
    caveats: tuple[Caveat, ...]


def story_of(family: Family, task: Task) -> WholeStory:
    """An integration is described by what its units built, until its own implementer describes the whole."""
    own = tuple(map(Caveat, task.story.caveats))
    units = family.started_units if isinstance(task.kind, IntegrationKind) else []
    if not units:
        return WholeStory(task.story.title, task.story.description or task.story.summary, own)
    built = "\n\n".join(filter(None, (unit.story.description or unit.story.summary for unit in units)))
    only_title = units[0].story.title if len(units) == 1 else ""
    return WholeStory(
        task.story.title or only_title or family.root.story.title,
        task.story.description or built,
        (*_caveats_of_units(family), *own),
    )


def _caveats_of_units(family: Family) -> Iterator[Caveat]:
    # The implementer of a plan's only unit carries on in the integration, and its caveats with it.
    if family.plan.needs_no_integration_review:
        return
    for unit in family.started_units:
        for text in unit.story.caveats:
            yield Caveat(text, unit_name(unit.id))


def story_digest(task: Task) -> str:
    """A digest that changes whenever the task's own implementer tells the story differently."""
    return digest([task.story.title, task.story.description, task.story.caveats])


def race_line(race: Race, candidates: Mapping[str, Task]) -> str:
    """Who won a race, and why, for the gate's report."""
    who = f"Candidate {race.winner}"
    if winner := candidates.get(race.winner):
        who += f" ({winner.served_profile('implementer').label})"
    how = {
        "judge": f"The judge says: {race.reasons}",
        "checks": "No other passed the checks.",
        "person": "A person picked it.",
    }
    return f"{who} won a race of {len(race.labels)}. {how[race.chosen_by or 'person']}"
