"""Runs one of a task's commands, and keeps what it printed."""

import re
import time
from collections.abc import Callable
from functools import partial
from typing import Literal

from rolemux.engine.branch_fixes import is_on_others_code
from rolemux.engine.confinement import is_somebody_elses, run_in_sandbox
from rolemux.engine.operation import Halted, Operation
from rolemux.errors import RoleMuxError
from rolemux.process.child import Stopped
from rolemux.process.environment import worker_env
from rolemux.process.folders import make_folder
from rolemux.process.locks import FileLock
from rolemux.process.shell import run_shell
from rolemux.process.worktree_env import for_checks
from rolemux.sandbox.shell import ConfinedResult
from rolemux.tasks.access import KEPT_FROM
from rolemux.tasks.task import CheckRun, Halt
from rolemux.tasks.unread_plans import must_be_confined
from rolemux.text import listed, one_line
from rolemux.tree.stale_output import drop_stale_output
from rolemux.tree.wrong_code import in_the_tree, way_to_the_checkout
from rolemux.workspace.activity import CHECKS, Activity, save_activity
from rolemux.workspace.outputs import save_output
from rolemux.workspace.privacy import command_to_run, portable_message

Kind = Literal["check", "generator", "reader"]
_PORT_IS_TAKEN = re.compile(r"already in use|EADDRINUSE|AddrInUse", re.IGNORECASE)


def require_tests_of_the_task(operation: Operation) -> None:
    """Stops at a command that would pass or fail by what the person's checkout holds."""
    workspace = operation.workspace
    checkout, root = workspace.checkout.repo.root, workspace.repo.root
    if workspace.confinement().confines_checks:
        return  # The sandbox hides the checkout.
    for command in operation.task.commands:
        if way := way_to_the_checkout(in_the_tree(command, checkout, root), checkout, root):
            message = f"`{one_line(command)}` would test your checkout, and not the task's files. {way}"
            raise Halted(Halt("failed", "TESTS_THE_CHECKOUT", portable_message(workspace, message)))


def run_each(operation: Operation, commands: tuple[str, ...], written_for: str = "") -> list[CheckRun]:
    """Runs commands up to the first that fails. This folder stands in for `written_for`."""
    runs = []
    for command in commands:
        kind: Kind = "generator" if command in operation.task.checks.generators else "check"
        run, output = run_one(operation, command, kind, written_for)
        save_output(operation.workspace, operation.task.id, "check", command, output)
        runs.append(run)
        if not run.passed:
            break
    return runs


def run_one(
    operation: Operation, command: str, kind: Kind = "check", written_for: str = ""
) -> tuple[CheckRun, str]:
    """Runs one of a task's commands, and returns how it ended and what it printed."""
    workspace, task = operation.workspace, operation.task
    show_checking(operation, one_line(command))
    workspace.announce(task.id, f"$ {command}")
    drop_stale_output(workspace.repo.root)
    to_run = _as_it_runs_here(operation, command, written_for)
    if is_somebody_elses(workspace, task):
        kind = "reader"
    choice, began = workspace.confinement(), time.monotonic()
    is_unread = must_be_confined(task, command)
    if is_unread and not (choice.for_commands and choice.for_commands.confines):
        message = f"`{one_line(command)}` may run only in the sandbox, and none works. See `rolemux doctor`."
        raise Halted(Halt("failed", "NO_SANDBOX", message))
    is_let_out = kind == "check" and not choice.confines_checks and not is_unread
    is_let_out = is_let_out and not is_on_others_code(workspace, task)
    if is_let_out:
        done = _minding_ports(operation, partial(_run_outside, operation, to_run))
    else:
        done = _minding_ports(operation, partial(_run_inside, operation, to_run, kind))
    seconds = round(time.monotonic() - began, 2)
    if operation.is_stopped():
        raise Stopped
    operation.refused_hosts[command] = done.refused_hosts
    confined = not is_let_out and choice.for_commands is not None and choice.for_commands.confines
    head = workspace.repo.commit_id("HEAD")
    run = CheckRun(command, done.exit_code, seconds, done.timed_out, confined, head)
    if done.refused_hosts and not run.passed:
        return run, f"{done.output}\n[{KEPT_FROM} {listed(done.refused_hosts)}.]\n"
    return run, done.output


def _as_it_runs_here(operation: Operation, command: str, written_for: str) -> str:
    """The stored command with its secrets, and with the paths of this tree."""
    workspace = operation.workspace
    try:
        command = command_to_run(workspace, operation.task.id, command)
    except RoleMuxError as error:
        raise Halted(Halt("failed", error.code, error.message)) from None
    if written_for:
        command = command.replace(written_for, str(workspace.repo.root))
    return in_the_tree(command, workspace.checkout.repo.root, workspace.repo.root)


def _minding_ports(operation: Operation, run: Callable[[], ConfinedResult]) -> ConfinedResult:
    """Where commands share this machine's ports, one that finds its port taken runs again, alone."""
    for is_alone in (False, True):
        lock = FileLock(operation.workspace.repo.local_dir / "ports.lock", shared=not is_alone)
        if not lock.acquire_unless(operation.stop):
            raise Stopped
        try:
            done = run()
        finally:
            lock.release()
        if not (done.exit_code and _PORT_IS_TAKEN.search(done.output)):
            break
    return done


def _run_inside(operation: Operation, command: str, kind: Kind) -> ConfinedResult:
    workspace, task = operation.workspace, operation.task
    try:
        return run_in_sandbox(workspace, task, kind, command, name=CHECKS, stop=operation.stop)
    except RoleMuxError as error:
        raise Halted(Halt("failed", error.code, portable_message(workspace, error.message))) from None


def _run_outside(operation: Operation, command: str) -> ConfinedResult:
    task, root = operation.task, operation.workspace.repo.root
    scratch = operation.workspace.folder(task.id) / CHECKS
    make_folder(scratch)
    env, timeout = for_checks(worker_env(), root), task.settings.check_timeout_seconds
    done = run_shell(command, cwd=root, env=env, timeout=timeout, stop=operation.stop, scratch=scratch)
    return ConfinedResult(done.exit_code, done.output, done.timed_out)


def show_checking(operation: Operation, doing: str) -> None:
    save_activity(operation.workspace, operation.task.id, Activity(CHECKS, doing))
