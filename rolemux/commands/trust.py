"""`trust`: shows a person what somebody else's input would do, and records exactly that."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path

import click
from msgspec import Struct

from rolemux.commands.terminal.options import complete_task_id, confirmation, confirmed_option, task_meant
from rolemux.commands.terminal.output import reports
from rolemux.commands.terminal.printing import say, say_next
from rolemux.config import files
from rolemux.config.mrx_trust import guarded_mrx_files
from rolemux.config.trust import record_trust, untrusted_keys
from rolemux.credentials import without_url_passwords
from rolemux.errors import RoleMuxError
from rolemux.outcome import Advisory, Confirm, Outcome
from rolemux.tasks.roles import dashed
from rolemux.tasks.standing import about
from rolemux.tasks.task import Task
from rolemux.workspace.privacy import asking_for_secret, give_secret, lacks_its_secret
from rolemux.workspace.workspace import Workspace


class Trusted(Struct, frozen=True):
    trusted: list[str]
    shown: str
    base_commit: str | None = None
    """Of a task that works in a worktree."""


def trust_files(folder: Path, confirm: Confirm) -> Outcome[Trusted]:
    """Works outside a repository too, where a chat configuration may lie."""
    foreign = [file for file in files.config_files(folder) if files.needs_trust(file, folder)]
    guarded = {file: files.guarded_settings(file, files.read_table(file)) for file in foreign}
    guarded |= guarded_mrx_files(folder)
    pending = {file: values for file, values in guarded.items() if untrusted_keys(file, values)}
    lines = [
        line
        for file, values in pending.items()
        for line in (f"{file}:", *(f"  {key} = {json.dumps(value)}" for key, value in values.items()))
    ]
    shown = without_url_passwords("\n".join(lines))
    if pending:
        confirm(f"These values allow more than your own settings do, or send code elsewhere:\n{shown}")
    for file, values in pending.items():
        record_trust(file, values)
    return Outcome(Trusted([key for values in pending.values() for key in values], shown))


def trust_task(
    workspace: Workspace, task_id: str, confirm: Confirm, typed: Sequence[str] = ()
) -> Outcome[Trusted]:
    """A plan is trusted with its units. `typed` are commands with the secrets that the record lacks."""
    family = workspace.family(task_id)
    pending = [task for task in family.spenders if not workspace.is_trusted(task)]
    shown = "\n".join(line for task in pending for line in _described(task))
    if pending:
        confirm(f"These instructions will reach your models, and these commands will run as you:\n{shown}")
    commands = list(dict.fromkeys(each for task in family.spenders for each in _commands(task)))
    if typed and not pending:
        confirm(f"{task_id} will run the commands that you gave in place of those that lost a secret.")
    for command in typed:
        if not give_secret(workspace, commands, command):
            message = f"--command fits no command of {task_id} that lost a secret. Change only the marks."
            raise RoleMuxError("USAGE", f"{message} `rolemux status {task_id}` shows the commands.")
    for task in pending:
        workspace.trust(task)
    lacking = [each for each in commands if lacks_its_secret(workspace, each)]
    asked = (Advisory("SECRET_MISSING", asking_for_secret(task_id, each)) for each in lacking)
    trusted = Trusted([task.id for task in pending], shown, family.root.work.base_commit)
    return Outcome(trusted, about(family.member(task_id))).advising(*asked)


def _commands(task: Task) -> Iterator[str]:
    yield from task.allowed_commands
    if task.plan:
        yield from task.plan.checks
        for unit in task.plan.units:
            yield from (*unit.generate, *unit.checks)


def _described(task: Task) -> Iterator[str]:
    """Each value as JSON, so that no line break in it can pose as another entry."""
    units = task.plan.units if task.plan else ()
    if task.unit:
        units = (task.unit,)
    profiles = {dashed(role): profile.with_fallbacks for role, profile in task.settings.profiles.items()}
    values: dict[str, object] = {
        "task": task.text,
        "inputs": task.inputs.terms,
        "directions": [f"{each.question} {each.text}".strip() for each in task.guidance],
        "notes": task.notes,
        "open findings": [each.message for each in task.open_findings],
        "base commit": task.work.base_commit,
        "scope": task.scope,
        "commands": (*task.allowed_commands, *(task.plan.checks if task.plan else ())),
        "profiles": profiles,
        "no person reads the plan": task.settings.approve_plan,
        "commands outside the sandbox": task.settings.own_commands,
        "panel": [member.with_fallbacks for member in task.settings.panel],
    }
    for unit in units:
        values[f"unit {unit.id}"] = [unit.objective, unit.instructions, *unit.acceptance, *unit.context_files]
        values[f"unit {unit.id} scope"] = unit.scope
        values[f"unit {unit.id} commands"] = (*unit.generate, *unit.checks)
    yield f"{task.id}:"
    yield from (
        f"  {name} = {json.dumps(value, ensure_ascii=False)}" for name, value in values.items() if value
    )


def _show(outcome: Outcome[Trusted]) -> None:
    say(f"Trusted:\n{outcome.result.shown}" if outcome.result.trusted else "Nothing here needs trust.")
    if outcome.task and outcome.result.trusted:
        say_next(f"rolemux apply {outcome.about.id}{' --worktree' if outcome.result.base_commit else ''}")


@click.command("trust")
@click.argument("task_id", metavar="[ID]", required=False, shell_complete=complete_task_id)
@click.option(
    "--command",
    "typed",
    multiple=True,
    metavar="CMD",
    help="A command with the secret that it lost. Repeatable.",
)
@confirmed_option
@reports(_show)
def trust_command(task_id: str | None, typed: tuple[str, ...], human_confirmed: bool) -> Outcome[Trusted]:
    """Accept the commands in a repository's file or a pulled task."""
    confirm = confirmation(human_confirmed)
    if task_id is None and typed:
        raise click.UsageError("--command needs a task's id.")
    if task_id is None:
        return trust_files(Path.cwd(), confirm)
    return trust_task(Workspace.here(), task_meant(task_id), confirm, typed)
