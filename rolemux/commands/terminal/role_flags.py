"""`--planner`, `--implementer` and `--reviewer`, which choose the models of one new task."""

import functools
from collections.abc import Callable
from typing import Any

import click
import msgspec

from rolemux.commands.terminal.options import Command, complete_provider
from rolemux.config.flags import with_models
from rolemux.config.schema import ConfigRole
from rolemux.providers.registry import check_provider_name
from rolemux.tasks.roles import Profile
from rolemux.workspace.workspace import Workspace

Models = dict[ConfigRole, Profile]


def role_options(*roles: ConfigRole, races: bool = False) -> Callable[[Command], Command]:
    """A flag for each role. Those that are given reach the command as the one argument `models`.

    With `races`, `rivals` holds all the implementers, if there are several.
    """

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def run(**arguments: Any) -> Any:
            given = {role: arguments.pop(role) for role in roles}
            if races:
                named = [_profile("implementer", typed) for typed in given["implementer"]]
                arguments["rivals"] = named if len(named) > 1 else []
                given["implementer"] = given["implementer"][:1]
            if repeated := [role for role, typed in given.items() if len(typed) > 1]:
                raise click.UsageError(f"Give --{repeated[0]} once.")
            models = {role: _profile(role, typed[0]) for role, typed in given.items() if typed}
            return command(**arguments, models=models)

        flagged: Command = run
        for role in reversed(roles):
            about = f"The {role} of this task, as provider/model."
            if races and role == "implementer":
                about += " Several start a race."
            flag = click.option(
                f"--{role}", metavar="P/M", multiple=True, shell_complete=complete_provider, help=about
            )
            flagged = flag(flagged)
        return flagged

    return decorate


def use_models(workspace: Workspace, models: Models) -> None:
    for role, profile in models.items():
        check_provider_name(profile.provider, workspace.config, where=f"In --{role}, ")
    workspace.config = with_models(workspace.config, models)


def _profile(role: str, typed: str) -> Profile:
    provider, _, model = typed.strip().partition("/")
    try:
        return msgspec.convert({"provider": provider, "model": model}, Profile)
    except msgspec.ValidationError:
        form = "is not provider/model, such as claude/opus. `rolemux models` lists the models."
        raise click.UsageError(f"--{role} {typed[:100]!r} {form}") from None
