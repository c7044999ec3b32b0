"""Runs a task's generators and checks before its review."""

import os
from collections.abc import Iterable
from pathlib import Path

from msgspec.structs import replace

from rolemux.engine.operation import Halted, Operation
from rolemux.engine.running import run_each, show_checking
from rolemux.gitstore.changes import Change, delta, diff, read_change
from rolemux.gitstore.lines import unresolved
from rolemux.tasks.rebasing import markers_left
from rolemux.tasks.reviewing import checked
from rolemux.tasks.task import CheckRun, Halt, Task, with_checks, with_work
from rolemux.text import counted, listed
from rolemux.workspace.activity import CHECKS, clear_activity

_MOST_ATTEMPTS = 3


def check_conflicts(operation: Operation) -> None:
    """Sends the task back to its implementer for as long as a rebase's conflict markers are left."""
    repo, task = operation.workspace.repo, operation.task
    if paths := unresolved(repo, read_change(repo, task.work.snapshot), task.work.conflicts):
        operation.record(f"Find conflict markers in {listed(paths)}", lambda task: markers_left(task, paths))


def run_checks(operation: Operation) -> None:
    """Records the results, which hold for exactly the snapshot that is recorded with them."""
    neighbours = operation.neighbours
    operation.record("Run the checks", lambda task: with_checks(task, runs=()), quietly=True)
    try:
        show_checking(operation, "waiting for another task's checks")
        with neighbours.only_checker():
            last_writer = neighbours.last_writer()
            runs = _run_until_failure(operation)
        if not runs[-1].passed and neighbours.wrote_since(last_writer):
            show_checking(operation, "waiting for another task to finish writing")
            with neighbours.nobody_writing(), neighbours.only_checker():
                runs = _run_until_failure(operation)
    finally:
        clear_activity(operation.workspace, operation.task.id, CHECKS)
    runs = [replace(run, tree=run.tree or operation.tree.tree) for run in runs]
    last = runs[-1]
    subject = f"Pass {counted(len(runs), 'check')}" if last.passed else f"Fail the check: {last.command}"
    operation.record(subject, lambda task: checked(task, runs))


def _run_until_failure(operation: Operation) -> list[CheckRun]:
    runs = _generate(operation) if operation.task.checks.generators else []
    if not all(run.passed for run in runs) or not operation.task.checks.commands:
        return runs
    return runs + _check_steady_files(operation)


def _generate(operation: Operation) -> list[CheckRun]:
    repo = operation.workspace.repo
    operation.require_files()
    task = operation.task
    operation.tree.expect("generator")
    runs = run_each(operation, task.checks.generators)
    operation.require_files()
    generated = _generated(
        task, read_change(repo, task.work.snapshot), read_change(repo, operation.task.work.snapshot)
    )
    operation.record(
        "Note the generated files", lambda task: with_work(task, generated=generated), quietly=True
    )
    return runs


def _check_steady_files(operation: Operation) -> list[CheckRun]:
    """Runs the checks again if files changed under them, even if those changed back."""
    repo, scope = operation.workspace.repo, operation.workspace.scope(operation.task)
    rewritten: set[str] = set()
    for _ in range(_MOST_ATTEMPTS):
        tree, paths = operation.tree.tree, operation.task.work.changed_files
        stamps = _stamps(repo.root, paths)
        operation.tree.expect("check")
        runs = run_each(operation, operation.task.checks.commands)
        earlier, rewritten = rewritten, {path for path, _ in stamps ^ _stamps(repo.root, paths)}
        operation.require_files()
        changed = diff(repo, tree, operation.tree.tree, scope)
        # A formatter writes the same bytes to the same files on every run.
        if not changed and rewritten <= earlier:
            return [replace(run, tree=tree) for run in runs]
    message = (
        f"{listed(sorted({*changed, *rewritten}))} changed during each of {_MOST_ATTEMPTS} runs of the "
        "checks, so no result holds for the files as they are."
    )
    raise Halted(Halt("failed", "FILES_KEEP_CHANGING", message))


def _stamps(root: Path, paths: Iterable[str]) -> set[tuple[str, int]]:
    return {(path, os.lstat(root / path).st_ctime_ns) for path in paths if os.path.lexists(root / path)}


def _generated(task: Task, before: Change, after: Change) -> dict[str, str]:
    """Only files that nobody else changed, or a formatter would hide hand-written code from the reviewer."""
    known = {
        path: new.id for path, (_, new) in before.items() if new and task.work.generated.get(path) == new.id
    }
    written = {path: new.id for path, (_, new) in delta(before, after).items() if new}
    return known | {path: blob for path, blob in written.items() if path in known or path not in before}
