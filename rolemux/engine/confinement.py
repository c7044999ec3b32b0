"""The sandbox as one task's turns and commands get it."""

from functools import partial

from msgspec.structs import replace

from rolemux.engine.operation import Operation
from rolemux.process.folders import make_folder
from rolemux.process.shell import ShellResult
from rolemux.sandbox.policy import Sandbox
from rolemux.sandbox.shell import run_confined
from rolemux.tasks.ids import root_id
from rolemux.tasks.task import CandidateKind
from rolemux.tree.place import worktree_path


def sandbox_for(operation: Operation) -> Sandbox | None:
    """None holds roles to the listed commands."""
    workspace, task = operation.workspace, operation.task
    sandbox = workspace.confinement().sandbox
    if sandbox and isinstance(task.kind, CandidateKind):
        rivals = (each for each in workspace.family(root_id(task.id)).spenders if each.id != task.id)
        return replace(
            sandbox, hidden=(*sandbox.hidden, *filter(None, map(partial(worktree_path, workspace), rivals)))
        )
    if sandbox and task.is_racing:
        candidates = workspace.family(task.id).candidates.values()
        return replace(sandbox, shown=tuple(filter(None, map(partial(worktree_path, workspace), candidates))))
    if sandbox is None or task.unit is None:
        return sandbox
    plan = workspace.family(task.id).root.plan
    others = (
        entry for unit in (plan.units if plan else ()) if unit.id != task.unit.id for entry in unit.scope
    )
    return replace(sandbox, others=tuple(others))


def run_in_sandbox(
    operation: Operation, command: str, name: str, *, writes: bool = False
) -> ShellResult | None:
    """Runs `command` in the task's root, with a reviewer's rights or, if it `writes`, an implementer's.

    None says that nothing ran, since there is no sandbox. Commands of one `name` must not run at once.
    """
    workspace, task, sandbox = operation.workspace, operation.task, sandbox_for(operation)
    if sandbox is None or not sandbox.confines:
        return None
    scratch = workspace.folder(task.id) / name
    make_folder(scratch)
    return run_confined(
        replace(sandbox, seconds=0),
        "check" if writes else "reader",
        command,
        root=workspace.repo.root,
        scope=workspace.scope(task) if writes else None,
        scratch=scratch,
        timeout=task.settings.check_timeout_seconds,
        stop=operation.stop,
    )
