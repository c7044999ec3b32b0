"""`help`."""

import click
from msgspec import Struct

from rolemux.commands.terminal.output import reports
from rolemux.commands.terminal.printing import say
from rolemux.outcome import Outcome


class Help(Struct, frozen=True):
    help: str


@click.command("help")
@click.argument("words", metavar="[COMMAND]...", nargs=-1)
@reports(lambda outcome: say(outcome.result.help), read_only=True)
def help_command(words: tuple[str, ...]) -> Outcome[Help]:
    """Show the commands, or how to use one."""
    ctx = click.get_current_context().find_root()
    for word in words:
        command = ctx.command.get_command(ctx, word) if isinstance(ctx.command, click.Group) else None
        if command is None:
            raise click.UsageError(f"No such command {' '.join(words)!r}.", ctx.find_root())
        ctx = click.Context(command, ctx, info_name=word)
    return Outcome(Help(ctx.get_help()))
