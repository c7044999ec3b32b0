"""A race: several implementers try one task, and the task takes over the winner's change."""

from collections.abc import Mapping
from typing import Literal

from msgspec.structs import replace

from rolemux.tasks.authoring import review_due, with_guidance
from rolemux.tasks.failed_checks import asks_about_a_check, see_output
from rolemux.tasks.gates import gate_voided
from rolemux.tasks.ids import child_id
from rolemux.tasks.roles import Profile
from rolemux.tasks.task import (
    PERSON,
    Asking,
    CandidateKind,
    Due,
    Guidance,
    Halt,
    Idle,
    Race,
    ReviewRecord,
    Running,
    Task,
    with_agents,
    with_checks,
    with_kind,
    with_story,
    with_work,
)
from rolemux.tasks.turns import closed, halted, without_halt
from rolemux.text import one_line

LABELS = "abcdefghijklmnopqrstuvwxyz"
Result = Literal["passed", "failed_checks", "stopped", "unfinished"]


def candidate_task(root: Task, label: str, profile: Profile, home: str) -> Task:
    """It has no fallback, or the race would not show which model did the work."""
    profiles = root.settings.profiles | {"implementer": replace(profile, fallback=())}
    settings = replace(root.settings, profiles=profiles)
    return replace(root, id=child_id(root.id, label), kind=CandidateKind(), home=home, settings=settings)


def in_step(candidate: Task, root: Task) -> Task:
    """Gives a candidate that is still under way what a person has since said or changed about the task."""
    if candidate.phase == "raced" or candidate.is_running:
        return candidate
    for guidance in (each for each in root.guidance if each not in candidate.guidance):
        candidate = with_guidance(candidate, guidance)
        candidate = closed(candidate) if candidate.question else candidate
    if candidate.halt and candidate.halt.limit == "task_max_tokens":
        candidate = without_halt(candidate)
    if candidate.commands != root.commands and candidate.due and candidate.due.kind == "check":
        candidate = with_checks(replace(review_due(candidate), state=Idle(unfinished=True)), failures=0)
    settings = replace(candidate.settings, wait_on_limit_seconds=root.settings.wait_on_limit_seconds)
    candidate = with_checks(candidate, commands=root.checks.commands, generators=root.checks.generators)
    return replace(candidate, scope=root.scope, settings=settings)


def finished(candidate: Task) -> Task:
    """Its checks have passed. Only a winner is reviewed, as the race's own task."""
    return replace(closed(candidate), phase="raced")


def result_of(candidate: Task) -> Result:
    if candidate.phase == "raced":
        return "passed"
    if candidate.failed_check and not candidate.is_running:
        return "failed_checks"
    return "stopped" if candidate.halt or candidate.question else "unfinished"


def survivors(candidates: Mapping[str, Task]) -> list[str]:
    return [label for label, candidate in candidates.items() if result_of(candidate) == "passed"]


def trouble_of(candidate: Task) -> str:
    if asks_about_a_check(candidate) and candidate.failed_check:
        return f"`{one_line(candidate.failed_check.command)}` fails. {see_output(candidate)}"
    if candidate.question:
        return f"It asks: {candidate.question}"
    if isinstance(candidate.state, Running) and (until := candidate.state.asleep.get("implementer")):
        return f"It sleeps until {until}. After `rolemux cancel {candidate.id}` the race goes on without it."
    return candidate.halt.message if candidate.halt else ""


def without_a_winner(root: Task, candidates: Mapping[str, Task]) -> Task:
    """A candidate's question becomes the task's, and every candidate hears the answer."""
    if asking := [each.state for each in candidates.values() if isinstance(each.state, Asking)]:
        return replace(root, state=asking[0])
    reasons = (f"{label}: {one_line(trouble_of(each), 200)}" for label, each in candidates.items())
    return halted(
        root, Halt("failed", "NO_WINNER", "\n".join(["No candidate has passed the checks.", *reasons]))
    )


def with_race(root: Task, **changes: object) -> Task:
    assert root.race
    return with_kind(root, race=replace(root.race, **changes))


def judged(root: Task, winner: str, reasons: str) -> Task:
    return with_race(root, winner=winner, chosen_by="judge", judges_choice=winner, reasons=reasons)


def taken_over(root: Task, winner: Task) -> Task:
    """Once the winner's files are the task's. Its model makes the fixes, in its own session if it can."""
    profile, usual = winner.profile("implementer"), root.profile("implementer")
    fallback = tuple(each for each in usual.fallback if each != profile.label)
    profiles = root.settings.profiles | {"implementer": replace(profile, fallback=fallback)}
    # Not `established`: a provider that cannot resume in another folder is simply briefed afresh.
    sessions = {
        role: replace(session, established=False, guidance_sent=0)
        for role, session in winner.agents.sessions.items()
    }
    root = with_race(root, taken_over=True)
    root = replace(root, settings=replace(root.settings, profiles=profiles))
    root = replace(root, story=replace(winner.story, reworked=root.story.reworked))
    root = with_agents(root, sessions=sessions)
    root = with_work(root, generated=winner.work.generated)
    return closed(review_due(root))


def picked(root: Task, label: str) -> Task:
    """The earlier winner's review says nothing of this one. Only what a person asked for stays."""
    root = gate_voided(root)
    for finding in (each for each in root.review.findings if each.reviewer == PERSON):
        root = with_guidance(root, Guidance("feedback", finding.message))
    spending = tuple(
        replace(row, role="candidate") if row.role == "implementer" else row for row in root.agents.spending
    )
    root = with_race(root, winner=label, chosen_by="person", taken_over=False)
    root = with_agents(root, spending=spending, sessions={}, handovers=())
    root = with_story(root, reworked=False)
    root = with_checks(root, runs=(), failures=0, failed_to_start="")
    root = with_work(root, edited_between_turns={}, conflicts={})
    return replace(root, phase="implementing", state=Idle(), due=Due("start"), review=ReviewRecord())


def race_line(race: Race, candidates: Mapping[str, Task]) -> str:
    winner = candidates.get(race.winner)
    who = f"Candidate {race.winner}" + (f" ({winner.served_profile('implementer').label})" if winner else "")
    how = {
        "judge": f"The judge says: {race.reasons}",
        "checks": "No other passed the checks.",
        "person": "A person picked it.",
    }
    return f"{who} won a race of {len(race.labels)}. {how[race.chosen_by or 'person']}"
