"""`undo`."""

import click

from rolemux.cli.options import confirmation, confirmed_option, task_argument
from rolemux.cli.output import reports
from rolemux.cli.printing import say, say_next
from rolemux.commands.undo import Undone, undo
from rolemux.outcome import Outcome
from rolemux.text import listed
from rolemux.workspace.workspace import Workspace


def _show_undo(outcome: Outcome[Undone]) -> None:
    restored, task_id = outcome.result.restored, outcome.about.id
    if not restored:
        say("No file needed putting back.")
        say_next(f"rolemux status {task_id}")
        return
    removed = outcome.result.removed
    if put_back := [path for path in restored if path not in removed]:
        say(f"Put back {listed(put_back, 50)}.")
    if removed:
        say(f"Removed {listed(removed, 50)}.")
    if saved_as := outcome.result.saved_as:
        say(f"What they held is saved: git show {saved_as}:PATH")
    say("Ignored files and the effects of commands are not restored.")
    is_open = outcome.about.phase not in ("completed", "abandoned", "approved")
    drop = f", or rolemux abandon {task_id}" if is_open else ""
    say_next(f"rolemux apply {task_id} to get the change back{drop}")


@click.command("undo")
@task_argument()
@confirmed_option
@reports(_show_undo)
def undo_command(task_id: str, human_confirmed: bool) -> Outcome[Undone]:
    """Put a task's changed files back as they were before it.

    `apply` brings the change back. Ignored files and the effects of commands cannot be restored.
    """
    return undo(Workspace.here(), task_id, confirmation(human_confirmed))
