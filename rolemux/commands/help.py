"""The commands about RoleMux itself: `help`, `version` and `completion`."""

import click
from click.shell_completion import BashComplete, FishComplete, ZshComplete
from msgspec import Struct

from rolemux import __version__
from rolemux.commands.terminal.output import reports
from rolemux.commands.terminal.printing import say
from rolemux.outcome import Outcome

ALL_COMMANDS = "rolemux.all_commands"
"""The key in a context's `meta` that has the help list every command."""


class Help(Struct, frozen=True):
    help: str


@click.command("help")
@click.argument("words", metavar="[COMMAND]...", nargs=-1)
@click.option("--all", "every", is_flag=True, help="List every command.")
@reports(lambda outcome: say(outcome.result.help), read_only=True)
def help_command(words: tuple[str, ...], every: bool) -> Outcome[Help]:
    """Show the commands, or how to use one."""
    ctx = click.get_current_context().find_root()
    ctx.meta[ALL_COMMANDS] = every
    for word in words:
        command = ctx.command.get_command(ctx, word) if isinstance(ctx.command, click.Group) else None
        if command is None:
            raise click.UsageError(f"No such command {' '.join(words)!r}.", ctx.find_root())
        ctx = click.Context(command, ctx, info_name=word)
    return Outcome(Help(ctx.get_help()))


class Version(Struct, frozen=True):
    version: str


@click.command("version")
@reports(lambda outcome: say(f"rolemux {outcome.result.version}"), read_only=True)
def version_command() -> Outcome[Version]:
    """Show the version."""
    return Outcome(Version(__version__))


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
