"""`rebase`: moves a task onto another commit."""

from functools import partial

import click
from msgspec.structs import replace

from rolemux.commands.finishing import reopen_the_plan
from rolemux.commands.resume import resume
from rolemux.commands.terminal.options import detach_option, task_argument
from rolemux.commands.terminal.output import reports
from rolemux.commands.terminal.working import working
from rolemux.engine.branch_fixes import branch_of, tip_of
from rolemux.engine.landing import check_landing, has_passed_on
from rolemux.engine.recovery import recovered
from rolemux.engine.setting_up import build_worktree
from rolemux.engine.standing import reported
from rolemux.errors import RoleMuxError
from rolemux.gitstore.changes import diff, read_change, write_snapshot
from rolemux.gitstore.diffs import renames
from rolemux.gitstore.merging import carry
from rolemux.outcome import Advisory, Outcome, Paths
from rolemux.tasks.children import with_authors_session
from rolemux.tasks.family import Family
from rolemux.tasks.rebasing import Carried, rebased, rechecked
from rolemux.tasks.standing import Standing
from rolemux.tasks.steps import refusal
from rolemux.tasks.task import AUTHORING, Task, with_work
from rolemux.text import listed
from rolemux.tree.landing import ApprovedChange, beyond_review
from rolemux.tree.others_code import fewer_rights
from rolemux.tree.persons_work import save_commits_and_staged
from rolemux.tree.place import commit_named, has_worktree, is_mirrored, line_here, require_trusted
from rolemux.tree.rebasing import move_onto
from rolemux.tree.recorded import noted_commit, recorded_change
from rolemux.tree.restoring import ground_for_checks
from rolemux.tree.sync import Sync, syncing
from rolemux.workspace.workspace import Workspace, timestamp


def rebase(
    workspace: Workspace, task_id: str, onto: str | None = None, *, detach: bool = False
) -> Outcome[Standing]:
    """Moves a task onto another commit, and checks its change there.

    The line moves first and the record follows it, so that a repeat finishes a killed rebase.
    """
    if onto is None and (branch := branch_of(workspace, workspace.tasks.load(task_id))):
        onto = tip_of(workspace, branch)
    commit = commit_named(workspace.checkout, onto, "--onto")
    with workspace.claiming(workspace.family(task_id).members):
        family = workspace.family(task_id)
        _require_movable(workspace, family, commit)
        family = _off_abandoned_tasks(workspace, family)
        task = family.integration or family.root
        line = line_here(workspace, task)
        done = "was already on" if line and line.base == commit else "is now on"
        task, carried, saved = _move(workspace, family, task, commit)
        saved += fewer_rights(workspace, task)
        if has_worktree(workspace, task):
            with syncing(workspace, task, alone=True) as sync:
                saved += save_commits_and_staged(sync)
            build_worktree(workspace, task_id)
        has_passed = task.phase in ("code_approval", "completed")
        if has_passed:
            task = _check_again(workspace, family, task, carried, commit)
        needs_mending = (has_passed or task.work.conflicts) and task.phase in (*AUTHORING, "code_review")
        if not needs_mending:
            moved = Advisory("REBASED", f"{family.root.id} {done} {commit[:12]}.")
            return reported(workspace, task_id, recheck=True).advising(moved, *saved)
    return resume(workspace, task_id, detach=detach).advising(*saved)


def _require_movable(workspace: Workspace, family: Family, commit: str) -> None:
    root = family.root
    require_trusted(workspace, *family.members)
    if root.phase == "abandoned":
        raise refusal(root, "rebase", "it was abandoned")
    if root.is_review:
        raise refusal(root, "rebase", "a review has no change of its own")
    # A mirrored task can only follow its checkout.
    is_tied = is_mirrored(workspace, root) and commit != workspace.checkout.repo.commit_id("HEAD")
    if is_tied or family.elsewhere:
        message = f"{root.id} has no worktree here. Give it one with `rolemux apply {root.id} --worktree`."
        raise RoleMuxError("NO_WORKTREE", message)
    if landed := noted_commit(workspace.repo, family, commit):
        message = f"{root.id} has landed already, as {landed[:12]}, so there is nothing to rebase."
        raise RoleMuxError("WRONG_PHASE", message)


