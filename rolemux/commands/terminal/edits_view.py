"""What a person on a terminal is shown and asked when the files are no longer those of the gate."""

from collections.abc import Collection

import click

from rolemux.commands.own_edits import Edits, own_edits
from rolemux.commands.terminal.printing import page_diff, say
from rolemux.errors import RoleMuxError
from rolemux.tasks.own_edits import may_take_own_edits
from rolemux.tasks.task import Task
from rolemux.text import listed
from rolemux.tree.bringing_back import bring_back
from rolemux.tree.place import require_here
from rolemux.tree.to_commit import is_still_to_commit
from rolemux.tree.view import view
from rolemux.workspace.workspace import Workspace


def has_hand_edits(workspace: Workspace, task: Task) -> bool:
    """Whether the files differ from what a reviewer passed, in a way that the person may approve."""
    if not may_take_own_edits(task) or workspace.is_elsewhere(task) or task.is_running:
        return False
    if task.phase == "completed":
        if not is_still_to_commit(workspace, task):
            return False
        files = view(workspace, task)
        return bool(files.edited or files.missing) and not files.is_all_missing
    return not task.open_gate or view(workspace, task).is_stale


def require_some_work(workspace: Workspace, task: Task) -> None:
    """If all the work of an open gate is gone, as after a stash, it comes back or nothing goes on."""
    if task.open_gate and view(workspace, task).is_all_missing and not offer_to_bring_back(workspace, task):
        raise RoleMuxError("CONFIRMATION_REQUIRED", "Nothing is left to approve, so nothing was changed.")


def offer_to_bring_back(workspace: Workspace, task: Task) -> bool:
    """Asks about the files that have lost the task's work, if there are any. True if it is back."""
    files = view(workspace, task)
    if not files.missing:
        return False
    require_here(workspace, task)
    say(f"The task's work is no longer in {listed(files.missing)}, but the task keeps it.")
    if not click.confirm("Bring it back?", default=files.is_all_missing):
        return False
    with workspace.claim(task.id):
        written = bring_back(workspace, task, everything=True)
    for advisory in written.advisories:
        say(f"note: {advisory.message}", fg="yellow", err=True)
    return True


def edits_as_seen(workspace: Workspace, task: Task, drop: Collection[str] = ()) -> Edits:
    """The change as the person's folder has it: a file that has lost the task's work there is dropped."""
    files = view(workspace, task)
    set_aside = [path for path in files.missing if path in files.change]
    return own_edits(workspace, task.id, [*drop, *set_aside])


def say_edits(edits: Edits) -> None:
    if edits.diff:
        say("Your edits since the review:", bold=True)
        page_diff(edits.diff)


def what_is_approved(name: str, edits: Edits) -> str:
    terms = []
    if edits.dropped:
        terms.append(f" without {listed(edits.dropped, 50)}")
    if edits.paths:
        terms.append(f" with your edits to {listed(edits.paths, 50)}, which no reviewer has seen")
    checked = " The checks run first." if edits.task.commands and terms else ""
    return f"This approves {name}{', and'.join(terms)}.{checked}"
