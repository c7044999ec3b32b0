"""Runs a task's generators and checks before its review."""

import os
import time
from collections.abc import Iterable
from pathlib import Path

from rolemux.engine.confinement import run_in_sandbox
from rolemux.engine.operation import Halted, Operation
from rolemux.gitstore.changes import Change, delta, read_change
from rolemux.gitstore.conflicts import unresolved
from rolemux.process.child import Stopped
from rolemux.process.environment import worker_env
from rolemux.process.shell import run_shell
from rolemux.process.worktree_env import for_commands
from rolemux.tasks.rebasing import markers_left
from rolemux.tasks.reviewing import checked
from rolemux.tasks.task import CheckRun, Halt, Task, with_checks, with_work
from rolemux.tasks.unread_plans import must_be_confined
from rolemux.text import counted, listed, one_line
from rolemux.tree.wrong_code import way_to_the_checkout
from rolemux.workspace.activity import CHECKS, Activity, clear_activity, save_activity
from rolemux.workspace.outputs import save_output
from rolemux.workspace.privacy import portable_message

_MOST_ATTEMPTS = 3


def require_tests_of_the_task(operation: Operation) -> None:
    """Stops at a command that would pass or fail by what the person's checkout holds."""
    workspace = operation.workspace
    for command in operation.task.commands if workspace.repo.mark else ():
        if way := way_to_the_checkout(command, workspace.checkout.repo.root, workspace.repo.root):
            message = f"`{one_line(command)}` would test your checkout, and not the task's files. {way}"
            raise Halted(Halt("failed", "TESTS_THE_CHECKOUT", portable_message(workspace, message)))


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
        _show(operation, "waiting for another task's checks")
        with neighbours.only_checker():
            last_writer = neighbours.last_writer()
            runs = _run_until_failure(operation)
        if not runs[-1].passed and neighbours.wrote_since(last_writer):
            _show(operation, "waiting for another task to finish writing")
            with neighbours.nobody_writing(), neighbours.only_checker():
                runs = _run_until_failure(operation)
    finally:
        clear_activity(operation.workspace, operation.task.id, CHECKS)
    operation.tree.remember_checked()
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
    operation.tree.expect("task")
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
    repo = operation.workspace.repo
    rewritten: set[str] = set()
    for _ in range(_MOST_ATTEMPTS):
        before = operation.task
        stamps = _stamps(repo.root, before.work.changed_files)
        operation.tree.expect("either")
        runs = run_each(operation, before.checks.commands)
        operation.require_files()
        changed = delta(
            read_change(repo, before.work.snapshot), read_change(repo, operation.task.work.snapshot)
        )
        earlier, rewritten = (
            rewritten,
            {path for path, _ in stamps ^ _stamps(repo.root, before.work.changed_files)},
        )
        # A formatter writes the same bytes to the same files on every run.
        if not changed and rewritten <= earlier:
            return runs
    message = (
        f"{listed(sorted({*changed, *rewritten}))} changed during each of {_MOST_ATTEMPTS} runs of the "
        "checks, so no result holds for the files as they are."
    )
    raise Halted(Halt("failed", "FILES_KEEP_CHANGING", message))


def _stamps(root: Path, paths: Iterable[str]) -> set[tuple[str, int]]:
    return {(path, os.lstat(root / path).st_ctime_ns) for path in paths if os.path.lexists(root / path)}


def run_each(operation: Operation, commands: tuple[str, ...]) -> list[CheckRun]:
    runs = []
    for command in commands:
        run, output = run_one(operation, command)
        save_output(operation.workspace, operation.task.id, "check", command, output)
        runs.append(run)
        if not run.passed:
            break
    return runs


def _generated(task: Task, before: Change, after: Change) -> dict[str, str]:
    """Only files that nobody else changed, or a formatter would hide hand-written code from the reviewer."""
    known = {
        path: new.id for path, (_, new) in before.items() if new and task.work.generated.get(path) == new.id
    }
    written = {path: new.id for path, (_, new) in delta(before, after).items() if new}
    return known | {path: blob for path, blob in written.items() if path in known or path not in before}


def run_one(operation: Operation, command: str) -> tuple[CheckRun, str]:
    """Also returns what it printed."""
    workspace, task = operation.workspace, operation.task
    _show(operation, one_line(command))
    workspace.announce(task.id, f"$ {command}")
    scratch = workspace.folder(task.id) / CHECKS
    scratch.mkdir(exist_ok=True)
    began, timeout = time.monotonic(), task.settings.check_timeout_seconds
    if confined := workspace.confinement().confines_checks or must_be_confined(task, command):
        done = run_in_sandbox(operation, command, CHECKS, writes=task.may_fix)
        if done is None:
            message = (
                f"`{one_line(command)}` may run only in the sandbox, and none works. See `rolemux doctor`."
            )
            raise Halted(Halt("failed", "NO_SANDBOX", message))
    else:
        env = for_commands(worker_env(), workspace.repo.root)
        done = run_shell(
            command, cwd=workspace.repo.root, env=env, timeout=timeout, stop=operation.stop, scratch=scratch
        )
    seconds, head = round(time.monotonic() - began, 2), workspace.repo.commit_id("HEAD")
    run = CheckRun(command, done.exit_code, seconds, done.timed_out, confined, head)
    if operation.is_stopped():
        raise Stopped
    return run, done.output


def _show(operation: Operation, doing: str) -> None:
    save_activity(operation.workspace, operation.task.id, Activity(CHECKS, doing))