def _off_abandoned_tasks(workspace: Workspace, family: Family) -> Family:
    """Has a stacked task no longer build on a change that will never land."""
    name = family.root.work.stacked_on
    if not (name and workspace.tasks.tip(name)):
        return family
    beneath = workspace.tasks.load(name)
    if beneath.phase != "abandoned":
        return family
    further_down = partial(with_work, stacked_on=beneath.work.stacked_on)
    workspace.record(family.root.id, f"Go on without {name}", further_down)
    return _off_abandoned_tasks(workspace, workspace.family(family.root.id))


def _move(
    workspace: Workspace, family: Family, task: Task, commit: str
) -> tuple[Task, Carried, list[Advisory]]:
    with syncing(workspace, task, alone=True) as sync:
        move_onto(sync, commit)
        carried = _carried(sync, commit)
        if carried.conflicts and task.is_plan and not sync.line.mirror:
            message = (
                f"The units of {task.id} conflict with {commit[:12]} in {listed(carried.conflicts, 50)}, so "
                f"nothing was changed. Finish them with `rolemux resume {task.id}`, then rebase the whole."
            )
            raise RoleMuxError("CONFLICT", message, result=Paths(list(carried.conflicts)))
        base = None if sync.line.mirror else commit
        has_begun = not task.is_plan and (task.work.baseline_fixed or task == family.integration)
        sync.save()
        if carried.conflicts or carried.needs_review:
            reopen_the_plan(workspace, family)

        def on_the_commit(task: Task) -> Task:
            task = with_work(recovered(workspace, task), base_commit=base)
            if not has_begun:
                return task
            return rebased(with_authors_session(family, task, carried.conflicts), carried, timestamp())

        how = f", with conflicts in {listed(carried.conflicts)}" if carried.conflicts else ""
        workspace.announce(task.id, f"Rebase onto {commit[:12]}{how}")
        task = workspace.record(task.id, f"Rebase onto {commit[:12]}{how}", on_the_commit)
        if has_begun:
            sync.line = replace(sync.line, conflicts={})
    return task, carried, sync.advisories


def _carried(sync: Sync, commit: str) -> Carried:
    """The task's snapshots on its new start. An edit by hand is left for the next step to find."""
    repo, task = sync.repo, sync.task
    change, needs_review = sync.change, False
    if not sync.line.conflicts:
        recorded = recorded_change(repo, sync.family, task)
        merged = carry(repo, recorded, sync.start, history=commit, adjoining=True)
        if not merged.conflicts:
            change = diff(repo, sync.start, merged.tree)
            needs_review = bool(beyond_review(repo, change, recorded))
    reviewed = None
    if task.review.snapshot:
        # What the reviewer last saw moves too, so that their next diff holds only the files that conflicted.
        seen = read_change(repo, task.review.snapshot)
        merged = carry(repo, seen, sync.start, history=commit)
        moved_away = (old for new, old in renames(repo, seen).items() if new in merged.conflicts)
        moved = diff(repo, sync.start, merged.tree)
        unseen = {*merged.conflicts, *moved_away} or beyond_review(repo, moved, seen)
        reviewed = write_snapshot(repo, {path: sides for path, sides in moved.items() if path not in unseen})
    return Carried(write_snapshot(repo, change), reviewed, tuple(change), sync.line.conflicts, needs_review)


def _check_again(workspace: Workspace, family: Family, task: Task, carried: Carried, commit: str) -> Task:
    """Runs the checks on what `commit` would make of the change there."""
    landing = ApprovedChange(workspace, task).onto(
        ground_for_checks(workspace, family, commit), adjoining=True
    )
    if landing.conflicts or has_passed_on(task, landing.tree):
        return task
    tried = check_landing(workspace, task, landing)
    if not tried.passed:
        reopen_the_plan(workspace, family)
    failed = next((run.command for run in tried.runs if not run.passed), None)
    subject = f"Fail the check: {failed}" if failed else f"Check the change on {commit[:12]}"
    workspace.announce(task.id, subject)
    change = partial(rechecked, carried=carried, runs=tried.runs, generated=bool(tried.rewritten))
    return workspace.record(task.id, subject, change)


@click.command("rebase")
@task_argument(or_finished=True)
@click.option("--onto", metavar="REV", help="The new base; by default your checkout's HEAD.")
@detach_option
@reports()
def rebase_command(task_id: str, onto: str | None, detach: bool) -> Outcome[Standing]:
    """Move a task onto a new base.

    If that is clean and the checks pass, its approval stands. Otherwise the implementer mends it,
    and a review and a new gate follow.
    """
    with working() as workspace:
        return rebase(workspace, task_id, onto, detach=detach)
