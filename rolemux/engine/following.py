"""Starts a follow-up where the result of the completed task now is."""

from rolemux.engine import starting
from rolemux.engine.driver import require_providers
from rolemux.errors import RoleMuxError
from rolemux.tasks.follow_up import carrying, follow_up
from rolemux.tasks.task import Task
from rolemux.workspace.approved_patch import noted_commit
from rolemux.workspace.files import baseline_now, baseline_of, commits_since_baseline
from rolemux.workspace.missing import missing_files
from rolemux.workspace.proofs import approval_record
from rolemux.workspace.workspace import Workspace, new_mark, timestamp


def start_follow_up(workspace: Workspace, last: Task, text: str) -> Task:
    workspace.require_trusted(last)
    family = workspace.family(last.id)
    task = follow_up(family, last, text, starting.new_id(text), new_mark(), timestamp())
    require_providers(workspace, task)
    approval = approval_record(workspace, family, last)
    is_noted = noted_commit(workspace.repo, approval, workspace.repo.commit_id("HEAD"))
    if is_noted or commits_since_baseline(workspace, [last]):
        return starting.settle_in(workspace, task, [baseline_now(workspace, task)])
    workspace.require_here(last)
    if missing_files(workspace, last):
        message = f"The result of {family.root.id} is not in these files, so nothing was started."
        raise RoleMuxError(
            "NOT_APPLIED", f"{message} Run `rolemux apply {family.root.id}`, then tell it again."
        )
    return starting.settle_in(workspace, carrying(task, family, last), baseline_of(workspace, last))
