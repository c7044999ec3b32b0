"""Offers a person at a terminal the set-up that they or their repository have not had yet."""

from pathlib import Path

import click

from rolemux.commands.terminal.options import confirmation, on_a_terminal
from rolemux.commands.terminal.printing import say
from rolemux.config.disk import replace_text
from rolemux.config.files import config_files, load_config, read_table
from rolemux.config.schema import Config
from rolemux.errors import RoleMuxError

OFFERED_FILE = "set-up-offered"
"""In RoleMux's folder of a repository whose set-up has been offered, so that a no is not asked again."""


def set_up_if_new(folder: Path) -> None:
    """The models only, for a command that runs no checks."""
    if on_a_terminal() and not load_config(folder).values.profiles:
        say("RoleMux has no models yet. Looking at what is installed…", dim=True)
        _offer(folder, models=True, project=False)
        offer_a_sandbox(folder)


def set_up_for_a_task(*, needs_models: bool) -> None:
    """The models, the sandbox and the repository. Only a no to the models ends the command."""
    if not on_a_terminal():
        return
    # `ask` shares this module, and should not wait for pygit2 to load.
    from rolemux.workspace.workspace import Workspace

    workspace = Workspace.here().checkout
    root, offered = workspace.repo.root, workspace.repo.local_dir / OFFERED_FILE
    needs_models = needs_models and not workspace.config.values.profiles
    if offered.exists() and not needs_models:
        return
    offer_a_sandbox(root)
    if needs_models:
        say("RoleMux has no models yet. Looking at what is installed…", dim=True)
    try:
        _offer(root, models=needs_models, project=not has_checks_setting(root))
    except RoleMuxError as error:
        if needs_models or error.code != "CONFIRMATION_REQUIRED":
            raise
        say("Nothing was changed. `rolemux init` offers this again.\n")
    replace_text(offered, "")


def has_checks_setting(root: Path) -> bool:
    """An empty list is a setting too."""
    return any("checks" in read_table(file) for file in config_files(root))


def offer_a_sandbox(folder: Path) -> None:
    """Offers to run the command that gives this machine a sandbox, if it lacks one and there is such."""
    from rolemux.sandbox.choosing import choose_sandbox, install_sandbox

    if load_config(folder).values.sandbox.mode == "off":
        return
    choice = choose_sandbox(Config())  # With the mode "required", the choice would only refuse.
    if not choice.unavailable or not choice.unavailable.command:
        return
    say(choice.remedy)
    if not click.confirm(f"Run `{choice.unavailable.command}` now?"):
        return
    if not install_sandbox(choice.unavailable):
        say("There is still no sandbox. `rolemux doctor` says why.", fg="yellow")


def _offer(folder: Path, *, models: bool, project: bool) -> None:
    from rolemux.commands.init import init, say_written

    outcome = init(folder, confirmation(False, default=True), models=models, project=project)
    if outcome.result.written:
        say_written(outcome)
    for advisory in outcome.advisories:
        if advisory.code != "NO_CHECKS":  # The task says that itself.
            say(f"note: {advisory.message}", fg="yellow", err=True)
    if outcome.result.written:
        say()
