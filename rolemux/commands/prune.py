"""`prune`: removes finished tasks from this clone."""

import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from graphlib import CycleError, TopologicalSorter

import click
from msgspec import Struct

from rolemux.commands.exchange import by_family, tombstone
from rolemux.commands.terminal.output import reports
from rolemux.commands.terminal.printing import say, say_next, say_table
from rolemux.config.disk import replace_text
from rolemux.errors import RoleMuxError
from rolemux.gitstore import refs
from rolemux.gitstore.task_format import read_task
from rolemux.outcome import About, Advisory, Outcome
from rolemux.tasks.publishing import closing_is_due
from rolemux.tasks.standing import about
from rolemux.tasks.task import FINAL, CandidateKind
from rolemux.text import counted, megabytes
from rolemux.tree.disk_use import disk_use
from rolemux.tree.removal import KEPT, clear_out, delete_task
from rolemux.workspace.claims import Busy
from rolemux.workspace.privacy import forget_typed
from rolemux.workspace.workspace import Workspace

_DAY = 24 * 3600


class Pruned(Struct, frozen=True):
    pruned: list[About]
    kept: int
    freed_bytes: int | None
    """By the worktrees that were removed."""


def prune(workspace: Workspace, older_than_days: float = 0) -> Outcome[Pruned]:
    """Removes the finished tasks from this clone.

    A plan goes with all its units, and only once the plan itself is finished.
    """
    families = by_family(workspace.tasks.ids())
    rows: list[About] = []
    advisories: list[Advisory] = []
    finished, freed = [], 0
    for root, members in families.items():
        try:
            if _is_finished(workspace, root, members, older_than_days):
                finished.append(root)
        except RoleMuxError as error:
            advisories.append(Advisory(error.code, error.message))
    staying: list[str] = []
    for root, members in families.items():
        if root not in finished:
            staying += members
    in_use = _sessions(workspace, staying) if finished else set()
    for root in _followed_first(workspace, finished):
        with ExitStack() as held, suppress(Busy):
            for task_id in families[root]:
                held.enter_context(workspace.claims.hold(task_id))
            if not _is_finished(workspace, root, families[root], older_than_days):
                continue
            size = sum(disk_use(workspace, task_id) for task_id in families[root])
            said = clear_out(workspace, families[root])
            advisories += said
            if any(advisory.code in KEPT for advisory in said):
                continue
            freed += size
            held.enter_context(refs.writing(workspace.repo))
            if _is_finished(workspace, root, families[root], older_than_days):
                rows.append(about(workspace.tasks.load(root)))
                _remove(workspace, families[root], in_use)
    if rows:
        with suppress(RoleMuxError):  # Nobody can tell which texts a damaged task needs.
            forget_typed(workspace, map(workspace.tasks.load, workspace.tasks.ids()))
    return Outcome(Pruned(rows, len(families) - len(rows), freed or None)).advising(*advisories)


def _followed_first(workspace: Workspace, roots: Sequence[str]) -> list[str]:
    """Orders tasks so that each comes before its follow-up.

    A follow-up may be all that shows that the change of the task before it was committed.
    """
    order: TopologicalSorter[str] = TopologicalSorter()
    for root in roots:
        order.add(root, *filter(None, [workspace.tasks.load(root).follows]))
    try:
        return [root for root in order.static_order() if root in roots]
    except CycleError:  # A record from elsewhere can say anything.
        return list(roots)


def _is_finished(workspace: Workspace, root: str, members: Sequence[str], days: float) -> bool:
    if not workspace.tasks.tip(root):
        return False
    for task in map(workspace.tasks.load, members):
        if task.phase not in FINAL and not isinstance(task.kind, CandidateKind):
            return False
    if left_open := [each for each in members if closing_is_due(workspace.tasks.load(each))]:
        message = f"{root} is kept until `rolemux approval sync {left_open[0]}` has closed its pull request."
        raise RoleMuxError("PULL_REQUEST_OPEN", message)
    # Read in any case, so that a damaged task is named before anything of it is removed.
    times = []
    for task_id in members:
        times += [state.time for state in workspace.tasks.history(task_id)]
    return not days or max(times) <= time.time() - days * _DAY


def _sessions(workspace: Workspace, task_ids: Sequence[str], *, ever: bool = False) -> set[str]:
    """The ids of these tasks' sessions. With `ever`, also those that a fresh session has replaced."""
    found: set[str] = set()
    for task_id in task_ids:
        history = []
        if ever:
            history = [state.commit for state in workspace.tasks.history(task_id)]
        for commit in history or [workspace.tasks.tip(task_id) or ""]:
            with suppress(RoleMuxError):
                for session in read_task(workspace.repo, task_id, commit).agents.sessions.values():
                    found.add(session.id)
    return found


def _remove(workspace: Workspace, members: Sequence[str], sessions_in_use: set[str]) -> None:
    """Deletes a family, with the transcripts that no other task uses.

    The root's ref goes last, so that a prune that was cut short is finished by the next.
    """
    repo = workspace.repo
    for session in _sessions(workspace, members, ever=True) - sessions_in_use:
        (repo.local_dir / "transcripts" / f"{session}.json").unlink(missing_ok=True)
    for task_id in reversed(members):
        seen = "".join(f"{state.commit}\n" for state in workspace.tasks.history(task_id))
        replace_text(tombstone(workspace, task_id), seen, durable=False)
        delete_task(workspace, task_id)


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
    """Remove committed and abandoned tasks from this clone.

    Their worktrees go too. Commit notes, your checkout and the remotes stay as they are.
    """
    return prune(Workspace.here(), older_than)
