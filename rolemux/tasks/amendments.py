"""What a person can change about a task that is under way."""

from msgspec.structs import replace

from rolemux.tasks.authoring import answered, review_due, with_guidance
from rolemux.tasks.gates import gate_voided
from rolemux.tasks.needs import Needs
from rolemux.tasks.roles import Profile
from rolemux.tasks.scope import Scope
from rolemux.tasks.task import (
    Guidance,
    Halt,
    Idle,
    IntegrationKind,
    Task,
    base_role,
    with_checks,
    with_review,
    with_story,
    with_work,
)
from rolemux.tasks.turns import closed, without_halt, without_sessions
from rolemux.text import printable


def _under_review_again(task: Task, why: str) -> Task:
    return gate_voided(
        task, Halt("review_needed", "REVIEW_NEEDED", f"{why}, so the change needs a new review.")
    )


def scope_extended(task: Task, added: Scope) -> Task:
    note = Guidance("note", f"The scope now also includes: {', '.join(added.entries)}.", scope=added.entries)
    task = replace(with_guidance(task, note), scope=(*task.scope, *added.entries))
    task = with_work(
        task,
        out_of_scope=tuple(path for path in task.work.out_of_scope if not added.covers(path)),
    )
    halt = task.halt
    is_violation = halt and halt.code == "SCOPE_VIOLATION" and halt.role == "implementer"
    if halt and is_violation and all(map(added.covers, halt.paths)):
        task = without_halt(task)
    return _under_review_again(task, "The scope grew")


def commands_amended(task: Task, checks: tuple[str, ...], generate: tuple[str, ...]) -> Task:
    """The task with other commands.

    `checks` take the place of all the task's checks, a planner's included.
    """
    if (checks, generate) == (task.all_checks, task.checks.generators):
        return task
    ever = dict.fromkeys((*task.checks.dropped, *task.all_checks))
    planners = set(task.all_checks) - set(task.checks.commands)
    task = with_checks(
        task,
        commands=tuple(each for each in checks if each not in planners),
        dropped=tuple(each for each in ever if each not in checks),
        generators=generate,
        runs=(),
        failures=0,
        failed_to_start="",
    )
    commands = "; ".join(f"`{each}`" for each in (*generate, *checks)) or "none"
    task = with_guidance(task, Guidance("note", f"The commands are now: {commands}"))
    if task.due and task.due.kind == "check":
        # The failure that was to be fixed may have been the old check's own fault.
        return replace(review_due(task), state=Idle(unfinished=True))
    if task.is_plan:
        return task  # The plan is the one that was reviewed, and no check has run yet.
    return _under_review_again(task, "The checks changed")


def needs_lines(needs: Needs) -> list[str]:
    """What a yes grants, for the person who gives it. No line break in a command can pose as an entry."""
    lines = [f"Change {path}" for path in needs.paths]
    lines += [f"Run once, now: {each}" for each in needs.run_now if each not in needs.commands]
    lines += [f"Run before each review: {each}" for each in needs.commands]
    lines += [f"Go on without the check: {each}" for each in needs.without_checks]
    lines += [f"Let this repository's checks, generators and set-up reach {host}" for host in needs.hosts]
    lines += [f"Let this repository's commands reach port {port} of this machine" for port in needs.ports]
    lines += [f"Let this repository's commands read {path}" for path in needs.readable]
    if needs.large_copy:
        lines.append("Copy the dependencies into the task's worktree")
    return [printable(line).replace("\n", "\\n") for line in lines]


