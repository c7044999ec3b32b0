"""`completion`."""

import click

from rolemux.cli.output import reports, say
from rolemux.outcome import Outcome


@click.command("completion")
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@reports(lambda outcome: say(outcome.result["script"]))
def completion_command(shell: str) -> Outcome:
    """Print the script that completes commands and task ids.

    \b
    bash, in ~/.bashrc:  eval "$(rolemux completion bash)"
    zsh, in ~/.zshrc:    eval "$(rolemux completion zsh)"
    fish, once:          rolemux completion fish > ~/.config/fish/completions/rolemux.fish
    """
    from click.shell_completion import BashComplete, FishComplete, ZshComplete

    dialect = {"bash": BashComplete, "zsh": ZshComplete, "fish": FishComplete}[shell]
    root = click.get_current_context().find_root().command
    return Outcome({"script": dialect(root, {}, "rolemux", "_ROLEMUX_COMPLETE").source()})
