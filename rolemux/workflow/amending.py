"""`amend`, `budget extend` and `scope extend`: the only ways in which a started task's terms change."""

import time
from collections.abc import Sequence

from msgspec.structs import replace

from rolemux.config.trust import refuse_in_worker
from rolemux.errors import RoleMuxError
from rolemux.gitstore.changes import Layer
from rolemux.gitstore.worktree import TreeState
from rolemux.outcome import Advisory, Outcome
from rolemux.providers.registry import check_provider
from rolemux.tasks import amendments
from rolemux.tasks.budgets import Extension, extended
from rolemux.tasks.plan import concurrent_pairs
from rolemux.tasks.roles import REVIEWERS, ROLES, Profile, spelt
from rolemux.tasks.scope import Scope, overlap, split_scope
from rolemux.tasks.steps import refusal
from rolemux.tasks.task import FINAL, Task, role_of
from rolemux.text import listed
from rolemux.workflow.activity import recovered
from rolemux.workflow.deciding import Confirm
from rolemux.workflow.files import baseline_of, checked_scope, set_baseline
from rolemux.workflow.recovery import claiming, with_its_children
from rolemux.workflow.results import result
from rolemux.workflow.starting import shell_commands
from rolemux.workflow.steps import acting_task
from rolemux.workflow.workspace import Workspace


def _open_tasks(workspace: Workspace, task_id: str, command: str) -> list[Task]:
    """The task and, for a plan, its units that are under way."""
    refuse_in_worker()
    if (task := acting_task(workspace, task_id)).phase in FINAL:
        raise refusal(task, command, "it is finished")
    return [task for task in with_its_children(workspace, task_id) if task.phase not in FINAL]


def _seats(task: Task, role: str) -> list[str]:
    """The seats that a role on the command line names in this task."""
    known = [
        *(ROLES if task.is_plan else ROLES[2:]),
        *(f"panel_{n + 1}" for n in range(len(task.settings.panel))),
    ]
    named = REVIEWERS if role == "reviewer" else (role.replace("-", "_"),)
    return [seat for seat in known if seat in named]


def _require_role(task: Task, role: str) -> None:
    if not _seats(task, role):
        roles = "planner, implementer, reviewer, plan-reviewer" if task.is_plan else "implementer, reviewer"
        panel = ", panel-1 and so on" if task.settings.panel else ""
        raise RoleMuxError(
            "USAGE", f"{task.id} has no role {role!r}. Choose from {roles}, code-reviewer{panel}."
        )


def amend(
    workspace: Workspace,
    task_id: str,
    checks: Sequence[str] | None,
    new_model: tuple[str, Profile] | None,
    confirm: Confirm,
) -> Outcome:
    """`checks` replaces the task's checks. `new_model` is a role and the profile that it moves to."""
    tasks, checked = _open_tasks(workspace, task_id, "amend"), acting_task(workspace, task_id)
    commands = None if checks is None else shell_commands(workspace, checks)
    effects = []
    if commands is not None:
        effects.append(f"Replace the checks of {checked.id}, {list(checked.checks)}, with {list(commands)}.")
    if new_model:
        _require_role(tasks[0], new_model[0])
        check_provider(new_model[1].provider, workspace.config)
        effects.append(f"Move the {new_model[0]} of {task_id} to {new_model[1].label}.")
    confirm("\n".join(effects))

    def amended(task: Task) -> Task:
        task = recovered(workspace, task)
        if commands is not None and task.id == checked.id:
            task = amendments.checks_amended(task, commands)
        if new_model:
            for seat in _seats(task, new_model[0]):
                task = amendments.profile_amended(task, seat, new_model[1])
        return task

    with claiming(workspace, tasks):
        for task in tasks:
            workspace.record(task.id, " ".join(effects), amended)
        return result(workspace, task_id).succeeded()


