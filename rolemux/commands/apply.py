"""`apply`: brings a task's stored change into this working tree, and the task with it."""

import click
from msgspec.structs import asdict, replace

from rolemux.commands.terminal.options import task_argument
from rolemux.commands.terminal.output import reports
from rolemux.commands.terminal.printing import say
from rolemux.commands.terminal.task_view import show_task
from rolemux.commands.terminal.working import working
from rolemux.engine.moving import move_into_worktree
from rolemux.engine.recovery import recovered
from rolemux.engine.standing import reported
from rolemux.engine.task_files import with_files
from rolemux.errors import RoleMuxError
from rolemux.gitstore.changes import Change, Layer
from rolemux.gitstore.checkout import Files, look_at, write_files
from rolemux.gitstore.local_record import lives_here, move_in, read_local, worktree_owner
from rolemux.gitstore.patches import Versions
from rolemux.gitstore.trees import Entry, TreeReader
from rolemux.outcome import Advisory, Outcome, Paths
from rolemux.tasks.family import Family
from rolemux.tasks.looks import edited_between_turns
from rolemux.tasks.standing import Standing
from rolemux.tasks.task import FINAL, PlanKind, ReviewKind, Task, UnitKind, with_work
from rolemux.tasks.turns import moved
from rolemux.text import counted, listed
from rolemux.tree.baselines import baselines_here
from rolemux.tree.files import (
    baseline_of,
    checked_scope,
    commits_since_baseline,
    remember_undone,
    set_baseline,
    stored_change,
)
from rolemux.tree.missing import missing_files
from rolemux.tree.stored import (
    Landing,
    Recorded,
    authors,
    holding_family,
    landing,
    recorded_versions,
    scope_of,
    users_own,
)
from rolemux.tree.tree_watch import forget_first_look
from rolemux.tree.worktrees import remove_worktree
from rolemux.workspace.workspace import Workspace, new_mark


class Applied(Standing, frozen=True, kw_only=True):
    written: list[str]


def apply(workspace: Workspace, task_id: str, *, worktree: bool = False) -> Outcome[Applied]:
    """Into the person's checkout or, with `worktree`, into a worktree of the task's own."""
    root = workspace.family(task_id).root
    if not worktree:
        outcome = _apply_here(workspace.checkout, task_id)
        with workspace.claim(root.id):
            return outcome.advising(*remove_worktree(workspace, root.id))
    with workspace.claiming(workspace.family(task_id).members):
        family = workspace.family(task_id)
        for task in family.members:
            workspace.require_trusted(task)
        if is_away := not all(worktree_owner(workspace.repo, task) for task in family.members):
            move_into_worktree(workspace, family)
        inside = with_files(workspace, task_id, even_finished=True)
        if not is_away and _lacks_work(inside, family):
            return _apply_here(inside, task_id)
        stands = reported(inside, task_id, recheck=True)
    written = sorted(stored_change(inside, family, root)) if is_away else []
    return stands.with_result(Applied(**asdict(stands.result), written=written))


def _lacks_work(inside: Workspace, family: Family) -> bool:
    """As after `undo`."""
    tasks = authors(family)
    return any(read_local(inside.repo, task.id).undone or missing_files(inside, task) for task in tasks)


