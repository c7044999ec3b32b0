"""`completion`."""

import click
from click.shell_completion import BashComplete, FishComplete, ZshComplete
from msgspec import Struct

from rolemux.commands.terminal.output import reports
from rolemux.commands.terminal.printing import say
from rolemux.outcome import Outcome


class Completion(Struct, frozen=True):
    script: str


@click.command("completion")
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@reports(lambda outcome: say(outcome.result.script), read_only=True)
def completion_command(shell: str) -> Outcome[Completion]:
    """Print the script that completes commands and task ids.

    \b
    bash, in ~/.bashrc:  eval "$(rolemux completion bash)"
    zsh, in ~/.zshrc:    eval "$(rolemux completion zsh)"
    fish, once:          rolemux completion fish > ~/.config/fish/completions/rolemux.fish
    """
    dialect = {"bash": BashComplete, "zsh": ZshComplete, "fish": FishComplete}[shell]
    root = click.get_current_context().find_root().command
    return Outcome(Completion(dialect(root, {}, "rolemux", "_ROLEMUX_COMPLETE").source()))
