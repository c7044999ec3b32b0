"""Runs the install that a person has just granted, so that the implementer's next turn finds its packages."""

from functools import partial

from msgspec.structs import replace

from rolemux.engine.operation import Operation
from rolemux.engine.running import run_one
from rolemux.tasks import access
from rolemux.tasks.amendments import ran_now
from rolemux.text import fenced, one_line, without_middle
from rolemux.workspace.activity import CHECKS, clear_activity
from rolemux.workspace.privacy import harmless

_OUTPUT_TOLD = 1500


def install_what_was_granted(operation: Operation) -> None:
    """Ends with a note for the implementer, or with a question if a command was refused a further host."""
    task = operation.task
    # The implementer chose the commands, so the reviewer reads what they write as its work.
    operation.tree.expect("implementer")
    try:
        failed, output = _run_until_failure(operation)
    finally:
        clear_activity(operation.workspace, task.id, CHECKS)
    operation.require_files()
    if not failed:
        named = " and ".join(f"`{each}`" for each in task.checks.run_now)
        note = f"RoleMux has just run {named}, with success. You need not install again."
        operation.record("Install what was granted", partial(ran_now, note=note))
        return
    hosts = [host for host in operation.refused_hosts[failed] if not access.was_declined(task, host)]
    if question := access.asked_for_hosts(f"`{one_line(failed, 200)}` fails.", hosts):
        left = task.checks.run_now[task.checks.run_now.index(failed) :]
        waiting = replace(task.checks, run_now=left)
        operation.record("Ask for a further host", partial(replace, checks=waiting, state=question))
        return
    printed = without_middle(harmless(operation.workspace, output), _OUTPUT_TOLD)
    note = f"RoleMux has just run `{failed}`, which failed:\n{fenced(printed)}"
    operation.record(f"Fail to install: {failed}", partial(ran_now, note=note))


def _run_until_failure(operation: Operation) -> tuple[str, str]:
    """The command that failed and its output. Both are empty if none did."""
    for command in operation.task.checks.run_now:
        run, output = run_one(operation, command, "generator")
        if not run.passed:
            return command, output
    return "", ""
