"""`pull`."""

from typing import Literal

import click

from rolemux.cli.exchange_view import show_fates, with_remote
from rolemux.cli.options import remote_option, task_ids_argument
from rolemux.cli.output import reports
from rolemux.cli.printing import say_next
from rolemux.commands.pull import pull
from rolemux.outcome import Outcome
from rolemux.workspace.remotes import Exchange
from rolemux.workspace.workspace import Workspace


def _show_pull(outcome: Outcome[Exchange]) -> None:
    first = show_fates(outcome, f"{outcome.result.remote} has no tasks.")
    if "kept_ours" in first:
        say_next(with_remote("push", outcome))
    elif arrived := [first[state] for state in ("new", "updated", "kept_theirs", "back") if state in first]:
        say_next(f"rolemux status {arrived[0]}")
    elif "ahead" in first:
        say_next(with_remote("push", outcome))


@click.command("pull")
@task_ids_argument
@remote_option
@click.option("--prefer", type=click.Choice(["ours", "theirs"]), help="The side to keep of a diverged task.")
@reports(_show_pull)
def pull_command(
    task_ids: tuple[str, ...], remote: str | None, prefer: Literal["ours", "theirs"] | None
) -> Outcome[Exchange]:
    """Fetch tasks and commit notes from a remote.

    It changes no file of the working tree; `apply` does that.
    """
    return pull(Workspace.here(), task_ids, remote, prefer)
