"""The sandbox as one task's turns and commands get it."""

import threading
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from rolemux.engine.branch_fixes import is_on_others_code
from rolemux.errors import RoleMuxError
from rolemux.process.folders import make_folder
from rolemux.providers.registry import require_confinement
from rolemux.sandbox.policy import CommandKind, Sandbox
from rolemux.sandbox.shell import ConfinedResult, run_confined
from rolemux.sandbox.vendor_rules import forbidden_for
from rolemux.tasks.ids import root_id
from rolemux.tasks.task import AUTHORING, CandidateKind, Task
from rolemux.text import one_line
from rolemux.tree.place import line_here, worktree_path
from rolemux.workspace.grants import read_grants
from rolemux.workspace.workspace import Workspace


def require_sandbox(workspace: Workspace, task: Task) -> None:
    """Refuses, before any model is called, a task whose commands or roles cannot be confined here."""
    choice, config = workspace.confinement(), workspace.config
    forbidden_for("", workspace.repo.root)
    is_others = is_on_others_code(workspace, task)
    if config.values.worktree.setup and not (is_others or is_somebody_elses(workspace, task)):
        choice.require_sandbox("Set-up")
    if task.checks.generators:
        choice.require_sandbox("A generator")
    if task.all_checks and (choice.confines_checks or is_others):
        choice.require_sandbox("A check")
    roles = list(task.reviewers)
    if task.phase in AUTHORING or task.may_fix:
        roles.append(task.author)
    if task.is_plan:
        roles += ["implementer", "code_reviewer"]
    for profile in map(task.profile, filter(task.has_profile, roles)):
        for each in (profile, *profile.fallback_profiles):
            require_confinement(each, config, choice)


def is_somebody_elses(workspace: Workspace, task: Task) -> bool:
    """Whether the task reviews commits, which anybody may have written, and not the person's checkout."""
    if not task.is_review:
        return False
    line = line_here(workspace.checkout, task)
    return line is None or not line.worktree.prepared


def sandbox_for_roles(workspace: Workspace, task: Task) -> Sandbox | None:
    """The sandbox of a task's roles. None leaves them with file tools and no shell."""
    sandbox = workspace.confinement().sandbox
    return sandbox and _fitted(workspace, task, sandbox)


def sandbox_for_commands(workspace: Workspace, task: Task) -> Sandbox | None:
    """The sandbox of a task's checks, generators, set-up and hooks. None if they have nowhere to run."""
    sandbox = workspace.confinement().for_commands
    return sandbox and _fitted(workspace, task, sandbox)


def _fitted(workspace: Workspace, task: Task, sandbox: Sandbox) -> Sandbox:
    grants = read_grants(workspace.repo)
    sandbox = replace(
        sandbox,
        hosts=(*sandbox.hosts, *grants.hosts),
        ports=(*sandbox.ports, *grants.ports),
        readable=(*sandbox.readable, *grants.readable),
        setup_hosts=grants.setup_hosts,
        runs_others_code=is_on_others_code(workspace, task),
    )
    if isinstance(task.kind, CandidateKind):
        rivals = [each for each in workspace.family(root_id(task.id)).spenders if each.id != task.id]
        return replace(sandbox, hidden=(*sandbox.hidden, *_worktrees(workspace, rivals)))
    if task.is_racing:
        candidates = list(workspace.family(task.id).candidates.values())
        return replace(sandbox, shown=_worktrees(workspace, candidates))
    if task.unit is None:
        return sandbox
    others: list[str] = []
    for unit in workspace.family(task.id).plan.units:
        if unit.id != task.unit.id:
            others += unit.scope
    return replace(sandbox, others=tuple(others))


def _worktrees(workspace: Workspace, tasks: list[Task]) -> tuple[str, ...]:
    return tuple(filter(None, (worktree_path(workspace, task) for task in tasks)))


def run_in_sandbox(
    workspace: Workspace,
    task: Task,
    kind: CommandKind,
    command: str,
    *,
    name: str,
    stop: threading.Event,
    readable: Sequence[str | Path] = (),
) -> ConfinedResult:
    """Runs `command` in the root of `workspace`. A task's commands of one `name` must not run at once.

    It may also read the `readable` paths, which mean what they do in `sandbox.readable`.
    """
    sandbox = sandbox_for_commands(workspace, task)
    if sandbox is None:
        message = f"`{one_line(command)}` may run only in a sandbox. {workspace.confinement().remedy}"
        raise RoleMuxError("NO_SANDBOX", message)
    scratch = workspace.folder(task.id) / name
    make_folder(scratch)
    sandbox = replace(sandbox, readable=(*sandbox.readable, *map(str, readable)))
    return run_confined(
        replace(sandbox, seconds=0, home_of=tree_with_the_downloads(workspace, task), others=()),
        kind,
        command,
        root=workspace.repo.root,
        scratch=scratch,
        timeout=task.settings.check_timeout_seconds,
        stop=stop,
    )


def tree_with_the_downloads(workspace: Workspace, task: Task) -> str:
    """A scratch tree that runs no set-up of its own uses what the task's commands have downloaded."""
    line = line_here(workspace.checkout, task)
    if line is None or workspace.config.values.worktree.setup:
        return ""
    return line.worktree.path if Path(line.worktree.path, ".git").is_file() else ""
