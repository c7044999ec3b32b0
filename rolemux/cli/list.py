"""`list`."""

import click

from rolemux.cli.output import reports
from rolemux.cli.printing import say, say_next, say_table
from rolemux.commands.list import Listing, list_tasks
from rolemux.outcome import Outcome
from rolemux.text import megabytes, one_line
from rolemux.workspace.workspace import Workspace


def _show(outcome: Outcome[Listing]) -> None:
    tasks = outcome.result.tasks
    if not tasks:
        say("No task is open." if click.get_current_context().params["only_open"] else "No tasks yet.")
        if outcome.result.hint:
            say(f"If the remote has tasks, `{outcome.result.hint}` gets them; a clone does not.")
        say_next('rolemux run "what to change"')
        return
    rows = [[task.id, task.state, task.stage, one_line(task.title, 40)] for task in tasks]
    header = ["TASK", "STATUS", "PHASE", "TITLE"]
    if any(task.worktree for task in tasks):
        header.insert(3, "WORKTREE")
        for row, size in zip(rows, (task.worktree_bytes for task in tasks), strict=True):
            row.insert(3, megabytes(size) if size else "")
    say_table(header, rows)
    unfinished = (
        task
        for task in tasks
        if task.phase not in ("completed", "abandoned", "approved") and task.kind != "candidate"
    )
    if task := next(unfinished, None):
        say_next(f"rolemux status {task.id}")


@click.command("list")
@click.option("--open", "only_open", is_flag=True, help="Leave out those that are completed or abandoned.")
@reports(_show, read_only=True)
def list_command(only_open: bool) -> Outcome[Listing]:
    """List the tasks, the newest first."""
    return list_tasks(Workspace.here(), only_open=only_open)
