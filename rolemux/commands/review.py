"""`review`: the review loop, for a change that a person made."""

from msgspec.structs import replace

from rolemux.engine import starting
from rolemux.engine.driver import operate, operation_standing, taking
from rolemux.errors import RoleMuxError
from rolemux.gitstore.staging import is_in_a_commit_hook, partly_staged
from rolemux.outcome import Advisory, Outcome
from rolemux.tasks import steps
from rolemux.tasks.standing import Standing
from rolemux.tasks.task import Task
from rolemux.text import listed
from rolemux.workspace.files import is_edited, is_edited_for_a_step, waits_at_its_gate
from rolemux.workspace.standing import reported
from rolemux.workspace.workspace import Workspace


def review(
    workspace: Workspace, base: str | None, task_id: str | None, *, fix: bool, detach: bool = False
) -> Outcome[Standing]:
    task = workspace.tasks.find(task_id) if task_id else None
    advisories = _staged_but_unreviewed(workspace)
    if task is None:
        task = starting.start_review(workspace, base, task_id, fix=fix)
        advisories += starting.project_profiles(workspace.config, task)
    elif task.kind != "review":
        raise steps.refusal(task, "review", "`review` did not make it")
    elif base is not None and base != task.base:
        message = f"{task.id} keeps the base that it began with. Leave out --base, or choose another --id."
        raise RoleMuxError("USAGE", message)
    elif waits_at_its_gate(workspace, task):
        return reported(workspace, task.id).advising(*advisories)
    elif not fix and task.phase == "implementing" and not task.question and not is_edited(workspace, task):
        return _still_rejected(workspace, task)

    with taking(workspace, task.id) as task:
        ready = steps.for_review(replace(task, may_fix=fix), "review", is_edited_for_a_step(workspace, task))
        return operate(workspace, task, ready, "review", detach=detach).advising(*advisories)


def _staged_but_unreviewed(workspace: Workspace) -> list[Advisory]:
    """A review reads the working tree, while a commit takes the index."""
    if not (paths := partly_staged(workspace.repo)):
        return []
    message = f"What is staged of {listed(paths)} differs from the working tree, which is what gets reviewed."
    if is_in_a_commit_hook():
        raise RoleMuxError("PARTLY_STAGED", f"{message} Stage or stash the rest, then commit again.")
    return [Advisory("PARTLY_STAGED", message)]


def _still_rejected(workspace: Workspace, task: Task) -> Outcome[Standing]:
    """Nothing has changed since the findings, so no model is asked."""
    with workspace.claim(task.id):
        workspace.record(task.id, "Keep the findings: nothing has changed", steps.still_rejected)
        return operation_standing(workspace, task.id)
