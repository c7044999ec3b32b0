"""Finds out whether a failed check fails without the task's change too, and asks the person."""

import re

from msgspec.structs import replace

from rolemux.engine.grants import missed_by_a_check, refused_hosts
from rolemux.engine.operation import Halted, Operation
from rolemux.engine.running import require_tests_of_the_task, run_one
from rolemux.engine.trials import trying
from rolemux.errors import RoleMuxError
from rolemux.process.child import Stopped
from rolemux.tasks.failed_checks import AtBase, asked_about
from rolemux.tasks.needs import Needs
from rolemux.tasks.task import CheckRun, with_checks
from rolemux.tree.place import line_here
from rolemux.workspace.activity import CHECKS, clear_activity
from rolemux.workspace.outputs import save_output, saved_output


def take_to_a_person(operation: Operation, run: CheckRun) -> None:
    """Tries a failed check without the change, and asks the person about it.

    For after the implementer's reply is recorded, so that stopping this loses nothing.
    """
    workspace, task = operation.workspace, operation.task
    line = line_here(workspace.checkout, task)
    base = (line and line.began_on) or ""
    at_base: AtBase = "unknown"
    try:
        if base:
            at_base = _at_base(operation, run, base)
    except Stopped:
        return
    except Halted as stopped:
        save_output(workspace, task.id, "base", run.command, stopped.halt.message)
    except RoleMuxError as error:
        save_output(workspace, task.id, "base", run.command, error.message)
    finally:
        clear_activity(workspace, task.id, CHECKS)
    missed = Needs()
    if run.confined and at_base in ("fails_alike", "fails_otherwise"):
        missed = missed_by_a_check(operation, saved_output(workspace, task.id, "base", run.command) or "")
    missed = replace(missed, hosts=refused_hosts(operation))
    operation.record(
        f"Ask about the check: {run.command}", lambda task: asked_about(task, run, at_base, base, missed)
    )


def _at_base(operation: Operation, run: CheckRun, base: str) -> AtBase:
    workspace, task = operation.workspace, operation.task
    workspace.announce(task.id, f"Try the check on {base[:12]}, without the change")
    with operation.neighbours.only_checker(), trying(operation, base) as trial:
        here, there = str(workspace.repo.root), str(trial.workspace.repo.root)
        command = run.command.replace(here, there)
        trial.task = with_checks(task, generators=(), commands=(command,))
        require_tests_of_the_task(trial)
        tried, output = run_one(trial, command)
    save_output(workspace, task.id, "base", run.command, output.replace(there, here))
    if tried.passed:
        return "passes"
    if not tried.started:
        return "unknown"
    ours, theirs = (saved_output(workspace, task.id, each, run.command) for each in ("check", "base"))
    is_alike = tried.exit_code == run.exit_code and _gist(ours) == _gist(theirs)
    return "fails_alike" if is_alike else "fails_otherwise"


def _gist(output: str | None) -> list[str]:
    """An output's lines, without what differs between runs: order, times, counts, addresses and padding."""
    lines = (re.sub(r"0x[0-9a-f]+|[\d.=_\s-]+", "", line) for line in (output or "").splitlines())
    return sorted(filter(None, lines))
