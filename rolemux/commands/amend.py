"""`amend`: changes a started task's commands or models."""

from collections.abc import Sequence

import click

from rolemux.commands.cancel import cancel
from rolemux.commands.terminal.options import (
    complete_provider,
    complete_role,
    confirmation,
    confirmed_option,
    task_argument,
)
from rolemux.commands.terminal.output import reports
from rolemux.commands.wait import running_members
from rolemux.config.validation import validated
from rolemux.engine.recovery import claimed
from rolemux.engine.standing import reported
from rolemux.errors import RoleMuxError
from rolemux.outcome import Advisory, Confirm, Outcome
from rolemux.providers.registry import check_provider
from rolemux.tasks import amendments
from rolemux.tasks.ids import root_id
from rolemux.tasks.roles import REVIEWERS, ROLES, Profile
from rolemux.tasks.standing import Standing
from rolemux.tasks.steps import refusal
from rolemux.tasks.task import FINAL, Task
from rolemux.workspace.privacy import shell_commands
from rolemux.workspace.workspace import Workspace


def open_tasks(workspace: Workspace, task_id: str, command: str) -> list[Task]:
    """The task and, for a plan, its units that are under way."""
    task = workspace.acting_task(task_id)
    if task.phase in FINAL:
        raise refusal(task, command, "it is finished")
    return [task for task in workspace.with_its_children(task_id) if task.phase not in FINAL]


def _owner_of_the_checks(workspace: Workspace, task_id: str) -> Task:
    """A plan's id stands for its integration, also while `run` holds the plan."""
    family = workspace.family(task_id)
    if task_id == family.root.id and family.integration:
        return family.integration
    return workspace.acting_task(task_id)


def roles_named(task: Task, typed: str) -> list[str]:
    """The roles that a role on the command line names in this task."""
    known: list[str] = list(ROLES if task.is_plan else ROLES[2:])
    for number in range(1, len(task.settings.panel) + 1):
        known.append(f"panel_{number}")
    named = REVIEWERS if typed == "reviewer" else (typed.replace("-", "_"),)
    return [role for role in known if role in named]


def require_role(task: Task, typed: str) -> None:
    if not roles_named(task, typed):
        roles = "planner, implementer, reviewer, plan-reviewer" if task.is_plan else "implementer, reviewer"
        panel = ", panel-1 and so on" if task.settings.panel else ""
        raise RoleMuxError(
            "USAGE", f"{task.id} has no role {typed!r}. Choose from {roles}, code-reviewer{panel}."
        )


def _require_checks(task: Task, checks: Sequence[str], typed: Sequence[str]) -> None:
    if unknown := [each for each in typed if each not in checks]:
        has = f"It has: {', '.join(map(repr, checks))}." if checks else "It has none."
        raise RoleMuxError("USAGE", f"{task.id} has no check {unknown[0][:200]!r}. {has}")


def amend(
    workspace: Workspace,
    task_id: str,
    checks: Sequence[str],
    generate: Sequence[str],
    new_model: tuple[str, Profile] | None,
    confirm: Confirm,
    *,
    added: Sequence[str] = (),
    dropped: Sequence[str] = (),
) -> Outcome[Standing]:
    """Changes a task's commands or one of its models, once a person agrees.

    `checks` and `generate`, if given, replace the task's own. `new_model` is a role and its profile.
    """
    tasks, checked = open_tasks(workspace, task_id, "amend"), _owner_of_the_checks(workspace, task_id)
    checks, generate = shell_commands(workspace, checks), shell_commands(workspace, generate)
    added, dropped = shell_commands(workspace, added), shell_commands(workspace, dropped)
    _require_checks(checked, checks or checked.all_checks, dropped)
    root, effects = root_id(checked.id), []
    if checks:
        effects.append(
            f"Replace the checks of {checked.id}, {list(checked.all_checks)}, with {list(checks)}."
        )
    if generate:
        old = list(checked.checks.generators)
        effects.append(f"Replace the generators of {checked.id}, {old}, with {list(generate)}.")
    for check in dropped:
        effects.append(f"Drop the check {check!r} from {checked.id}.")
    for check in added:
        effects.append(f"Add the check {check!r} to {checked.id}.")
    if new_model:
        require_role(tasks[0], new_model[0])
        check_provider(new_model[1].provider, workspace.config)
        effects.append(f"Move the {new_model[0]} of {task_id} to {new_model[1].label}.")
    warning = ["This stops the step that is running."] if running_members(workspace, root) else []
    confirm("\n".join([*effects, *warning]))
    advisories = []
    if running_members(workspace, root):
        cancel(workspace, root)
        message = f"The running step was stopped for this. `rolemux resume {root}` goes on."
        advisories.append(Advisory("STOPPED", message))

    def amended(task: Task) -> Task:
        if task.id == checked.id:
            kept = (each for each in checks or task.all_checks if each not in dropped)
            wanted = tuple(dict.fromkeys((*kept, *added)))
            task = amendments.commands_amended(task, wanted, tuple(generate) or task.checks.generators)
        if new_model:
            for role in roles_named(task, new_model[0]):
                task = amendments.profile_amended(task, role, new_model[1])
        return task

    with claimed(workspace, task_id, anywhere=True, with_units=True):
        tasks = open_tasks(workspace, task_id, "amend")  # Some may have begun or ended meanwhile.
        if (checks or generate or added or dropped) and all(task.id != checked.id for task in tasks):
            raise refusal(workspace.tasks.load(checked.id), "amend", "it has finished meanwhile")
        for task in tasks:
            workspace.record(task.id, " ".join(effects), amended)
        return reported(workspace, task_id).advising(*advisories)


@click.command("amend")
@task_argument()
@click.option("--check", multiple=True, metavar="CMD", help="Replaces all of the task's checks. Repeatable.")
@click.option("--add-check", multiple=True, metavar="CMD", help="Adds one check. Repeatable.")
@click.option("--drop-check", multiple=True, metavar="CMD", help="Drops one check. Repeatable.")
@click.option("--generate", multiple=True, metavar="CMD", help="Replaces all of its generators. Repeatable.")
@click.option("--role", metavar="R", shell_complete=complete_role, help="The role to move to another model.")
@click.option("--runner", "provider", metavar="P", shell_complete=complete_provider, help="Its new provider.")
@click.option("--model", metavar="M", help="Its new model.")
@click.option("--effort", metavar="E", help="Its new effort.")
@click.option("--speed", metavar="S", help="Its new speed.")
@confirmed_option
@reports()
def amend_command(
    task_id: str,
    check: tuple[str, ...],
    add_check: tuple[str, ...],
    drop_check: tuple[str, ...],
    generate: tuple[str, ...],
    role: str | None,
    human_confirmed: bool,
    **profile: str | None,
) -> Outcome[Standing]:
    """Correct a task's checks, or move a role to another model."""
    moves = bool(role and profile["provider"] and profile["model"])
    if not moves and (role or any(profile.values()) or not (check or add_check or drop_check or generate)):
        raise click.UsageError(
            "Give --check, --add-check, --drop-check, --generate, or all of --role, --runner and --model."
        )
    new_model = (role, validated(profile, Profile, "amend")) if role else None
    confirm = confirmation(human_confirmed)
    return amend(
        Workspace.here(), task_id, check, generate, new_model, confirm, added=add_check, dropped=drop_check
    )