def granted(task: Task, needs: Needs) -> Task:
    """The task with the paths and commands that it asked for.

    A plan has no scope of its own, so its planner only hears of the paths.
    """
    if needs.paths and task.is_plan:
        task = with_guidance(task, Guidance("note", f"The units may change: {', '.join(needs.paths)}."))
    elif paths := tuple(path for path in needs.paths if path not in task.scope):
        task = scope_extended(task, Scope(paths))
    if commands := tuple(each for each in needs.commands if each not in task.commands):
        named = "; ".join(f"`{each}`" for each in commands)
        note = Guidance("note", f"From now on, RoleMux runs these before the checks: {named}")
        task = with_checks(with_guidance(task, note), generators=(*task.checks.generators, *commands))
    if needs.run_now:
        task = with_checks(task, run_now=needs.run_now)
    if task.story.caveats:
        ask = "Verify what you could not before, and give `caveats` anew, with only those that still hold."
        task = with_story(with_guidance(task, Guidance("note", ask)), caveats_outdated=True)
    return task


def ran_now(task: Task, note: str) -> Task:
    """The task once the granted installs have run. `note` tells the implementer how that went."""
    return with_checks(with_guidance(task, Guidance("note", note)), run_now=())


def access_granted(task: Task, answer: str) -> Task:
    """The task after a yes to a host, a port or a path. What failed for want of it runs again at once."""
    needs = task.needs or Needs()
    has_failed = task.due is not None and task.due.kind == "check"
    is_for_the_implementer = bool(needs.paths or needs.commands or needs.run_now)
    if task.checks.run_now or not (has_failed or is_for_the_implementer or needs.ports or needs.readable):
        return closed(task)  # Only set-up or a granted install has asked.
    allowed = f"The sandbox now allows: {', '.join(needs.access)}."
    if needs.hosts:
        allowed += " Hosts are open to the task's own commands, and not to your shell."
    note = Guidance("note", allowed)
    task = answered(with_guidance(granted(task, needs), note), answer)
    if is_for_the_implementer or not has_failed:
        return task
    task = with_checks(task, failures=0)
    if not (task.story.caveats and task.due):
        return review_due(task)
    # Only the implementer can say which of its caveats the grant has ended. The failure is not its to mend.
    if task.failed_check and task.failed_check.command in task.checks.generators:
        task = with_checks(task, run_now=(task.failed_check.command,))
    return replace(task, due=task.due and replace(task.due, delivered=True))


def without_checks(task: Task, dropped: tuple[str, ...]) -> Task:
    kept = tuple(each for each in task.all_checks if each not in dropped)
    return commands_amended(task, kept, task.checks.generators)


def lacking(task: Task) -> list[str]:
    """What the open question asks for, and no grant, `scope extend` or `amend` has given yet."""
    needs, scope = task.needs or Needs(), Scope(task.scope)
    missing = []
    if not task.is_plan:
        missing += [path for path in needs.paths if not scope.covers(path)]
    for command in dict.fromkeys((*needs.run_now, *needs.commands)):
        if command not in task.commands:
            missing.append(f"`{command}`")
    for check in needs.without_checks:
        missing.append(f"going on without `{check}`")
    return missing + needs.access


def profile_amended(task: Task, role: str, profile: Profile) -> Task:
    settings = task.settings
    same_model = task.has_profile(role) and task.profile(role).label == profile.label
    if role.startswith("panel_"):
        panel = (profile if each == role else task.profile(each) for each in task.reviewers[1:])
        settings = replace(settings, panel=tuple(panel))
    else:
        settings = replace(settings, profiles=settings.profiles | {base_role(role): profile})
    task = replace(task, settings=settings)
    if task.halt and task.halt.status == "failed" and task.halt.role == role and not task.halt.paths:
        task = without_halt(task)
    if same_model:
        return task
    pending_reviews = {each: review for each, review in task.review.pending.items() if each != role}
    return with_review(without_sessions(task, role), pending=pending_reviews)


def adopted(task: Task, note: str) -> Task:
    task = with_guidance(task, Guidance("note", f"A person finished these files by hand: {note}"))
    if not isinstance(task.kind, IntegrationKind) or task.story.description:
        task = with_story(task, description=f"{task.story.description}\n\n{note}".strip())
    task = with_story(review_due(task), summary=note, written_by="")
    return closed(with_work(task, baseline_fixed=True))


def abandoned(task: Task) -> Task:
    task = with_review(gate_voided(task), pending={})
    return replace(closed(task), phase="abandoned")
