"""How the results of `push` and `pull` read on a terminal."""

from rolemux.commands.exchange import Exchange, command_for
from rolemux.commands.terminal.printing import say, say_table
from rolemux.outcome import Outcome
from rolemux.text import counted

_MEANINGS = {
    "behind": "the remote is further on",
    "ahead": "this clone is further on",
    "kept_here": "not sent: it is abandoned, or a review that you did not name",
    "back": "pruned here, and now back",
    "busy": "left alone: work on it is running here",
}
_QUIET = {"up_to_date": "up to date", "pruned_here": "pruned here (pull one by its id to get it back)"}


def show_results(outcome: Outcome[Exchange], nothing: str) -> dict[str, str]:
    """Prints what moved or needs a look, and returns the first task in each state."""
    tasks = outcome.result.tasks
    rows = [
        [each.id, _MEANINGS.get(each.state, each.state.replace("_", " "))]
        for each in tasks
        if each.state not in _QUIET
    ]
    records = {"(commit notes)": outcome.result.notes, "(signatures)": outcome.result.signatures}
    rows += [[name, "updated"] for name, has_moved in records.items() if has_moved]
    if rows:
        say_table(["TASK", f"WITH {outcome.result.remote}"], rows)
    for state, words in _QUIET.items():
        if number := sum(each.state == state for each in tasks):
            say(f"{counted(number, 'task')} {words}.")
    if not tasks and not rows:
        say(nothing)
    return {} if outcome.error else {each.state: each.id for each in reversed(tasks)}


def with_remote(command: str, outcome: Outcome[Exchange]) -> str:
    return command_for(outcome.result.remote, command)
