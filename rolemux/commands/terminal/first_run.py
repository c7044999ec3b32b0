"""Offers `init`, and a sandbox if there is none, to a person who has no models yet."""

from pathlib import Path

import click

from rolemux.commands.terminal.options import confirmation, on_a_terminal
from rolemux.commands.terminal.printing import say
from rolemux.config.files import load_config
from rolemux.workspace.workspace import Workspace


def set_up_if_new(folder: Path) -> None:
    if not on_a_terminal() or load_config(folder).values.profiles:
        return
    from rolemux.commands.init import init, say_written

    say("RoleMux has no models yet. Looking at what is installed…", dim=True)
    say_written(init(folder, confirmation(False, default=True)))
    say()
    offer_a_sandbox(folder)


def offer_a_sandbox(folder: Path) -> None:
    """Offers to run the command that gives this machine a sandbox, if it lacks one and there is such."""
    from rolemux.sandbox.choosing import install_sandbox

    choice = Workspace(folder).confinement()
    if not choice.unavailable or not choice.unavailable.command:
        return
    say(choice.remedy)
    if not click.confirm(f"Run `{choice.unavailable.command}` now?"):
        return
    if not install_sandbox(choice.unavailable):
        say("There is still no sandbox. `rolemux doctor` says why.", fg="yellow")
