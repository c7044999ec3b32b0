"""`approve --with-edits`: the person's own edits join the approved change. The checks run, and no model."""

from functools import partial
from typing import NamedTuple

from rolemux.commands import approval
from rolemux.engine.checks import run_checks
from rolemux.engine.driver import operate, taking
from rolemux.engine.operation import Operation
from rolemux.engine.running import require_tests_of_the_task
from rolemux.errors import RoleMuxError
from rolemux.gitstore.changes import delta, read_change, write_snapshot
from rolemux.gitstore.diffs import file_diffs
from rolemux.outcome import Advisory, Outcome
from rolemux.tasks.own_edits import edits_checked, for_own_edits
from rolemux.tasks.standing import Standing
from rolemux.tasks.steps import refusal
from rolemux.tasks.task import DecidedVia, Snapshot, Task
from rolemux.text import listed
from rolemux.tree.place import require_here
from rolemux.tree.view import view
from rolemux.workspace.workspace import Workspace, timestamp


class Edits(NamedTuple):
    """What a person is asked to approve beyond what the reviewer passed."""

    task: Task
    snapshot: Snapshot
    paths: list[str]
    diff: str


def own_edits(workspace: Workspace, task_id: str) -> Edits:
    task = workspace.gate_owner(task_id)
    require_here(workspace, task)
    for_own_edits(task)
    files = view(workspace, task)
    if files.conflicts:
        raise refusal(
            task, "approve --with-edits", f"your edits conflict with it in {listed(files.conflicts)}"
        )
    if not (change := files.change) or files.is_all_missing:
        message = f"Nothing of the change is left to approve. See `rolemux status {task_id}`."
        raise RoleMuxError("WRONG_PHASE", message)
    edits = delta(read_change(workspace.repo, task.review.snapshot), change)
    patch = b"".join(each.patch for each in file_diffs(workspace.repo, write_snapshot(workspace.repo, edits)))
    return Edits(task, write_snapshot(workspace.repo, change), sorted(edits), patch.decode(errors="replace"))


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
        message = f"{gate_id[:80]!r} is not the latest gate of {task.id}, which is {task.gates[-1].id}."
        raise RoleMuxError("STALE_GATE", f"{message} See `rolemux status {task_id}`.")
    if task.open_gate and edits.snapshot == task.work.snapshot:
        return approval.respond(
            workspace, task_id, gate_id, "approve", None, lambda _: None, via=via, sign=sign
        )
    approval.require_unedited_report(workspace, task)
    with taking(workspace, task.id) as taken:
        ready = for_own_edits(taken)
        outcome = operate(workspace, taken, ready, "approve", subject="Take the person's edits", work=_check)
        checked = workspace.tasks.load(task.id)
        if not checked.open_gate:
            return outcome
        if checked.work.snapshot != edits.snapshot:
            message = "The files changed again, as a generator may do, so read the new gate and approve that."
            return outcome.advising(Advisory("NOT_APPROVED", message))
        gate_id = checked.open_gate.id
        return approval.respond(
            workspace, task_id, gate_id, "approve", None, lambda _: None, via=via, sign=sign
        )


def _check(operation: Operation) -> None:
    operation.require_files()
    require_tests_of_the_task(operation)
    run_checks(operation)
    repo, task = operation.workspace.repo, operation.task
    paths = delta(read_change(repo, task.review.snapshot), read_change(repo, task.work.snapshot))
    operation.record("Check the person's edits", partial(edits_checked, paths=paths, now=timestamp()))
