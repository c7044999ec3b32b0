"""`pr --follow`: watches a pull request, and has a follow-up mend it, until it is green."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from rolemux.commands.abandon import abandon
from rolemux.commands.commit import deliverable
from rolemux.commands.pr import pr
from rolemux.commands.rebase import rebase
from rolemux.commands.resume import resume
from rolemux.commands.terminal.options import on_a_terminal
from rolemux.commands.terminal.printing import say
from rolemux.commands.terminal.working import going_on, working
from rolemux.engine.detaching import detach_operation
from rolemux.engine.notifying import notified
from rolemux.engine.standing import standing
from rolemux.errors import EXIT_FAILED, RoleMuxError
from rolemux.github.fixes import latest_fix, lineage, next_fix, start_fix
from rolemux.github.watching import Clock, Conflict, Ending, Faults, Watcher
from rolemux.gitstore.commits import is_ancestor
from rolemux.gitstore.revisions import accept_as_a_trunk
from rolemux.outcome import Advisory, Confirm, Outcome, Problem
from rolemux.tasks.approval import approved_task
from rolemux.tasks.mending import (
    awaits_its_push,
    due_again,
    followed,
    found_nothing_to_mend,
    green,
    no_longer_followed,
    with_following,
)
from rolemux.tasks.pull_request import Following
from rolemux.tasks.standing import EXIT_CODES, Standing
from rolemux.tasks.task import Task
from rolemux.text import one_line
from rolemux.tree.removal import remove_worktree
from rolemux.workspace.workspace import Workspace

_CANCEL_POLL_SECONDS = 0.2


class PullOptions(NamedTuple):
    """The options of `pr`."""

    base: str | None = None
    draft: bool = False
    message: str | None = None
    signoff: bool = False


def deliver(
    workspace: Workspace, task_id: str, confirm: Confirm, options: PullOptions | None
) -> list[Advisory]:
    """Pushes the task, or its latest fix once that is approved, and records the commit to follow.

    Without `options`, as for `resume`, a commit that was pushed is not pushed again.
    """
    workspace = workspace.checkout
    name = latest_fix(workspace, task_id)
    family = workspace.family(name)
    if family.root.following and not approved_task(family) and family.root.phase != "abandoned":
        return []
    task = deliverable(workspace, family, name, "pr")
    if options is None and not awaits_its_push(task):
        return []
    known, options = task.following, options or PullOptions()
    if name != task_id:
        options = options._replace(message=None)
    with workspace.claim(family.root.id):
        if known and known.fix and not task.work.changed_files:
            # Every comment was disputed, so there are only replies to send.
            url, number, commit = known.url, known.number, task.work.base_commit or ""
            advisories = remove_worktree(workspace, name)
        else:
            outcome = pr(workspace, name, confirm, **options._asdict())
            pushed = outcome.result
            url, number, commit = pushed.pull_request_url, pushed.number, pushed.commit
            # A conflict gets a fix, so the advice to rebase does not hold.
            advisories = [each for each in outcome.advisories if each.code != "CONFLICT"]
            if pushed.status in ("opened", "updated"):
                workspace.announce(name, f"Pushed {commit[:12]} to {pushed.branch}")
        following = Following(url, number, imported=_take_over(workspace, task, url))
        change = partial(followed, following=following, commit=commit, now=Clock(workspace.interrupted).now())
        workspace.record(task.id, f"Follow {url} at {commit[:12]}", change)
    return advisories


def _take_over(workspace: Workspace, task: Task, url: str) -> dict[str, str]:
    """Ends the following of the earlier tasks of a pull request. Returns the comments that were imported."""
    imported: dict[str, str] = {}
    for family in reversed(list(lineage(workspace, workspace.family(task.id)))):
        member = family.integration or family.root
        if member.following is None or member.following.url != url:
            continue
        imported |= member.following.imported
        if (fix := next_fix(workspace, member)) and fix.following:
            imported |= fix.following.imported
        if member.id != task.id and member.following.is_open and not family.running:
            workspace.record(member.id, f"Leave the pull request to {task.id}", no_longer_followed)
    return imported


def follow(
    workspace: Workspace, task_id: str, *, deadline: float | None = None, detach: bool = False
) -> Outcome[Standing]:
    """Watches the commit that `deliver` has recorded, and drives any fix to its gate. It pushes nothing."""
    workspace = workspace.checkout
    family = workspace.family(latest_fix(workspace, task_id))
    name, task = family.root.id, approved_task(family)
    if task is None:
        return _drive_fix(workspace, family.root, detach=detach)
    deliverable(workspace, family, name, "pr")
    if awaits_its_push(task):
        return standing(workspace, name)
    with workspace.claim(name):
        assert task.following
        change = partial(due_again, imported=_take_over(workspace, task, task.following.url))
        task = workspace.record(task.id, "Follow the pull request again", change)
        if detach:
            return detach_operation(workspace, name, "follow")
        with _interrupted_by_cancel(workspace, name):
            watcher = Watcher(workspace, task, Clock(workspace.interrupted))
            try:
                outcome = _act_on(workspace, name, watcher.watch(deadline), watcher.progress)
            except RoleMuxError as error:
                outcome = _stop(workspace, name, Problem(error.code, error.message, error.retryable))
            return outcome.advising(*watcher.advisories.values())


def _act_on(workspace: Workspace, name: str, ending: Ending, progress: str) -> Outcome[Standing]:
    task = workspace.gate_owner(name)
    if isinstance(ending, Problem):
        return _stop(workspace, name, ending)
    if isinstance(ending, Faults | Conflict):
        fix = start_fix(workspace, task, ending)
        if isinstance(fix, Problem):
            return _stop(workspace, name, fix)
        workspace.record(task.id, f"Wait for {fix.id}", partial(with_following, state="mending"))
        workspace.announce(fix.id, fix.text)
        return _drive_fix(workspace, fix, detach=False)
    if ending == "green":
        workspace.record(task.id, "The pull request is green", green)
        workspace.announce(name, "The pull request is green. Merging it is up to you.")
        return notified(workspace, standing(workspace, name), "pr")
    if ending in ("merged", "closed"):
        workspace.record(task.id, f"The pull request is {ending}", no_longer_followed)
        outcome = standing(workspace, name).with_fields(status=ending)
        return outcome.advising(Advisory(ending.upper(), f"The pull request has been {ending}."))
    outcome = standing(workspace, name)
    if workspace.interrupted.is_set():
        message = "Interrupted. The pull request stays open."
        return outcome.failing(RoleMuxError("INTERRUPTED", message, exit_code=EXIT_FAILED, retryable=True))
    waiting = Problem("IN_FLIGHT", f"The pull request is not green yet: {progress}", retryable=True)
    outcome = outcome.with_fields(status="in_flight").advising(Advisory("NOT_GREEN", waiting.message))
    return replace(outcome, exit_code=EXIT_CODES["in_flight"], error=waiting)


def _stop(workspace: Workspace, name: str, problem: Problem) -> Outcome[Standing]:
    stopped = partial(with_following, state="stopped", problem=problem)
    workspace.record(workspace.gate_owner(name).id, f"Stop following: {problem.message}", stopped)
    return notified(workspace, standing(workspace, name), "pr")


def _drive_fix(workspace: Workspace, fix: Task, *, detach: bool) -> Outcome[Standing]:
    """Takes a fix to its gate. The fix of a conflict moves to the base branch first."""
    onto = fix.following and fix.following.fix and fix.following.fix.onto
    if onto and not is_ancestor(workspace.repo, onto, fix.work.base_commit):
        accept_as_a_trunk(workspace.repo, onto)
        moved = rebase(workspace, fix.id, onto, detach=detach)
        if moved.exit_code or moved.result.status == "in_flight":
            return moved
    outcome = resume(workspace, fix.id, detach=detach, command="pr")
    fix = workspace.tasks.load(fix.id)
    return _give_up(workspace, fix) if found_nothing_to_mend(fix) else outcome


def _give_up(workspace: Workspace, fix: Task) -> Outcome[Standing]:
    """Ends a fix that has no change, so that the next look is at GitHub, where a rerun may have passed."""
    assert fix.follows
    said = one_line(fix.story.summary, 600)
    message = (
        f'The implementer changed nothing for the failed checks, and said: "{said}" '
        "If the change is not their cause, run them again on GitHub."
    )
    advisories = abandon(workspace, fix.id).advisories
    with workspace.claim(fix.follows):
        return _stop(workspace, fix.follows, Problem("NOT_MENDED", message)).advising(*advisories)


@contextmanager
def _interrupted_by_cancel(workspace: Workspace, task_id: str) -> Iterator[None]:
    """Lets `cancel` on the followed task stop the waiting, and the fix that comes of it."""
    is_over = threading.Event()

    def listen() -> None:
        while not is_over.wait(_CANCEL_POLL_SECONDS):
            if workspace.claims.is_cancelled(task_id):
                workspace.interrupted.set()

    threading.Thread(target=listen, daemon=True).start()
    try:
        yield
    finally:
        is_over.set()


def push_and_follow(
    task_id: str,
    confirm: Confirm,
    options: PullOptions | None,
    *,
    timeout: float | None = None,
    detach: bool = False,
) -> Outcome[Standing]:
    """The whole command. On a terminal it goes round again after each fix that the person approves."""
    is_attended = on_a_terminal() and not detach
    deadline = None if timeout is None else Clock(threading.Event()).now() + timeout
    while True:
        # Apart from the live view, since a push may have to ask the person.
        with working() as workspace:
            advisories = deliver(workspace, task_id, confirm, options)
        if is_attended:
            for advisory in advisories:
                say(f"note: {advisory.message}", fg="yellow", err=True)
        outcome = going_on(partial(follow, task_id=task_id, deadline=deadline, detach=detach), detach=detach)
        if not is_attended:
            return outcome.advising(*advisories)
        task_id, options = outcome.about.id, PullOptions(signoff=bool(options and options.signoff))
        if outcome.exit_code or not awaits_its_push(workspace.gate_owner(task_id)):
            return outcome
