"""`undo`: puts a task's changed files back as they were before it. `apply` brings the change back."""

import click
from msgspec.structs import asdict, replace

from rolemux.commands.terminal.options import confirmation, confirmed_option, task_argument
from rolemux.commands.terminal.output import reports
from rolemux.commands.terminal.printing import say, say_next
from rolemux.engine.setting_up import build_worktree
from rolemux.engine.standing import reported
from rolemux.gitstore.keeping import SAVED
from rolemux.outcome import Advisory, Confirm, Outcome
from rolemux.tasks.next_step import NextStep
from rolemux.tasks.standing import Standing
from rolemux.tasks.steps import refusal
from rolemux.text import listed
from rolemux.tree.place import has_worktree, require_here
from rolemux.tree.sync import syncing
from rolemux.tree.undoing import plan_undo, take_out
from rolemux.workspace.workspace import Workspace


class Undone(Standing, frozen=True, kw_only=True):
    restored: list[str]
    removed: list[str]
    """Those of `restored` that were new, and so are gone now."""
    saved_as: str | None


def undo(workspace: Workspace, task_id: str, confirm: Confirm) -> Outcome[Undone]:
    with workspace.claiming(workspace.family(task_id).members):
        family = workspace.family(task_id)
        task = family.member(task_id)
        if task.is_review:
            raise refusal(task, "undo", "its change is your own work, which undoing would take out")
        require_here(workspace, task)
        if has_worktree(workspace, task):
            build_worktree(workspace, task_id)
        with syncing(workspace, task, alone=True) as sync:
            undoing = plan_undo(sync)
            if undoing.mixed:
                confirm(
                    "These files were also changed outside the implementer's turns, perhaps by you. Undoing "
                    f"takes those edits out too, and saves them in {SAVED}{task_id}:\n  "
                    + "\n  ".join(undoing.mixed)
                )
            saved_as = take_out(sync, undoing.steps)
        outcome = reported(workspace, task_id, recheck=True)
    removed = sorted(path for path, (_, old) in undoing.steps.items() if old is None)
    undone = Undone(
        **asdict(outcome.result), restored=sorted(undoing.steps), removed=removed, saved_as=saved_as
    )
    if undoing.steps:
        # The task's next step would go on without the change, and only a person knows whether that is meant.
        undone = replace(undone, next_step=NextStep("stop"), next_action="stop", next_command=None)
    if undoing.spared:
        message = f"Left alone, since they hold work of your own: {listed(undoing.spared, 50)}"
        outcome = outcome.advising(Advisory("ALREADY_MODIFIED", message))
    return outcome.with_result(undone)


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
    is_open = outcome.about.phase not in ("completed", "abandoned", "approved")
    drop = f", or rolemux abandon {task_id}" if is_open else ""
    say_next(f"rolemux apply {task_id} to get the change back{drop}")


@click.command("undo")
@task_argument(or_finished=True)
@confirmed_option
@reports(_show_undo)
def undo_command(task_id: str, human_confirmed: bool) -> Outcome[Undone]:
    """Put a task's changed files back as they were before it.

    `apply` brings the change back.
    """
    return undo(Workspace.here(), task_id, confirmation(human_confirmed))
