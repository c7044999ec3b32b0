"""What a failed set-up, a move to another base and a conflict mean for a task."""

from collections.abc import Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from rolemux.tasks.authoring import with_guidance
from rolemux.tasks.family import Family
from rolemux.tasks.gates import gate_opened, gate_voided, with_a_round_left
from rolemux.tasks.limits import CHECK_FAILURES_IN_A_ROW
from rolemux.tasks.reviewing import checked
from rolemux.tasks.seen_files import with_paths_in_scope
from rolemux.tasks.task import (
    AUTHORING,
    REVIEWING,
    CheckRun,
    Due,
    Guidance,
    Halt,
    Idle,
    Snapshot,
    Task,
    with_checks,
    with_review,
    with_work,
)
from rolemux.tasks.turns import halted
from rolemux.text import listed

SETUP_FAILED = "SETUP_FAILED"


class Carried(Struct, frozen=True):
    """A task's snapshots as they are on another base, with markers where they conflict."""

    snapshot: Snapshot
    reviewed: Snapshot | None
    changed_files: tuple[str, ...]
    conflicts: Mapping[str, int]
    needs_review: bool = False
    """It merged, but has lines there that its diff did not show, as a moved file has once it is a new one."""


def base_commit_of(family: Family) -> str | None:
    """An integration holds its own once it is rebased, so that its snapshot and base change in one write."""
    return (family.integration and family.integration.work.base_commit) or family.root.work.base_commit


def set_up_failed(task: Task, cause: str) -> Task:
    """Any other state stays, since it says more: a gate, a question, or why the task had stopped."""
    is_free = isinstance(task.state, Idle) and task.phase in (*AUTHORING, *REVIEWING)
    return halted(task, Halt("failed", SETUP_FAILED, cause)) if is_free or _awaits_set_up(task) else task


def set_up_passed(task: Task) -> Task:
    return replace(task, state=Idle(unfinished=True)) if _awaits_set_up(task) else task


def _awaits_set_up(task: Task) -> bool:
    return task.halt is not None and task.halt.code == SETUP_FAILED


def rebased(task: Task, carried: Carried, now: str) -> Task:
    """An approval stands on a clean move, though `commit` runs the checks until they have passed there."""
    task = with_review(task, pending={})
    if carried.conflicts:
        return resolution_due(_on_the_new_base(_taken_back(task), carried), carried.conflicts)
    if carried.needs_review:
        return _on_the_new_base(_taken_back(task), carried)
    if task.phase == "completed" or carried.snapshot == task.work.snapshot:
        return task  # The approved patch stays as it was signed, and `commit` carries it over.
    if task.open_gate:
        return gate_opened(_on_the_new_base(gate_voided(task), carried), now)
    return _on_the_new_base(task, carried)


def rechecked(task: Task, carried: Carried, runs: Sequence[CheckRun], *, generated: bool) -> Task:
    """The task once its checks have run on the new base.

    After a clean move. `generated` says that a generator gave other files than those that were passed.
    """
    if all(run.passed for run in runs) and not generated:
        return with_checks(task, runs=tuple(runs))
    return checked(_on_the_new_base(_taken_back(task), carried), runs)


def markers_left(task: Task, paths: Sequence[str]) -> Task:
    """Counts as a failed check. The operation stays open for the implementer's next try."""
    note = Guidance("note", f"Conflict markers are still in {listed(paths, 50)}. Resolve each conflict.")
    task = with_checks(
        replace(with_guidance(task, note), phase="implementing", due=Due("feedback")),
        failures=task.checks.failures + 1,
    )
    if task.checks.failures < CHECK_FAILURES_IN_A_ROW:
        return task
    return halted(task, Halt("exhausted", "CHECKS_EXHAUSTED", f"Conflict markers remain in {listed(paths)}."))


def _taken_back(task: Task) -> Task:
    """From its gate or its approval, which stays in its history."""
    if task.phase not in ("code_approval", "completed"):
        return task
    task = with_a_round_left(gate_voided(task))
    return replace(task, phase="code_review", state=Idle(unfinished=True))


def _on_the_new_base(task: Task, carried: Carried) -> Task:
    was_unchanged = task.due is not None and task.due.subject == task.subject
    task = with_paths_in_scope(task, carried.changed_files)
    task = with_work(task, snapshot=carried.snapshot, changed_files=carried.changed_files)
    task = with_review(task, snapshot=carried.reviewed)
    return replace(task, due=replace(task.due, subject=task.subject)) if task.due and was_unchanged else task


def resolution_due(task: Task, conflicts: Mapping[str, int]) -> Task:
    """Hands files with conflict markers to the implementer."""
    note = (
        f"Other work has been merged under the change, and conflicts with it in {listed(conflicts, 50)}. "
        "Between conflict markers, `base` is that other work, `original` what both began with, and `task` "
        "the task's version. A file without markers is binary, or one side deleted or renamed it: it is as "
        "the task left it, and HEAD has the other side. The resolution must keep what each side meant."
    )
    task = with_work(
        with_guidance(task, Guidance("note", note)), conflicts={**task.work.conflicts, **conflicts}
    )
    if task.question or (task.halt and task.halt.status in ("exhausted", "budget_exhausted")):
        return task
    # With no subject, leaving a file as it is counts as a resolution, for the reviewer to judge.
    return replace(task, phase="implementing", due=Due("feedback"), state=Idle(unfinished=True))
