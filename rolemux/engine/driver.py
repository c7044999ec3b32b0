"""One operation from start to end: take the task, check, review, fix, and record how that ended."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from msgspec.structs import replace

from rolemux.engine import author, branch_fixes
from rolemux.engine.confinement import require_sandbox
from rolemux.engine.detaching import detach_operation
from rolemux.engine.notifying import notified
from rolemux.engine.operation import Halted, Operation
from rolemux.engine.recovery import claimed
from rolemux.engine.running import require_tests_of_the_task
from rolemux.engine.setting_up import SetUpFailed, open_worktree
from rolemux.engine.standing import standing
from rolemux.engine.starting_early import end_unused, start_early
from rolemux.errors import EXIT_FAILED, RoleMuxError
from rolemux.outcome import Advisory, Outcome, Problem, Refused
from rolemux.process.child import Stopped
from rolemux.process.ticking import ticking
from rolemux.providers.early import EarlyTurn
from rolemux.providers.registry import check_provider
from rolemux.tasks import turns
from rolemux.tasks.needs import Needs
from rolemux.tasks.reviewing import CHANGES_REQUESTED, already_passed, needs_checks
from rolemux.tasks.roles import dashed
from rolemux.tasks.seen_files import with_out_of_scope
from rolemux.tasks.standing import Standing, succeeded
from rolemux.tasks.steps import needs_a_person_first
from rolemux.tasks.task import AUTHORING, REVIEWING, Asking, CandidateKind, Halt, Task
from rolemux.tree.borrowing import TooLargeToBorrow
from rolemux.tree.line_edits import take_back
from rolemux.tree.neighbours import Neighbours
from rolemux.tree.place import home_of, is_mirrored
from rolemux.tree.removal import remove_worktree
from rolemux.tree.view import view
from rolemux.tree.worktree import require_worktree_settings
from rolemux.workspace.privacy import portable_message
from rolemux.workspace.workspace import Workspace, timestamp

# What an operation does, if not the usual checks, review and fix.
Action = Callable[[Operation], None]


@contextmanager
def taking(workspace: Workspace, task_id: str) -> Iterator[Task]:
    """Claims exactly this task for an operation, or refuses if none may begin."""
    with claimed(workspace, task_id) as task:
        if needs_a_person_first(task):
            refused = Advisory("NOT_RUN", "Nothing was run or recorded. Raise the limit, then give it again.")
            raise Refused(standing(workspace, task_id).advising(refused))
        if task.open_gate and view(workspace, task).is_all_missing:
            raise Refused(standing(workspace, task_id, recheck=True))  # The gate holds again after `apply`.
        yield task


def operate(
    workspace: Workspace,
    taken: Task,
    ready: Task,
    command: str,
    *,
    detach: bool = False,
    subject: str = "",
    work: Action | None = None,
    notify: bool = True,
) -> Outcome[Standing]:
    """`ready` is what the command has made of the task that `taking` gave it."""
    workspace = home_of(workspace, ready)
    begins_a_fix = branch_fixes.is_due_a_fix(workspace, ready)
    if begins_a_fix:
        ready = branch_fixes.as_a_fix(workspace, ready)
    require_providers(workspace, ready)
    require_worktree_settings(workspace, ready)
    if begins_a_fix:
        branch_fixes.move_to_the_branch(workspace, ready)
    advisories = workspace.confinement().advisories
    Neighbours(workspace, ready, workspace.interrupted).reserve()
    opened = turns.opened(ready, command, timestamp())
    _take_back_violations(workspace, taken)
    task = workspace.record_over(taken, opened, subject or f"Begin {command}")
    if detach:
        return detach_operation(workspace, task.id, "drive").advising(*advisories)
    outcome = drive(workspace, task, work).advising(*advisories)
    return notified(workspace, outcome, command) if notify else outcome


def drive(workspace: Workspace, task: Task, action: Action | None = None) -> Outcome[Standing]:
    """Carries an opened operation to its end, whatever stops it."""
    early: dict[str, EarlyTurn] = {}
    try:
        return _drive(workspace, task, action, early)
    finally:
        end_unused(early)


def _drive(
    workspace: Workspace, task: Task, action: Action | None, early: dict[str, EarlyTurn]
) -> Outcome[Standing]:
    def start_the_implementer(inside: Workspace) -> None:
        if task.phase == "implementing" and not task.is_racing:
            start_early(early, inside, task, ["implementer"])

    try:
        operation = Operation(open_worktree(workspace, task, start_the_implementer), task)
    except RoleMuxError as error:
        Neighbours(workspace, task, workspace.interrupted).release()
        raise Refused(_without_a_worktree(workspace, task, error)) from None
    operation.early = early
    with ticking(operation.is_stopped):
        try:
            (action or check_review_and_fix)(operation)
        except Halted as stopped:
            _halt(operation, stopped.halt)
        except Stopped:
            _halt(operation, turns.INTERRUPTED)
        except RoleMuxError:
            # Ctrl+C reaches the whole process group, so a git command may have died of it.
            if not operation.is_stopped():
                raise
            _halt(operation, turns.INTERRUPTED)
    end_unused(early)
    operation.tree.finish()
    operation.neighbours.release()
    advisories = operation.advisories + operation.tree.advisories(task)
    if task.is_review and is_mirrored(workspace, task) and operation.task.phase != "code_review":
        advisories += remove_worktree(workspace, task.id)  # People run many reviews, and finish few.
    return operation_standing(workspace, task.id, recheck=operation.tree.is_set_aside).advising(*advisories)


def _without_a_worktree(workspace: Workspace, task: Task, error: RoleMuxError) -> Outcome[Standing]:
    """Ends an operation whose worktree could not be made ready, before any model was called."""
    if isinstance(error, TooLargeToBorrow) and task.phase in AUTHORING:
        question = Asking(portable_message(workspace, error.message), Needs(large_copy=True))
        workspace.record(task.id, "Ask about a large copy", lambda task: replace(task, state=question))
        return operation_standing(workspace, task.id)
    if isinstance(error, SetUpFailed) and (asking := error.question) and task.phase in AUTHORING:
        workspace.record(task.id, "Ask about set-up", lambda task: replace(task, state=asking))
        return operation_standing(workspace, task.id)
    cause = portable_message(workspace, error.cause if isinstance(error, SetUpFailed) else error.message)
    halt = Halt("failed", error.code, cause)
    workspace.record(task.id, f"Stop: {cause}", lambda task: turns.halted(task, halt))
    problem = Problem(error.code, error.message, retryable=True)
    return replace(standing(workspace, task.id), exit_code=error.exit_code, error=problem)


def _take_back_violations(workspace: Workspace, task: Task) -> None:
    """Going on without `scope extend` drops what a role wrote outside the scope."""
    if task.halt and task.halt.code == "SCOPE_VIOLATION":
        outside = [path for path in task.halt.paths if not workspace.scope(task).covers(path)]
        take_back(workspace, task, [path for path in outside if not path.startswith("../")])


def check_review_and_fix(operation: Operation, implement: Action = author.implement) -> None:
    """Each part records its result. A failed check or a rejection leaves the operation open for one fix."""
    operation.require_files()
    require_tests_of_the_task(operation)
    if operation.task.phase == "code_review":
        _check(operation)
    operation.put_words_first()
    if operation.task.phase in REVIEWING:
        from rolemux.engine.review import review

        review(operation)
    if not operation.task.is_running:
        return
    if operation.task.is_plan:
        author.plan(operation)
    else:
        implement(operation)


def _check(operation: Operation) -> None:
    """Runs the checks that are due, while the reviewers' programs start."""
    from rolemux.engine.checks import check_conflicts, run_checks

    if operation.task.work.conflicts:
        check_conflicts(operation)
    operation.put_words_first()
    task = operation.task
    if not needs_checks(task):
        return
    if task.commands and not (isinstance(task.kind, CandidateKind) or already_passed(task)):
        start_early(operation.early, operation.workspace, task, task.reviewers)
    run_checks(operation)
    if operation.task.phase not in REVIEWING:
        end_unused(operation.early)