def extend_budget(
    workspace: Workspace, task_id: str, role: str | None, extension: Extension, confirm: Confirm
) -> Outcome:
    """Without a role, it raises the limits of the one that ran out, or else of all."""
    tasks, stuck = _open_tasks(workspace, task_id, "budget extend"), acting_task(workspace, task_id)
    if role:
        _require_role(tasks[0], role)
    ran_out = [stuck.halt.seat] if stuck.halt and stuck.halt.limit and stuck.halt.seat else []
    seats = _seats(tasks[0], role) if role else ran_out or list(tasks[0].settings.profiles)
    extension = replace(extension, roles=tuple(dict.fromkeys(map(role_of, seats))))
    sums = [f"{limit} by {more}" for limit, more in extension.amounts.items()]
    sums += [f"review rounds by {extension.review_rounds}"] if extension.review_rounds else []
    per_role = extension.amounts.keys() - {"task_max_tokens"}
    whose = f" ({', '.join(map(spelt, extension.roles))})" if per_role else ""
    effect = f"Raise {', '.join(sums)} for {task_id}{whose}."
    confirm(effect)
    with claiming(workspace, tasks):
        for task in tasks:
            workspace.record(task.id, effect, lambda task: extended(recovered(workspace, task), extension))
        if tokens := extension.amounts.get("task_max_tokens"):
            _share_tokens(workspace, tasks, tokens, effect)
        return result(workspace, task_id).succeeded()


def _share_tokens(workspace: Workspace, done: Sequence[Task], tokens: int, subject: str) -> None:
    """The token cap is one for a whole plan, whichever of its tasks was named."""
    more = Extension(amounts={"task_max_tokens": tokens})
    for task in workspace.family(done[0].id).members:
        if task.phase not in FINAL and all(task.id != each.id for each in done):
            workspace.record(task.id, subject, lambda task: extended(task, more))


def extend_scope(workspace: Workspace, task_id: str, scope: str, confirm: Confirm) -> Outcome:
    _open_tasks(workspace, task_id, "scope extend")
    task = acting_task(workspace, task_id)
    if task.is_plan:
        raise refusal(task, "scope extend", "a plan has no scope of its own, so name one of its units")
    entries = checked_scope(workspace, split_scope(scope))
    _require_no_overlap(workspace, task, entries)
    workspace.require_here(task)
    effect = f"Let {task.id} also change {', '.join(entries)}."
    confirm(effect)
    with workspace.claim(task.id):
        task = workspace.tasks.load(task.id)
        added = Scope(
            tuple(entry for entry in entries if entry not in task.scope), workspace.repo.ignores_case
        )
        if not added.entries:
            return result(workspace, task.id).succeeded()
        baseline = baseline_of(workspace, task)
        first, old_scope = baseline[0].state, workspace.scope(task)
        modified = tuple(path for path in first.outside if added.covers(path) and not old_scope.covers(path))
        modified = modified if task.baseline_fixed else ()
        set_baseline(
            workspace, task, *baseline, Layer(added.entries, TreeState(first.head, first.tree), time.time())
        )
        workspace.record(
            task.id,
            effect,
            lambda task: amendments.scope_extended(recovered(workspace, task), added, modified),
        )
        outcome = result(workspace, task.id).succeeded()
    warning = (
        f"Already modified at the baseline, so those edits join the diff and `undo` skips: {listed(modified)}"
    )
    return outcome.advising(Advisory("ALREADY_MODIFIED", warning)) if modified else outcome


def _require_no_overlap(workspace: Workspace, task: Task, entries: Sequence[str]) -> None:
    family = workspace.family(task.id)
    if task.unit is None or not family.root.is_plan:
        return
    pairs = [pair for pair in concurrent_pairs(family.plan) if task.unit.id in (pair[0].id, pair[1].id)]
    for other in (unit for pair in pairs for unit in pair if unit.id != task.unit.id):
        started = family.children.get(other.id)
        if not (started and started.phase in FINAL) and (
            shared := overlap(entries, (started or other).scope)
        ):
            raise RoleMuxError(
                "BAD_SCOPE",
                f"{shared[0]} overlaps the scope of unit {other.id}, which may run at the same time. "
                "Extend the scope once that unit is approved.",
            )
