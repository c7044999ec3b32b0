"""`help` and `version`."""

import click

from rolemux import __version__
from rolemux.cli.output import reports, say
from rolemux.outcome import Outcome


@click.command("help")
@click.argument("words", metavar="[COMMAND]...", nargs=-1)
@reports(lambda outcome: say(outcome.result["help"]))
def help_command(words: tuple[str, ...]) -> Outcome:
    """Show the commands, or how to use one."""
    ctx = click.get_current_context().find_root()
    for word in words:
        command = ctx.command.get_command(ctx, word) if isinstance(ctx.command, click.Group) else None
        if command is None:
            raise click.UsageError(f"No such command {' '.join(words)!r}.", ctx.find_root())
        ctx = click.Context(command, ctx, info_name=word)
    return Outcome({"help": ctx.get_help()})


@click.command("version")
@reports(lambda outcome: say(f"rolemux {outcome.result['version']}"))
def version_command() -> Outcome:
    """Show the version."""
    return Outcome({"version": __version__})
