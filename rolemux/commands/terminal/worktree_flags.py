"""The flags that say where a new task works."""

import click

from rolemux.commands.terminal.options import Command


def worktree_options(command: Command) -> Command:
    base = "The commit that the worktree starts from; by default HEAD."
    worktree = "Work in a worktree of the task's own, or in this checkout."
    command = click.option("--from", "base", metavar="REV", help=base)(command)
    return click.option("--worktree/--no-worktree", default=None, help=worktree)(command)
