"""`push`."""

import click

from rolemux.cli.exchange_view import show_fates, with_remote
from rolemux.cli.options import confirmation, confirmed_option, remote_option, task_ids_argument
from rolemux.cli.output import reports
from rolemux.cli.printing import say_next
from rolemux.commands.push import push
from rolemux.outcome import Outcome
from rolemux.workspace.remotes import Exchange
from rolemux.workspace.workspace import Workspace


def _show_push(outcome: Outcome[Exchange]) -> None:
    first = show_fates(outcome, "There are no tasks to push.")
    if "behind" in first:
        say_next(with_remote("pull", outcome))
    elif "pushed" in first:
        say_next(f"rolemux pull {first['pushed']}  # in another clone")


@click.command("push")
@task_ids_argument
@remote_option
@confirmed_option
@reports(_show_push)
def push_command(task_ids: tuple[str, ...], remote: str | None, human_confirmed: bool) -> Outcome[Exchange]:
    """Send tasks and commit notes to a remote.

    Without ids it sends every task except those made by `review`. A plan goes with its units.
    """
    return push(Workspace.here(), task_ids, remote, confirmation(human_confirmed))
