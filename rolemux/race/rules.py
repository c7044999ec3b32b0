"""What each event of a race makes of its task and of its candidates. No I/O."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from rolemux.tasks.authoring import review_due, with_guidance
from rolemux.tasks.failed_checks import asks_about_a_check, see_output
from rolemux.tasks.family import result_of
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
    Work,
    with_agents,
    with_checks,
    with_kind,
    with_story,
    with_work,
)
from rolemux.tasks.turns import closed, halted, without_halt
from rolemux.text import one_line

LABELS = "abcdefghijklmnopqrstuvwxyz"


def as_a_race(task: Task, entrants: Sequence[Profile]) -> Task:
    """A new task as a race of these profiles."""
    return with_kind(task, race=Race(tuple(LABELS[: len(entrants)]), entrants=tuple(entrants)))


def candidate_task(root: Task, label: str, profile: Profile, home: str) -> Task:
    """One entrant's own task. It has no fallback, or the race would not show which model did the work."""
    profiles = root.settings.profiles | {"implementer": replace(profile, fallback=())}
    return replace(
        root,
        id=child_id(root.id, label),
        kind=CandidateKind(),
        home=home,
        settings=replace(root.settings, profiles=profiles),
        command="",
        state=Idle(),
        work=Work(base_commit=root.work.base_commit, stacked_on=root.work.stacked_on),
    )


def in_step(candidate: Task, root: Task) -> Task:
    """Gives a candidate that is still under way what a person has since said or changed about the task."""
    if candidate.phase == "raced" or candidate.is_running:
        return candidate
    for guidance in root.guidance:
        if guidance in candidate.guidance:
            continue
        candidate = with_guidance(candidate, guidance)
        if candidate.question:
            candidate = closed(candidate)
    if candidate.halt and candidate.halt.limit == "task_max_tokens":
        candidate = without_halt(candidate)
    if candidate.commands != root.commands and candidate.due and candidate.due.kind == "check":
        candidate = with_checks(replace(review_due(candidate), state=Idle(unfinished=True)), failures=0)
    settings = replace(candidate.settings, wait_on_limit_seconds=root.settings.wait_on_limit_seconds)
    candidate = with_checks(candidate, commands=root.checks.commands, generators=root.checks.generators)
    return replace(candidate, scope=root.scope, settings=settings)


def survivors(candidates: Mapping[str, Task]) -> list[str]:
    """The labels of the candidates whose checks have passed."""
    return [label for label, candidate in candidates.items() if result_of(candidate) == "passed"]


def trouble_of(candidate: Task) -> str:
    """Why a candidate has not passed, in a sentence. Empty if nothing is wrong."""
    if asks_about_a_check(candidate) and candidate.failed_check:
        return f"`{one_line(candidate.failed_check.command)}` fails. {see_output(candidate)}"
    if candidate.question:
        return f"It asks: {candidate.question}"
    if isinstance(candidate.state, Running) and (until := candidate.state.asleep.get("implementer")):
        return f"It sleeps until {until}. After `rolemux cancel {candidate.id}` the race goes on without it."
    return candidate.halt.message if candidate.halt else ""


def without_a_winner(root: Task, candidates: Mapping[str, Task]) -> Task:
    """A candidate's question becomes the task's, and every candidate hears the answer."""
    lines = ["No candidate has passed the checks."]
    for label, candidate in candidates.items():
        if isinstance(candidate.state, Asking):
            return replace(root, state=candidate.state)
        lines.append(f"{label}: {one_line(trouble_of(candidate), 200)}")
    return halted(root, Halt("failed", "NO_WINNER", "\n".join(lines)))


def with_race(root: Task, **changes: object) -> Task:
    assert root.race
    return with_kind(root, race=replace(root.race, **changes))


def judged(root: Task, winner: str, reasons: str) -> Task:
    return with_race(root, winner=winner, chosen_by="judge", judges_choice=winner, reasons=reasons)


def taken_over(root: Task, winner: Task) -> Task:
    """The task once it holds the winner's files. That model makes the fixes, in its session if it can."""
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
    """The task with a winner that a person chose. Of the last review, only their own requests stay."""
    root = gate_voided(root)
    for finding in root.review.findings:
        if finding.reviewer == PERSON:
            root = with_guidance(root, Guidance("feedback", finding.message))
    spending = []
    for row in root.agents.spending:
        if row.role == "implementer":
            row = replace(row, role="candidate")
        spending.append(row)
    root = with_race(root, winner=label, chosen_by="person", taken_over=False)
    root = with_agents(root, spending=tuple(spending), sessions={}, handovers=())
    root = with_story(root, reworked=False)
    root = with_checks(root, runs=(), failures=0, failed_to_start="")
    root = with_work(root, edited_between_turns={}, conflicts={})
    return replace(root, phase="implementing", state=Idle(), due=Due("start"), review=ReviewRecord())