def _apply_here(workspace: Workspace, task_id: str) -> Outcome[Applied]:
    """Files first and the task last, so that running it again finishes one that was cut short."""
    with holding_family(workspace, task_id) as family:
        is_pulled = bool(family.elsewhere)
        away = frozenset(task.id for task in family.members if not lives_here(workspace.repo, task))
        family = _with_undone_changes(workspace, family)
        family = replace(family, elsewhere=away)
        for task in family.members:
            workspace.require_trusted(task)
            if (
                task.id in family.elsewhere
                and not isinstance(task.kind, PlanKind | ReviewKind)
                and task.phase not in FINAL
            ):
                checked_scope(workspace, task.scope)
        named = family.member(task_id)
        # A unit that a revised plan has dropped is no part of the plan's change, so it is applied alone.
        if isinstance(named.kind, UnitKind) and named not in family.started_units:
            family = Family(named, elsewhere=family.elsewhere)
        recorded = recorded_versions(workspace, authors(family))
        change = stored_change(workspace, family, family.root)
        now = look_at(workspace.repo, scope_of(workspace, authors(family)), recorded)
        plan = landing(workspace, change, recorded, now)
        began = _first_baseline(workspace, family)
        whole = _built_on_lost_edits(workspace, began, plan, now)
        plan = Landing(
            plan.bases | {path: change[path][0] for path in whole},
            plan.files | {path: change[path][1] for path in whole},
            [path for path in plan.conflicts if path not in whole],
        )
        wanted = _left_from_earlier(recorded, {*change, *users_own(authors(family))}, now) | plan.files
        steps = {path: (now.on_disk[path], new) for path, new in wanted.items() if now.on_disk[path] != new}
        expendable = _expendable(workspace, family, recorded, change)
        _require_nothing_lost(family.root.id, steps, expendable, now, plan)
        if plan.conflicts and worktree_owner(workspace.repo, family.root) and not workspace.repo.mark:
            raise _needs_rebase(family.root.id, plan.conflicts)
        if plan.conflicts:
            raise _conflict(family.root.id, plan.conflicts, began)
        write_files(workspace.repo, steps)
        is_away = any(task.id in family.elsewhere for task in family.members)
        has_other_bases = any(plan.bases[path] != before for path, (before, _) in change.items())
        if is_away or (steps and (has_other_bases or commits_since_baseline(workspace, authors(family)))):
            _settle(workspace, family, change, plan.bases)
        for task in authors(family):
            remember_undone(workspace, task, None)
        stands = reported(workspace, task_id, recheck=True)
    outcome = stands.with_result(Applied(**asdict(stands.result), written=sorted(steps)))
    if is_pulled and family.root.phase not in FINAL and any(task.agents.sessions for task in family.members):
        afresh = "A role whose session this machine lacks starts afresh, briefed from the record."
        outcome = outcome.advising(Advisory("FRESH_SESSIONS", afresh))
    if whole:
        message = f"The change builds on uncommitted edits of yours, which came back with it: {listed(whole)}"
        outcome = outcome.advising(Advisory("ALREADY_MODIFIED", message))
    if merged := [path for path, (_, after) in change.items() if plan.files[path] != after]:
        message = (
            f"The files differ from what the task began with, so its change was merged: {listed(merged)}"
        )
        return outcome.advising(Advisory("MERGED", message))
    return outcome


def _with_undone_changes(workspace: Workspace, family: Family) -> Family:
    """A step after `undo` records that nothing has changed, and must not cost the user the change."""
    for task in authors(family):
        is_emptied = task.id not in family.elsewhere and not task.work.changed_files
        if is_emptied and (undone := read_local(workspace.repo, task.id).undone):
            family = family.with_member(with_work(task, snapshot=undone))
    return family


def _first_baseline(workspace: Workspace, family: Family) -> Layer | None:
    here = (task for task in authors(family) if task.id not in family.elsewhere)
    return next((layer for task in here for layer in baseline_of(workspace, task)), None)


def _built_on_lost_edits(workspace: Workspace, began: Layer | None, plan: Landing, now: Files) -> list[str]:
    """Conflicts that no commit would mend, since a stash or a reset took the user's earlier edits too."""
    reader = TreeReader(workspace.repo)
    return [
        path
        for path in plan.conflicts
        if began and now.committed[path] == reader.file(began.state.tree, path)
    ]


def _left_from_earlier(recorded: Recorded, spared: set[str], now: Files) -> dict[str, Entry | None]:
    """Files that hold what the task wrote here once, and has since put back somewhere else."""
    return {
        path: versions[0]
        for path, versions in recorded.items()
        if path not in spared and now.on_disk[path] in versions and now.on_disk[path] != now.committed[path]
    }


