"""A person's decision at a gate."""

from collections.abc import Callable

from msgspec.structs import replace

from rolemux.config.trust import refuse_in_worker
from rolemux.errors import RoleMuxError
from rolemux.gitstore.residence import lives_here
from rolemux.outcome import Advisory, Outcome
from rolemux.tasks import gates
from rolemux.tasks.ids import root_id
from rolemux.tasks.publishing import closing_is_due
from rolemux.tasks.task import Decision, Task
from rolemux.workflow.driver import operate
from rolemux.workflow.files import gate_is_stale
from rolemux.workflow.privacy import persons_text
from rolemux.workflow.results import result
from rolemux.workflow.workspace import Workspace, timestamp

# Is told what a command would do, and raises unless a person agrees.
Confirm = Callable[[str], None]
_EFFECTS = {"approve": "approves", "request_changes": "requests changes at", "discuss": "leaves open"}


def respond(
    workspace: Workspace,
    task_id: str,
    gate_id: str,
    decision: Decision,
    feedback: str | None,
    confirm: Confirm,
    *,
    detach: bool = False,
) -> Outcome:
    refuse_in_worker()
    said = persons_text(workspace, feedback, "feedback") if feedback and feedback.strip() else ""
    task = gate_owner(workspace, task_id)
    if decision == "request_changes" and not said:
        raise RoleMuxError("USAGE", "request_changes needs to say what should change. Add --feedback TEXT.")
    gates.is_repeat(task, gate_id, decision, said)
    confirm(f"This {_EFFECTS[decision]} gate {gate_id} of {task.id}.")
    with workspace.claim(task.id):
        task = workspace.tasks.load(task.id)
        if not gates.is_repeat(task, gate_id, decision, said):
            if decision == "request_changes" and lives_here(workspace.repo, task):
                return _fix(workspace, task, gate_id, said, detach=detach)
            _record(workspace, task, gate_id, decision, said)
        _complete_the_plan(workspace, task.id)
        left_open = finish_pull_requests(workspace, task.id)
        return result(workspace, task_id).advising(*left_open)


def finish_pull_requests(workspace: Workspace, task_id: str) -> list[Advisory]:
    """Closes the pull request of each decided task of the family, and says what could not be closed."""
    due = [task for task in workspace.family(task_id).members if closing_is_due(task)]
    if not due:
        return []
    from rolemux.workflow.pull_request.closing import close_pull_requests

    return list(close_pull_requests(workspace, due))


def gate_owner(workspace: Workspace, task_id: str) -> Task:
    """A plan's id serves for the latest of its two gates."""
    family = workspace.family(task_id)
    task, integration = family.member(task_id), family.integration
    if task.is_plan and integration and integration.gates:
        return integration
    return task


def _decided(workspace: Workspace, task: Task, gate_id: str, decision: Decision, said: str) -> Task:
    # Checked again on the stored task, since a fetch may have replaced the gate meanwhile.
    if gates.is_repeat(task, gate_id, decision, said):
        return task
    return gates.decided(task, decision, said, workspace.repo.user_name, timestamp())


def _fix(workspace: Workspace, task: Task, gate_id: str, said: str, *, detach: bool) -> Outcome:
    return operate(
        workspace,
        task.id,
        "approval respond",
        lambda task, _: _decided(workspace, task, gate_id, "request_changes", said),
        detach=detach,
        subject=f"Request changes at {gate_id}: {said}",
    )


def _record(workspace: Workspace, task: Task, gate_id: str, decision: Decision, said: str) -> None:
    if decision == "approve" and gate_is_stale(workspace, task):
        workspace.record(task.id, f"Void {gate_id}: files changed", gates.gate_voided)
        return
    subject = f"{decision.replace('_', ' ').capitalize()} {gate_id}" + (f": {said}" if said else "")
    workspace.record(task.id, subject, lambda task: _decided(workspace, task, gate_id, decision, said))


def _complete_the_plan(workspace: Workspace, task_id: str) -> None:
    task = workspace.tasks.load(task_id)
    if task.kind == "integration" and task.phase == "completed" and workspace.tasks.tip(root_id(task_id)):
        workspace.record(root_id(task_id), "Complete the plan", lambda plan: replace(plan, phase="completed"))
