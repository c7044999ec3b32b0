"""`prune`."""

import click

from rolemux.cli.output import reports
from rolemux.cli.printing import say, say_next, say_table
from rolemux.commands.prune import Pruned, prune
from rolemux.outcome import Outcome
from rolemux.text import counted, megabytes
from rolemux.workspace.workspace import Workspace


def _show_prune(outcome: Outcome[Pruned]) -> None:
    pruned, kept = outcome.result.pruned, outcome.result.kept
    if pruned:
        say_table(["REMOVED", "PHASE"], [[each.id, each.phase] for each in pruned])
    say(f"{'' if pruned else 'Nothing to remove. '}{counted(kept, 'task')} kept.")
    if freed := outcome.result.freed_bytes:
        say(f"Removing their worktrees freed {megabytes(freed)}.")
    if kept:
        say_next("rolemux list")


@click.command("prune")
@click.option(
    "--older-than", type=click.FloatRange(0), default=0, metavar="DAYS", help="Keep what changed since then."
)
@reports(_show_prune)
def prune_command(older_than: float) -> Outcome[Pruned]:
    """Remove completed and abandoned tasks from this clone.

    Their worktrees go too. Commit notes, your checkout and the remotes stay as they are.
    """
    return prune(Workspace.here(), older_than)
