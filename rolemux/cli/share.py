"""`push`, `pull` and `prune`."""

from typing import Literal

import click

from rolemux.cli.options import confirmation, confirmed_option, task_argument
from rolemux.cli.output import reports, say, say_next, say_table
from rolemux.outcome import Outcome
from rolemux.text import counted

_MEANINGS = {
    "behind": "the remote is further on",
    "ahead": "this clone is further on",
    "kept_here": "not sent: a review goes only when it is named",
    "back": "pruned here, and now back",
    "busy": "left alone: work on it is running here",
}
_QUIET = {"up_to_date": "up to date", "pruned_here": "pruned here (pull one by its id to get it back)"}

_task_ids = task_argument("task_ids", "[ID]...", nargs=-1)
_remote_option = click.option("--remote", metavar="R", help="The remote; by default origin, or the only one.")


def _show_fates(outcome: Outcome, nothing: str) -> dict[str, str]:
    """Prints what moved or needs a look, and returns the first task in each state."""
    tasks = outcome.result["tasks"]
    rows = [
        [each["id"], _MEANINGS.get(each["state"], each["state"].replace("_", " "))]
        for each in tasks
        if each["state"] not in _QUIET
    ]
    if rows or outcome.result["notes"]:
        notes = [["(commit notes)", "updated"]] if outcome.result["notes"] else []
        say_table(["TASK", f"WITH {outcome.result['remote']}"], rows + notes)
    for state, words in _QUIET.items():
        if number := sum(each["state"] == state for each in tasks):
            say(f"{counted(number, 'task')} {words}.")
    if not tasks and not outcome.result["notes"]:
        say(nothing)
    return {} if outcome.error else {each["state"]: each["id"] for each in reversed(tasks)}


def _with_remote(command: str, outcome: Outcome) -> str:
    from rolemux.workflow.sharing.comparing import command_for

    return command_for(outcome.result["remote"], command)


def _show_push(outcome: Outcome) -> None:
    first = _show_fates(outcome, "There are no tasks to push.")
    if "behind" in first:
        say_next(_with_remote("pull", outcome))
    elif "pushed" in first:
        say_next(f"rolemux pull {first['pushed']}  # in another clone")


def _show_pull(outcome: Outcome) -> None:
    first = _show_fates(outcome, f"{outcome.result['remote']} has no tasks.")
    if "kept_ours" in first:
        say_next(_with_remote("push", outcome))
    elif arrived := [first[state] for state in ("new", "updated", "kept_theirs", "back") if state in first]:
        say_next(f"rolemux status {arrived[0]}")
    elif "ahead" in first:
        say_next(_with_remote("push", outcome))


def _show_prune(outcome: Outcome) -> None:
    pruned, kept = outcome.result["pruned"], outcome.result["kept"]
    if pruned:
        say_table(["REMOVED", "PHASE"], [[each["id"], each["phase"]] for each in pruned])
    say(f"{'' if pruned else 'Nothing to remove. '}{counted(kept, 'task')} kept.")
    if kept:
        say_next("rolemux list")


@click.command("push")
@_task_ids
@_remote_option
@confirmed_option
@reports(_show_push)
def push_command(task_ids: tuple[str, ...], remote: str | None, human_confirmed: bool) -> Outcome:
    """Send tasks and commit notes to a remote.

    Without ids it sends every task except those made by `review`. A plan goes with its units.
    """
    from rolemux.workflow.sharing.pushing import push
    from rolemux.workflow.workspace import Workspace

    return push(Workspace.here(), task_ids, remote, confirmation(human_confirmed))


@click.command("pull")
@_task_ids
@_remote_option
@click.option("--prefer", type=click.Choice(["ours", "theirs"]), help="The side to keep of a diverged task.")
@reports(_show_pull)
def pull_command(
    task_ids: tuple[str, ...], remote: str | None, prefer: Literal["ours", "theirs"] | None
) -> Outcome:
    """Fetch tasks and commit notes from a remote.

    It changes no file of the working tree; `apply` does that.
    """
    from rolemux.workflow.sharing.pulling import pull
    from rolemux.workflow.workspace import Workspace

    return pull(Workspace.here(), task_ids, remote, prefer)


@click.command("prune")
@click.option(
    "--older-than", type=click.FloatRange(0), default=0, metavar="DAYS", help="Keep what changed since then."
)
@reports(_show_prune)
def prune_command(older_than: float) -> Outcome:
    """Remove completed and abandoned tasks from this clone.

    Commit notes, the working tree and the remotes stay as they are.
    """
    from rolemux.workflow.sharing.pruning import prune
    from rolemux.workflow.workspace import Workspace

    return prune(Workspace.here(), older_than)
