"""Arguments and flags that several commands share."""

import functools
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click

from rolemux.commands.terminal.output import wants_json
from rolemux.commands.terminal.printing import say
from rolemux.config.disk import read_bounded, read_text
from rolemux.errors import RoleMuxError
from rolemux.outcome import Confirm
from rolemux.tasks.roles import ROLES, dashed
from rolemux.tasks.task import DecidedVia

Command = Callable[..., Any]


def completing(words: Sequence[str]) -> Callable[[click.Context, click.Parameter, str], list[str]]:
    return lambda ctx, parameter, typed: [word for word in words if word.startswith(typed)]


complete_role = completing([dashed(role) for role in ROLES])
complete_path = click.Path().shell_complete


def complete_provider(ctx: click.Context, parameter: click.Parameter, typed: str) -> list[str]:
    from rolemux.providers.registry import AGENT_CLIS, MODEL_APIS

    return completing((*AGENT_CLIS, *MODEL_APIS))(ctx, parameter, typed)


def complete_task_id(ctx: click.Context, parameter: click.Parameter, typed: str) -> list[str]:
    # `ask` shares this module, and should not wait for pygit2 to load.
    from rolemux.workspace.workspace import Workspace

    try:
        return [task_id for task_id in Workspace.here().tasks.ids() if task_id.startswith(typed)]
    except RoleMuxError:
        return []


def task_meant(typed: str | None, *, own: bool = False, or_finished: bool = False) -> str:
    """An empty id, as from a script's unset variable, is a wrong id and not a missing one."""
    from rolemux.engine.current import current_task, task_named
    from rolemux.workspace.workspace import Workspace

    if typed is not None:
        return task_named(Workspace.here(), typed)
    return current_task(Workspace.here(), own=own, or_finished=or_finished)


def task_argument(
    *, before_another: bool = False, own: bool = False, or_finished: bool = False
) -> Callable[[Command], Command]:
    """`[ID]`, which reaches the command as `task_id` even if it is left out."""

    def decorate(command: Command) -> Command:
        @click.argument(
            "task_id",
            metavar="[ID]",
            required=False,
            nargs=-1 if before_another else 1,
            shell_complete=complete_task_id,
        )
        @functools.wraps(command)
        def run(task_id: str | tuple[str, ...] | None, **arguments: Any) -> Any:
            ctx = click.get_current_context()
            ctx.obj.name_after(ctx)
            if isinstance(task_id, tuple):
                if task_id[1:]:
                    raise click.UsageError(f"Got unexpected extra argument ({task_id[1]}).")
                task_id = task_id[0] if task_id else None
            return command(task_id=task_meant(task_id, own=own, or_finished=or_finished), **arguments)

        return run

    return decorate


detach_option = click.option("--detach", is_flag=True, help="Return at once; `rolemux wait` joins the work.")
id_option = click.option("--id", "new_id", metavar="ID", help="The task's id; by default made from its text.")
confirmed_option = click.option("--human-confirmed", is_flag=True, help="A person asked for this.")
sign_option = click.option("--sign", is_flag=True, help="Sign the approval, as `git commit -S` would.")


def check_options(command: Command) -> Command:
    generate = "A command that rebuilds lock files or generated code before the checks. Repeatable."
    check = "A command that must pass before each review. Repeatable."
    command = click.option("--generate", multiple=True, metavar="CMD", help=generate)(command)
    return click.option("--check", multiple=True, metavar="CMD", help=check)(command)


def read_input(path: str) -> str:
    """A file's text, or standard input's for `-`."""
    if path != "-":
        return read_text(Path(path), code="USAGE")
    if sys.stdin is None:
        raise RoleMuxError("USAGE", "Standard input is closed. Pipe the text in, or name a file.")
    return read_bounded(sys.stdin.buffer, "Standard input")


def text_option(name: str, help: str, *, required: bool = True) -> Callable[[Command], Command]:
    """`--NAME TEXT` and its twin `--NAME-file PATH`, which reach the command as the one argument NAME."""

    def decorate(command: Command) -> Command:
        @click.option(f"--{name}", metavar="TEXT", help=help)
        @click.option(
            f"--{name}-file",
            metavar="PATH",
            shell_complete=complete_path,
            help=f"Read --{name} from a file; - is stdin.",
        )
        @functools.wraps(command)
        def run(**arguments: Any) -> Any:
            text, path = arguments.pop(name), arguments.pop(f"{name}_file")
            if text is not None and path is not None:
                raise click.UsageError(f"Give --{name} or --{name}-file, not both.")
            if required and text is None and path is None:
                raise click.UsageError(f"Missing option '--{name}' (or '--{name}-file').")
            return command(**arguments, **{name: text if path is None else read_input(path)})

        return run

    return decorate


def from_editor() -> str:
    """Text that the person writes in their editor.

    It stays on the screen, like typed text, in case the command then refuses it.
    """
    from rolemux.gitstore.editor import written_in_editor

    text = written_in_editor().strip()
    say(text, dim=True)
    return text


def on_a_terminal() -> bool:
    """Whether a person is there to be asked."""
    return all(stream and stream.isatty() for stream in (sys.stdin, sys.stdout)) and not wants_json()


def confirmation(human_confirmed: bool, *, default: bool = False, through: str = "") -> Confirm:
    """A function that is given what a command is about to do, and returns only if a person agrees.

    A command that has no `--human-confirmed` names the one `through` which the person's yes can be given.
    """

    def confirm(what: str, *, is_new: bool = False) -> None:
        if human_confirmed and not is_new:
            return
        if not on_a_terminal():
            again = (
                f"run `{through} --human-confirmed`"
                if through
                else "repeat the command with --human-confirmed"
            )
            advice = f"A person must decide this. Once they have, {again}."
            raise RoleMuxError("CONFIRMATION_REQUIRED", f"{what}\n{advice}")
        say(what)
        if not click.confirm("Go ahead?", default=default):
            raise RoleMuxError("CONFIRMATION_REQUIRED", "Not confirmed, so nothing was changed.")

    return confirm


def decided_via(human_confirmed: bool) -> DecidedVia:
    """Where a decision was made. Without `--human-confirmed`, only a terminal lets one through."""
    return "program" if human_confirmed else "terminal"


task_ids_argument = click.argument("task_ids", metavar="[ID]...", nargs=-1, shell_complete=complete_task_id)
remote_option = click.option("--remote", metavar="R", help="The remote; by default origin, or the only one.")

config_option = click.option(
    "-c", "--config", metavar="PATH", shell_complete=complete_path, help="An mrx YAML file, or a TOML file."
)


def worktree_options(command: Command) -> Command:
    base = "The commit that the worktree starts from, by default HEAD; or a task to build on."
    worktree = "Work in a worktree of the task's own, or in this checkout."
    command = click.option("--from", "base", metavar="REV|ID", help=base)(command)
    return click.option("--worktree/--no-worktree", default=None, help=worktree)(command)
