"""Runs one operation: claim the task, prepare it, review or write, and record how that ended."""

from collections.abc import Callable
from functools import cache

from msgspec.structs import replace

from rolemux.errors import EXIT_FAILED, RoleMuxError
from rolemux.outcome import Advisory, Outcome
from rolemux.providers.registry import check_provider
from rolemux.tasks import turns
from rolemux.tasks.authoring import with_strays
from rolemux.tasks.reviewing import CHANGES_REQUESTED
from rolemux.tasks.roles import spelt
from rolemux.tasks.steps import Edited, needs_a_person_first
from rolemux.tasks.task import AUTHORING, REVIEWING, Halt, Task
from rolemux.workflow.activity import recovered
from rolemux.workflow.authoring import author
from rolemux.workflow.detaching import detach_operation
from rolemux.workflow.files import is_edited
from rolemux.workflow.neighbours import Stopped
from rolemux.workflow.operation import Halted, Operation, ticking
from rolemux.workflow.results import result
from rolemux.workflow.reviewing import review
from rolemux.workflow.workspace import Workspace, timestamp

# Makes a task ready for a command's operation, or refuses the command.
Prepare = Callable[[Task, Edited], Task]


def operate(
    workspace: Workspace,
    task_id: str,
    command: str,
    prepare: Prepare,
    *,
    detach: bool = False,
    subject: str = "",
) -> Outcome:
    workspace.tasks.load(task_id)
    with workspace.claim(task_id):
        stored = workspace.tasks.load(task_id)
        workspace.require_here(stored)
        if needs_a_person_first(stored):
            refused = Advisory("NOT_RUN", "Nothing was run or recorded. Raise the limit, then give it again.")
            return result(workspace, task_id).advising(refused)
        edited = cache(lambda: is_edited(workspace, stored))

        def opened(task: Task) -> Task:
            return turns.opened(prepare(recovered(workspace, task), edited), command, timestamp())

        require_providers(workspace, opened(stored))
        task = workspace.record(task_id, subject or f"Begin {command}", opened)
        return detach_operation(workspace, task_id, "drive") if detach else drive(workspace, task)


def require_providers(workspace: Workspace, task: Task) -> None:
    """Refuses before anything changes, if a role's provider is unknown or redirected without trust."""
    needs_author = task.phase in AUTHORING or task.may_fix
    for seat in [*([task.author] if needs_author else []), *task.reviewers]:
        if not task.has_profile(seat):
            amend = f"rolemux amend {task.id} --role {spelt(seat)} --runner P --model M"
            raise RoleMuxError("BAD_CONFIG", f"{task.id} has no {spelt(seat)}. Give it one with `{amend}`.")
        check_provider(task.profile(seat).provider, workspace.config)


def drive(workspace: Workspace, task: Task) -> Outcome:
    """Carries an opened operation to its end. A review that rejects is followed by one fix."""
    operation = Operation(workspace, task)
    with ticking(operation.is_stopped), operation.neighbours.present(task):
        try:
            operation.defer(operation.tree.look())
            if operation.task.phase in REVIEWING:
                review(operation)
            if operation.task.running_since:
                author(operation)
        except Halted as stopped:
            _halt(operation, stopped.halt)
        except Stopped:
            _halt(operation, turns.INTERRUPTED)
        except RoleMuxError:
            # Ctrl+C reaches the whole process group, so a git command may have died of it.
            if not operation.is_stopped():
                raise
            _halt(operation, turns.INTERRUPTED)
    operation.tree.finish()
    return operation_result(workspace, task.id).advising(*dict.fromkeys(operation.advisories))


def _halt(operation: Operation, halt: Halt) -> None:
    files = operation.tree.look()
    # A reviewer has no scope, so the gate names what it wrote even inside the task's.
    strays = [path for path in halt.paths if not path.startswith("../")]
    operation.record(
        f"Stop: {halt.message}", files, lambda task: turns.halted(with_strays(task, strays), halt)
    )


def operation_result(workspace: Workspace, task_id: str) -> Outcome:
    """`review` serves hooks and CI, so its exit code says only whether the reviewer approved."""
    outcome = result(workspace, task_id)
    if workspace.tasks.load(task_id).command != "review":
        return outcome
    if outcome.result["status"] == "approval_required":
        return outcome.succeeded()
    if outcome.result["status"] == "fixed":
        message = f"{CHANGES_REQUESTED.message} A fix was made, and nobody has reviewed it yet."
        error = {"code": CHANGES_REQUESTED.code, "message": message, "retryable": False}
        return replace(outcome, exit_code=EXIT_FAILED, error=error)
    return outcome
