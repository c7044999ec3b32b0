"""Offers `init` to a person who has no models yet."""

from pathlib import Path

from rolemux.commands.terminal.options import confirmation, on_a_terminal
from rolemux.commands.terminal.printing import say
from rolemux.config.files import load_config


def set_up_if_new(folder: Path) -> None:
    if not on_a_terminal() or load_config(folder).values.profiles:
        return
    from rolemux.commands.init import init, say_written

    say("RoleMux has no models yet. Looking at what is installed…", dim=True)
    say_written(init(folder, confirmation(False, default=True)))
    say()
