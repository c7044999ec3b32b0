"""`pull`."""

from collections.abc import Sequence
from contextlib import ExitStack, suppress
from typing import Literal

import click

from rolemux.commands.exchange import (
    Exchange,
    Pair,
    TaskResult,
    answer,
    diverged,
    merged_records,
    pairs,
    was_pruned,
)
from rolemux.commands.terminal.exchange_view import show_results, with_remote
from rolemux.commands.terminal.options import remote_option, task_ids_argument
from rolemux.commands.terminal.output import reports
from rolemux.commands.terminal.printing import say_next
from rolemux.errors import RoleMuxError
from rolemux.gitstore import refs
from rolemux.gitstore.exchange import Fetched, Tips, fetch_state
from rolemux.gitstore.inspection import inspected_states
from rolemux.gitstore.local_record import store_migration
from rolemux.gitstore.remotes import chosen_remote
from rolemux.gitstore.task_files import (
    files_ref,
    hold_files,
    keep_draft,
    needed_snapshot,
    release_files,
    write_files_tree,
)
from rolemux.gitstore.task_format import BadRecord, embeds_files, read_task
from rolemux.outcome import Outcome
from rolemux.tasks.ids import is_task_id, root_id
from rolemux.tasks.standing import EXIT_CODES
from rolemux.text import nearest
from rolemux.workspace.claims import Busy
from rolemux.workspace.workspace import Workspace

Side = Literal["ours", "theirs"]


def pull(
    workspace: Workspace, task_ids: Sequence[str], remote: str | None, prefer: Side | None
) -> Outcome[Exchange]:
    remote = chosen_remote(workspace.repo, remote)
    named = {root_id(task_id) for task_id in task_ids if is_task_id(task_id)}
    theirs = fetch_state(workspace.repo, remote, remote, named)
    for task_id in task_ids:
        if task_id not in theirs.tasks and not (is_task_id(task_id) and workspace.tasks.tip(task_id)):
            close = nearest(task_id, theirs.tasks)
            message = f"{remote} has no task {task_id[:100]!r}.{close} Run `rolemux pull` to get all it has."
            raise RoleMuxError("UNKNOWN_TASK", message)
    results = [
        _pulled(workspace, pair, theirs, remote, prefer, named=bool(named))
        for pair in pairs(workspace, theirs, named or map(root_id, theirs.tasks))
    ]
    records = merged_records(workspace, theirs)
    return answer(remote, results, named=bool(named), moved=records.taken).advising(*records.advisories)


def _pulled(
    workspace: Workspace, pair: Pair, theirs: Fetched, remote: str, prefer: Side | None, *, named: bool
) -> TaskResult:
    news = pair.standing("behind", "diverged", "unrelated")
    _take_missing_files(workspace, pair, theirs)
    if not news:
        return TaskResult(pair.root, "ahead" if pair.standing("ahead") else "up_to_date")
    is_new = not any(tips.ours for tips in pair.tips.values())
    pruned = [was_pruned(workspace, task_id, tips.theirs) for task_id, tips in news.items() if is_new]
    if is_new and not named and all(pruned):
        return TaskResult(pair.root, "pruned_here")
    try:
        for task_id, tips in news.items():
            _inspect(workspace, task_id, theirs, tips.ours)
    except RoleMuxError as error:
        cause = error.cause if isinstance(error, BadRecord) else error.message
        return TaskResult(pair.root, "refused", RoleMuxError(error.code, f"Not taken from {remote}. {cause}"))
    if pair.has_diverged and (prefer is None or pair.is_unrelated):
        return diverged(pair, remote)
    side = prefer if pair.has_diverged else None
    try:
        _take(workspace, pair, remote, side)
    except Busy:
        message = f"{pair.root} is being worked on here. Run `rolemux wait {pair.root}`, then pull again."
        busy = RoleMuxError("IN_FLIGHT", message, exit_code=EXIT_CODES["in_flight"], retryable=True)
        return TaskResult(pair.root, "busy", busy)
    if is_new:
        return TaskResult(pair.root, "back" if was_pruned(workspace, pair.root) else "new")
    return TaskResult(pair.root, f"kept_{side}" if side else "updated")


def _inspect(workspace: Workspace, task_id: str, theirs: Fetched, since: str | None) -> None:
    """Refuses the remote's version of a task if a state is unfit, or if the remote lacks its files."""
    repo, tip = workspace.repo, theirs.tasks[task_id]
    snapshot = needed_snapshot(inspected_states(repo, task_id, tip, since)[0])
    if snapshot is None or embeds_files(repo, tip):
        return
    files = theirs.files.get(files_ref(task_id, snapshot))
    if not files or repo.commit_id(files) != files or repo.tree_id(files) != write_files_tree(repo, snapshot):
        raise BadRecord(task_id, "its changed files are missing")


def _take_missing_files(workspace: Workspace, pair: Pair, theirs: Fetched) -> None:
    """Completes each task whose history a plain `git fetch` has brought without its files."""
    for task_id in pair.standing("same"):
        if pair.their_files[task_id] - pair.our_files[task_id]:
            with suppress(RoleMuxError), refs.writing(workspace.repo):
                _inspect(workspace, task_id, theirs, None)
                hold_files(workspace.repo, workspace.tasks.load(task_id))


def _take(workspace: Workspace, pair: Pair, remote: str, side: Side | None) -> None:
    with ExitStack() as held:
        for task_id in pair.tips:
            held.enter_context(workspace.claims.hold(task_id))
        held.enter_context(refs.writing(workspace.repo))
        if any(workspace.tasks.tip(task_id) != tips.ours for task_id, tips in pair.tips.items()):
            raise Busy
        for task_id in pair.tips:
            store_migration(workspace.repo, task_id)
        # The diverged ones go last, so that after a crash the choice is still seen to be due.
        for task_id, tips in (
            pair.standing("ahead", "behind") | pair.standing("diverged", "unrelated")
        ).items():
            new = _new_tip(workspace, tips, remote, side)
            if new and new != tips.ours:
                _move(workspace, task_id, tips, new)


def _move(workspace: Workspace, task_id: str, tips: Tips, new: str) -> None:
    """Moves a task to the state `new`. The files of a side that gives way become a draft in this clone."""
    repo = workspace.repo
    task = read_task(repo, task_id, new)
    if not embeds_files(repo, new):
        hold_files(repo, task)
    if tips.theirs and tips.theirs != new:
        their_snapshot = needed_snapshot(read_task(repo, task_id, tips.theirs))
        if their_snapshot and their_snapshot != needed_snapshot(task):
            keep_draft(repo, task_id, their_snapshot)
    if not refs.swap(repo, refs.TASKS + task_id, tips.ours, new):
        raise Busy
    if tips.ours:
        release_files(repo, task)


def _new_tip(workspace: Workspace, tips: Tips, remote: str, side: Side | None) -> str | None:
    """A choice holds for the whole family, also for a member that only the other side has moved."""
    if not tips.ours or not tips.theirs:
        return tips.ours or tips.theirs
    if tips.standing == "ahead" and side != "theirs":
        return tips.ours
    if tips.standing == "behind" and side != "ours":
        return tips.theirs
    tree = workspace.repo.tree_id(tips.ours if side == "ours" else tips.theirs)
    subject = f"Join with {remote}, keeping {side}"
    return refs.write_commit(workspace.repo, tree, subject, [tips.ours, tips.theirs])


def _show_pull(outcome: Outcome[Exchange]) -> None:
    first = show_results(outcome, f"{outcome.result.remote} has no tasks.")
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
