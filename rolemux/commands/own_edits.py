"""`approve --with-edits` and `--drop`: the person's version is what they approve.

The checks run on it, and no model.
"""

from collections.abc import Collection
from functools import partial
from typing import NamedTuple

from rolemux.commands import approval
from rolemux.commands.chosen_files import with_both_names
from rolemux.commands.finishing import complete_the_plan, reopen_the_plan
from rolemux.engine.checks import run_checks
from rolemux.engine.driver import operate, taking
from rolemux.engine.operation import Operation
from rolemux.engine.running import require_tests_of_the_task
from rolemux.errors import EXIT_FAILED, RoleMuxError
from rolemux.gitstore.changes import Change, delta, read_change, write_snapshot
from rolemux.gitstore.diffs import file_diffs
from rolemux.gitstore.keeping import SAVED
from rolemux.outcome import Advisory, Outcome, Paths, agreed_already
from rolemux.tasks.commit_message import dropped_but_told_of
from rolemux.tasks.family import tree_owner
from rolemux.tasks.ids import root_id
from rolemux.tasks.own_edits import edits_checked, for_own_edits
from rolemux.tasks.standing import Standing
from rolemux.tasks.task import DecidedVia, Snapshot, Task
from rolemux.text import listed, one_line
from rolemux.tree.bringing_back import finish_mirror
from rolemux.tree.dropping import Drop, drop_files, undo_drop
from rolemux.tree.place import require_here
from rolemux.tree.to_commit import is_still_to_commit
from rolemux.tree.view import view
from rolemux.workspace.outputs import save_output, saved_output
from rolemux.workspace.workspace import Workspace, timestamp

_OUTPUT_SHOWN = 1500
_UNDONE = "Nothing was dropped or approved."


class Edits(NamedTuple):
    """How the change that a person is asked to approve differs from the one that was reviewed."""

    task: Task
    snapshot: Snapshot
    """The change with the edits, and without the dropped files."""
    paths: list[str]
    """The files that the person has edited."""
    diff: str
    """Of all that they have changed by hand."""
    dropped: list[str]
    """The files that leave the change: those that were asked for, and those put back by hand."""
    to_drop: list[str]
    """Those that were asked for."""
    unshown: list[str]
    """What the person has changed by hand, and no open gate shows."""


def droppable(workspace: Workspace, task: Task) -> Change:
    """The task's change, with the files that the person has added to it or put back since."""
    return {**read_change(workspace.repo, task.work.snapshot), **view(workspace, task).change}


def own_edits(workspace: Workspace, task_id: str, drop: Collection[str] = ()) -> Edits:
    """What the person would approve, without the files in `drop`. Nothing is changed."""
    repo, task, name = workspace.repo, workspace.gate_owner(task_id), root_id(task_id)
    require_here(workspace, task)
    if task.phase == "completed" and not is_still_to_commit(workspace, task):
        message = f"The change of {name} is in a commit or a follow-up. For more, run `rolemux tell {name}`."
        raise RoleMuxError("WRONG_PHASE", message)
    for_own_edits(task)
    if drop and task.is_review:
        raise RoleMuxError("USAGE", "A review's files are your own, so take the change back with git.")
    files = view(workspace, task)
    if files.conflicts:
        message = (
            f"Your edits conflict with the task's in {listed(files.conflicts)}. To have the implementer "
            f"merge the two, run `rolemux resume {name}`."
        )
        raise RoleMuxError("WRONG_PHASE", message)
    to_drop = with_both_names(workspace, droppable(workspace, task), drop) if drop else []
    change = {path: sides for path, sides in files.change.items() if path not in to_drop}
    if files.is_all_missing:
        message = f"Nothing of the change is left to approve. See `rolemux status {name}`."
        raise RoleMuxError("WRONG_PHASE", message)
    if not change:
        message = f"That leaves nothing to approve. To give the task up, run `rolemux abandon {name}`."
        raise RoleMuxError("WRONG_PHASE", message)
    dropped = sorted({*to_drop, *task.work.changed_files} - change.keys())
    since_the_review = delta(read_change(repo, task.review.snapshot), change)
    edits = {path: sides for path, sides in since_the_review.items() if path not in to_drop}
    patch = b"".join(each.patch for each in file_diffs(repo, write_snapshot(repo, edits)))
    unshown = since_the_review
    if task.open_gate or task.phase == "completed":
        unshown = delta(read_change(repo, task.work.snapshot), change)
    return Edits(
        task=task,
        snapshot=write_snapshot(repo, change),
        paths=[path for path in edits if path in change],
        diff=patch.decode(errors="replace"),
        dropped=dropped,
        to_drop=to_drop,
        unshown=[path for path in unshown if path not in to_drop],
    )


