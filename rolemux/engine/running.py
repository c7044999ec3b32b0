"""Runs one of a task's commands, and keeps what it printed."""

import time

from msgspec.structs import replace

from rolemux.engine.confinement import run_in_sandbox
from rolemux.engine.operation import Halted, Operation
from rolemux.process.child import Stopped
from rolemux.process.environment import worker_env
from rolemux.process.folders import make_folder
from rolemux.process.shell import run_shell
from rolemux.process.worktree_env import for_commands
from rolemux.tasks.task import CheckRun, Halt
from rolemux.tasks.unread_plans import must_be_confined
from rolemux.text import one_line
from rolemux.tree.stale_output import drop_stale_output
from rolemux.tree.wrong_code import in_the_tree, way_to_the_checkout
from rolemux.workspace.activity import CHECKS, Activity, save_activity
from rolemux.workspace.outputs import save_output
from rolemux.workspace.privacy import portable_message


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
        here = command.replace(written_for, str(operation.workspace.repo.root)) if written_for else command
        run, output = run_one(operation, here)
        save_output(operation.workspace, operation.task.id, "check", command, output)
        runs.append(replace(run, command=command))
        if not run.passed:
            break
    return runs


def run_one(operation: Operation, command: str) -> tuple[CheckRun, str]:
    """Also returns what it printed."""
    workspace, task = operation.workspace, operation.task
    show_checking(operation, one_line(command))
    workspace.announce(task.id, f"$ {command}")
    scratch = workspace.folder(task.id) / CHECKS
    make_folder(scratch)
    drop_stale_output(workspace.repo.root)
    to_run = in_the_tree(command, workspace.checkout.repo.root, workspace.repo.root)
    began, timeout = time.monotonic(), task.settings.check_timeout_seconds
    if confined := workspace.confinement().confines_checks or must_be_confined(task, command):
        done = run_in_sandbox(operation, to_run, CHECKS, writes=task.may_fix)
        if done is None:
            message = (
                f"`{one_line(command)}` may run only in the sandbox, and none works. See `rolemux doctor`."
            )
            raise Halted(Halt("failed", "NO_SANDBOX", message))
    else:
        env = for_commands(worker_env(), workspace.repo.root)
        done = run_shell(
            to_run, cwd=workspace.repo.root, env=env, timeout=timeout, stop=operation.stop, scratch=scratch
        )
    seconds = round(time.monotonic() - began, 2)
    run = CheckRun(
        command, done.exit_code, seconds, done.timed_out, confined, workspace.repo.commit_id("HEAD")
    )
    if operation.is_stopped():
        raise Stopped
    return run, done.output


def show_checking(operation: Operation, doing: str) -> None:
    save_activity(operation.workspace, operation.task.id, Activity(CHECKS, doing))