def _halt(operation: Operation, halt: Halt) -> None:
    operation.read_files()
    # A reviewer has no scope, so the gate names what it wrote even inside the task's.
    written = [path for path in halt.paths if not path.startswith("../")]
    operation.record(
        f"Stop: {halt.message}", lambda task: turns.halted(with_out_of_scope(task, written), halt)
    )


def require_providers(workspace: Workspace, task: Task) -> None:
    """Refuses before anything changes, if a role's provider is unknown or redirected without trust."""
    authors = [task.author] if task.phase in AUTHORING or task.may_fix else []
    for role in [*authors, *task.reviewers]:
        if not task.has_profile(role):
            amend = f"rolemux amend {task.id} --role {dashed(role)} --runner P --model M"
            raise RoleMuxError("BAD_CONFIG", f"{task.id} has no {dashed(role)}. Give it one with `{amend}`.")
        for profile in (task.profile(role), *task.profile(role).fallback_profiles):
            check_provider(profile.provider, workspace.config)
    require_sandbox(workspace, task)


def operation_standing(workspace: Workspace, task_id: str, *, recheck: bool = False) -> Outcome[Standing]:
    """`review` serves hooks and CI, so its exit code says only whether the reviewer approved."""
    outcome = standing(workspace, task_id, recheck=recheck)
    if workspace.tasks.load(task_id).command != "review":
        return outcome
    if outcome.result.status == "approval_required":
        return succeeded(outcome)
    if outcome.result.status == "fixed":
        message = f"{CHANGES_REQUESTED.message} A fix was made, and nobody has reviewed it yet."
        return replace(outcome, exit_code=EXIT_FAILED, error=Problem(CHANGES_REQUESTED.code, message))
    return outcome