def _expendable(workspace: Workspace, family: Family, recorded: Recorded, change: Change) -> Recorded:
    """The versions that may be written over. Where others had a hand in a file, any of them may be theirs."""
    here = [task for task in authors(family) if task.id not in family.elsewhere]
    is_undone = any(read_local(workspace.repo, task.id).undone for task in here)
    left_by_undo = {path: [before] for path, (before, _) in change.items() if is_undone}
    return recorded | {path: [None, *left_by_undo.get(path, ())] for path in edited_between_turns(here)}


def _require_nothing_lost(name: str, steps: Change, expendable: Recorded, now: Files, plan: Landing) -> None:
    touched = sorted({*steps, *plan.conflicts})
    if unwatched := [path for path in touched if path in now.unwatched]:
        message = (
            f"git does not watch {listed(unwatched)} in this checkout, so nothing was changed. Widen the "
            "sparse checkout, or clear skip-worktree and assume-unchanged with `git update-index`."
        )
        raise RoleMuxError("LOCAL_EDITS", message)
    if edited := [
        path for path in touched if now.on_disk[path] not in (*expendable[path], now.committed[path])
    ]:
        message = (
            f"Applying {name} would overwrite your own edits, so nothing was changed: {listed(edited, 50)}. "
            "Commit or stash them, then apply again."
        )
        raise RoleMuxError("LOCAL_EDITS", message, result=Paths(edited))


def _needs_rebase(name: str, paths: list[str]) -> RoleMuxError:
    message = (
        f"The change of {name} conflicts with HEAD, so no file changed: {listed(paths, 50)}. "
        f"Run `rolemux rebase {name}` to have the implementer mend that, then apply again."
    )
    return RoleMuxError("CONFLICT", message, result=Paths(paths))


def _conflict(name: str, paths: list[str], began: Layer | None) -> RoleMuxError:
    commit = f", {began.state.head:.12}" if began and began.state.head else ""
    message = (
        f"HEAD differs from what {name} began with, and its change does not merge, so no file changed: "
        f"{listed(paths, 50)}. Switch to the commit that it began on{commit}, then apply again."
    )
    return RoleMuxError("CONFLICT", message, result=Paths(paths))


def _settle(workspace: Workspace, family: Family, change: Change, bases: Versions) -> None:
    baselines = baselines_here(workspace, authors(family), change, bases)
    for task in family.members:
        baseline = (baselines[task.id],) if task.id in baselines else ()
        if task.id in family.elsewhere:
            # A finished task's record stays as it is, so that applying it in two clones is no divergence.
            _move_in(workspace, task, task.home if family.root.phase in FINAL else new_mark(), baseline)
        elif baseline:
            set_baseline(workspace, task, *baseline)


def _move_in(workspace: Workspace, task: Task, home: str, baseline: tuple[Layer, ...]) -> None:
    forget_first_look(workspace, task.id)
    move_in(workspace.repo, task.id, home, workspace.repo.checkout_name, baseline)
    if home != task.home or task.is_running:
        workspace.record(
            task.id,
            "Apply in another checkout",
            lambda task: with_work(moved(recovered(workspace, task), home), base_commit=None),
        )


def _show_apply(outcome: Outcome[Applied]) -> None:
    written = outcome.result.written
    say(f"Applied to {counted(len(written), 'file')}." if written else "No file needed changing.")
    show_task(outcome)


@click.command("apply")
@task_argument()
@click.option("--worktree", is_flag=True, help="Into a worktree of its own, leaving this checkout alone.")
@reports(_show_apply)
def apply_command(task_id: str, worktree: bool) -> Outcome[Applied]:
    """Bring a task's change into this checkout.

    The task then lives here. Your own edits are never overwritten.
    """
    with working() as workspace:
        return apply(workspace, task_id, worktree=worktree)
