"""`amend` and `budget extend`: the only ways in which a started task's settings and commands change."""

from collections.abc import Sequence

from msgspec.structs import replace

from rolemux.config.trust import refuse_in_worker
from rolemux.errors import RoleMuxError
from rolemux.outcome import Outcome
from rolemux.providers.registry import check_provider
from rolemux.tasks import amendments
from rolemux.tasks.budgets import Extension, extended
from rolemux.tasks.roles import REVIEWERS, ROLES, Profile, spelt
from rolemux.tasks.steps import refusal
from rolemux.tasks.task import FINAL, Task, role_of
from rolemux.workflow.activity import recovered
from rolemux.workflow.deciding import Confirm
from rolemux.workflow.recovery import claiming, with_its_children
from rolemux.workflow.results import result
from rolemux.workflow.starting import shell_commands
from rolemux.workflow.steps import acting_task
from rolemux.workflow.workspace import Workspace


def open_tasks(workspace: Workspace, task_id: str, command: str) -> list[Task]:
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
    checks: Sequence[str],
    generate: Sequence[str],
    new_model: tuple[str, Profile] | None,
    confirm: Confirm,
) -> Outcome:
    """Commands, if given, replace the task's own. `new_model` is a role and the profile that it moves to."""
    tasks, checked = open_tasks(workspace, task_id, "amend"), acting_task(workspace, task_id)
    checks, generate = shell_commands(workspace, checks), shell_commands(workspace, generate)
    replacements = (("checks", checked.checks, checks), ("generators", checked.generate, generate))
    effects = [
        f"Replace the {what} of {checked.id}, {list(old)}, with {list(new)}."
        for what, old, new in replacements
        if new
    ]
    if new_model:
        _require_role(tasks[0], new_model[0])
        check_provider(new_model[1].provider, workspace.config)
        effects.append(f"Move the {new_model[0]} of {task_id} to {new_model[1].label}.")
    confirm("\n".join(effects))

    def amended(task: Task) -> Task:
        task = recovered(workspace, task)
        if task.id == checked.id:
            task = amendments.commands_amended(
                task, tuple(checks) or task.checks, tuple(generate) or task.generate
            )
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
    tasks, stuck = open_tasks(workspace, task_id, "budget extend"), acting_task(workspace, task_id)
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
