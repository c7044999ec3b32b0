"""Runs the repros of findings. A model wrote them and no person has read them, so only in the sandbox."""

from collections.abc import Iterable

from rolemux.engine.confinement import run_in_sandbox
from rolemux.engine.operation import Operation
from rolemux.process.child import Stopped
from rolemux.tasks import repros
from rolemux.tasks.task import CheckRun, ReproResult
from rolemux.text import counted, one_line
from rolemux.workspace.activity import CHECKS, Activity, clear_activity, save_activity
from rolemux.workspace.outputs import save_output


def can_run_repros(operation: Operation) -> bool:
    return operation.workspace.confinement().confining is not None


def run_after_a_fix(operation: Operation) -> None:
    if commands := repros.to_run_again(operation.task):
        results = _run_all(operation, commands)
        operation.record(_subject(results), lambda task: repros.run_again(task, results))


def run_as_raised(operation: Operation, role: str) -> None:
    if commands := repros.untried(operation.task, role):
        results = _run_all(operation, commands)
        operation.record(_subject(results), lambda task: repros.tried(task, role, results))


def _run_all(operation: Operation, commands: Iterable[str]) -> repros.Results:
    try:
        return {command: _run(operation, command) for command in commands}
    finally:
        clear_activity(operation.workspace, operation.task.id, CHECKS)


def _run(operation: Operation, command: str) -> ReproResult | None:
    workspace, task_id = operation.workspace, operation.task.id
    save_activity(workspace, task_id, Activity(CHECKS, f"repro: {one_line(command)}"))
    if not can_run_repros(operation):
        return None
    whole = workspace.originals.find(command) or command
    done = run_in_sandbox(workspace, operation.task, "reader", whole, name="repro", stop=operation.stop)
    if operation.is_stopped():
        raise Stopped
    ending = "[It ran out of time.]\n" if done.timed_out else ""
    save_output(workspace, task_id, "repro", command, done.output + ending)
    return repros.result_of(CheckRun(command, done.exit_code, 0, done.timed_out))


def _subject(results: repros.Results) -> str:
    if not any(results.values()):
        return f"Leave {counted(len(results), 'repro')} untried"
    found = ", ".join(result or "not run" for result in results.values())
    return f"Run {counted(len(results), 'repro')}: {found}"
