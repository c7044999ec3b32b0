"""What a person can change about a task that is under way."""

from msgspec.structs import replace

from rolemux.tasks.authoring import directed, review_due
from rolemux.tasks.gates import gate_voided
from rolemux.tasks.roles import Profile
from rolemux.tasks.scope import Scope
from rolemux.tasks.task import Direction, Halt, Task, role_of
from rolemux.tasks.turns import closed, without_sessions


def _under_review_again(task: Task, why: str) -> Task:
    return gate_voided(
        task, Halt("review_needed", "REVIEW_NEEDED", f"{why}, so the change needs a new review.")
    )


def scope_extended(task: Task, added: Scope, already_modified: tuple[str, ...]) -> Task:
    note = Direction("note", f"The scope now also includes: {', '.join(added.entries)}.")
    task = replace(
        directed(task, note),
        scope=(*task.scope, *added.entries),
        already_modified=(*task.already_modified, *already_modified),
        out_of_scope=tuple(path for path in task.out_of_scope if not added.covers(path)),
    )
    halt = task.halt
    if halt and halt.code == "SCOPE_VIOLATION" and halt.seat == "implementer":
        task = replace(task, halt=None if all(map(added.covers, halt.paths)) else halt)
    return _under_review_again(task, "The scope grew")


def commands_amended(task: Task, checks: tuple[str, ...], generate: tuple[str, ...]) -> Task:
    if (checks, generate) == (task.checks, task.generate):
        return task
    task = replace(task, checks=checks, generate=generate, check_runs=(), check_failures=0)
    note = Direction("note", "The commands are now: " + "; ".join(f"`{each}`" for each in task.commands))
    task = directed(task, note)
    if task.brief and task.brief.kind == "check":
        # The failure that was to be fixed may have been the old check's own fault.
        return replace(review_due(task), unfinished=True)
    return _under_review_again(task, "The checks changed")


def profile_amended(task: Task, seat: str, profile: Profile) -> Task:
    settings = task.settings
    same_model = task.has_profile(seat) and task.profile(seat).label == profile.label
    if seat.startswith("panel_"):
        panel = (profile if each == seat else task.profile(each) for each in task.reviewers[1:])
        settings = replace(settings, panel=tuple(panel))
    else:
        settings = replace(settings, profiles=settings.profiles | {role_of(seat): profile})
    task = replace(task, settings=settings)
    if task.halt and task.halt.status == "failed" and task.halt.seat == seat and not task.halt.paths:
        task = replace(task, halt=None)
    if same_model:
        return task
    ballots = {each: ballot for each, ballot in task.ballots.items() if each != seat}
    return replace(without_sessions(task, seat), ballots=ballots)


def adopted(task: Task, note: str) -> Task:
    task = directed(task, Direction("note", f"A person finished these files by hand: {note}"))
    return closed(replace(review_due(task), summary=note, written_by="", baseline_fixed=True))


def abandoned(task: Task) -> Task:
    return replace(closed(gate_voided(task)), phase="abandoned", halt=None, question="", ballots={})