def approve_with_edits(
    workspace: Workspace,
    task_id: str,
    gate_id: str,
    edits: Edits,
    *,
    via: DecidedVia = "program",
    sign: bool = False,
) -> Outcome[Standing]:
    """The edits get a gate of their own, which is approved only if it shows what the person accepted."""
    task = edits.task
    if gate_id != task.gates[-1].id:
        message = f"{gate_id[:80]!r} is not the latest gate of {task_id}, which is {task.gates[-1].id}."
        raise RoleMuxError("STALE_GATE", f"{message} See `rolemux status {task_id}`.")
    approve = partial(approval.respond, workspace, task_id, decision="approve", feedback=None, via=via)
    is_decidable = task.open_gate or task.phase == "completed"
    if is_decidable and edits.snapshot == task.work.snapshot and not view(workspace, task).is_stale:
        return approve(gate_id, confirm=agreed_already, sign=sign)
    approval.require_unedited_report(workspace, task)
    with taking(workspace, task.id) as taken:
        if taken.gates[-1].id != gate_id:
            raise RoleMuxError("STALE_GATE", f"A new gate has opened. See `rolemux status {task_id}`.")
        outcome, advisories = _check_the_persons_version(workspace, taken, edits)
        checked = workspace.tasks.load(task.id)
        if not checked.open_gate:
            return outcome.advising(*advisories)
        if checked.work.snapshot != edits.snapshot:
            message = "The files changed again, as a generator may do, so read the new gate and approve that."
            return outcome.advising(Advisory("NOT_APPROVED", message), *advisories)
        return approve(checked.open_gate.id, confirm=agreed_already, sign=sign).advising(*advisories)


def _check_the_persons_version(
    workspace: Workspace, taken: Task, edits: Edits
) -> tuple[Outcome[Standing], list[Advisory]]:
    """Drops the files and runs the checks. If a drop that was asked for does not hold, it is undone."""
    ready = for_own_edits(taken)
    outputs = {command: saved_output(workspace, taken.id, "check", command) for command in taken.commands}
    drop = drop_files(workspace, taken, edits.dropped) if edits.dropped else None
    try:
        if taken.phase == "completed":
            reopen_the_plan(workspace, workspace.family(taken.id))
        outcome = operate(workspace, taken, ready, "approve", subject=_subject(edits), work=_check)
    except RoleMuxError as error:
        if drop and edits.to_drop and _put_back(workspace, taken, drop):
            raise RoleMuxError(error.code, f"{_UNDONE} {error.message}", exit_code=error.exit_code) from None
        raise
    if drop is None:
        return outcome, []
    failure = _why_the_drop_fails(workspace, edits, outcome) if edits.to_drop else None
    if failure and _put_back(workspace, taken, drop):
        for command, output in outputs.items():
            save_output(workspace, taken.id, "check", command, output or "")
        raise failure
    return outcome, _drop_advisories(workspace, edits, drop)


def _subject(edits: Edits) -> str:
    return f"Drop {listed(edits.dropped)}" if edits.dropped else "Take the person's edits"


def _check(operation: Operation) -> None:
    operation.require_files()
    require_tests_of_the_task(operation)
    run_checks(operation, is_approved=True)
    repo, task = operation.workspace.repo, operation.task
    paths = delta(read_change(repo, task.review.snapshot), read_change(repo, task.work.snapshot))
    operation.record("Check the person's edits", partial(edits_checked, paths=paths, now=timestamp()))


def _why_the_drop_fails(
    workspace: Workspace, edits: Edits, outcome: Outcome[Standing]
) -> RoleMuxError | None:
    checked, names = workspace.tasks.load(edits.task.id), listed(edits.to_drop)
    if failed := checked.failed_check:
        output = (saved_output(workspace, checked.id, "check", failed.command) or "")[-_OUTPUT_SHOWN:]
        message = f"{_UNDONE} Without {names}, `{one_line(failed.command)}` fails.\n{output}".strip()
        return RoleMuxError("CHECK_FAILED", message, exit_code=EXIT_FAILED, result=Paths(edits.to_drop))
    if again := [path for path in edits.to_drop if path in checked.work.changed_files]:
        message = f"{_UNDONE} The task's generators, checks or your hook write {listed(again)} again."
        return RoleMuxError("CHECK_FAILED", message, exit_code=EXIT_FAILED, result=Paths(again))
    if outcome.error and not checked.open_gate:
        return RoleMuxError(outcome.error.code, f"{_UNDONE} {outcome.error.message}", exit_code=EXIT_FAILED)
    return None


def _put_back(workspace: Workspace, taken: Task, drop: Drop) -> bool:
    """Makes the files and the record as they were. False if the person has said or edited anything since."""
    checked = workspace.tasks.load(taken.id)
    if checked.notes or not undo_drop(workspace, checked, drop):
        return False
    workspace.record_over(checked, taken, "Take the drop back")
    if taken.phase == "completed":
        complete_the_plan(workspace, taken.id)
        finish_mirror(workspace, taken)
    return True


def _drop_advisories(workspace: Workspace, edits: Edits, drop: Drop) -> list[Advisory]:
    message = f"Dropped from the change: {listed(edits.dropped, 50)}."
    if drop.saved:
        message += f" To get one back: git restore --source {SAVED}{tree_owner(edits.task)} PATH"
    advisories = [Advisory("DROPPED", message)]
    if named := dropped_but_told_of(workspace.family(edits.task.id), workspace.tasks.load(edits.task.id)):
        message = f"The commit message still speaks of {listed(named)}. `commit --edit` lets you change it."
        advisories.append(Advisory("MESSAGE_OUTDATED", message))
    return advisories
