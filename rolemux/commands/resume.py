"""`resume`: carries on one task, or with `--all` every worktree task that needs no person."""

from concurrent.futures import ThreadPoolExecutor

import click
from msgspec import Struct
from msgspec.structs import replace

from rolemux.commands.driving import drive_to_a_stop
from rolemux.commands.retry import reopened_if_edited
from rolemux.commands.terminal.inbox_view import show_inbox
from rolemux.commands.terminal.options import (
    complete_task_id,
    confirmation,
    detach_option,
    task_meant,
)
from rolemux.commands.terminal.output import reports
from rolemux.commands.terminal.printing import say
from rolemux.commands.terminal.working import going_on, wait_on_limit_option, working
from rolemux.engine.open_tasks import OpenTasks
from rolemux.engine.standing import at_a_glance, reported, standing
from rolemux.errors import EXIT_FAILED, RoleMuxError
from rolemux.gitstore.changes import read_change
from rolemux.outcome import Advisory, Outcome, Problem, failure_of
from rolemux.process.child import Stopped
from rolemux.process.daemon import start_daemon
from rolemux.process.folders import make_folder
from rolemux.tasks.family import Family, focus
from rolemux.tasks.inbox import InboxRow, inbox_row, most_urgent_first
from rolemux.tasks.standing import Standing
from rolemux.tasks.task import FINAL, ReviewKind, Task, UnitKind
from rolemux.tasks.unread_plans import passes_unread
from rolemux.tasks.usage_limits import allowed_to_sleep
from rolemux.text import listed
from rolemux.tree.bringing_back import bring_back
from rolemux.tree.line import committed_paths
from rolemux.tree.place import has_worktree, require_here
from rolemux.tree.recorded import noted_commits
from rolemux.tree.sync import syncing
from rolemux.tree.worktree import make_worktree
from rolemux.workspace.slots import Slots
from rolemux.workspace.workspace import Workspace

_MOST_ASLEEP = 32
"""Each keeps three locks open, and macOS allows a process 256 open files."""


class Queue(Struct, frozen=True):
    """The result of `resume --all`."""

    tasks: list[InboxRow]
    log_path: str | None = None
    """Where a detached run writes its progress and its result."""


def _allow_sleep(workspace: Workspace, task_id: str) -> None:
    """Records `--wait-on-limit`, so that it holds after a kill, and for the units that start later."""
    tasks = [task for task in workspace.with_its_children(task_id) if task.phase not in FINAL]
    with workspace.claiming(tasks):
        for task in tasks:
            workspace.record(task.id, "Allow a sleep through usage limits", allowed_to_sleep)


def _catch_up(workspace: Workspace, task: Task) -> list[Advisory]:
    """Mirrors work again that was stashed away, and reopens an approved change that was edited since."""
    has_begun = any(each.work.changed_files for each in workspace.family(task.id).members)
    if not has_begun or task.phase == "abandoned":
        return []
    if task.phase == "completed":
        repo = workspace.checkout.repo
        # A change that the person has committed is done with, whatever became of its files since.
        change = read_change(repo, task.work.snapshot)
        if noted_commits(repo, workspace.family(task.id)):
            return []
        if committed_paths(repo, change, repo.commit_id("HEAD")):
            return []
    written = bring_back(workspace, task, everything=False)
    reopened_if_edited(workspace, task)
    if not written.paths:
        return []
    return [
        Advisory("WORK_RESTORED", f"The task's work is back in {listed(written.paths)}."),
        *written.advisories,
    ]


def resume(
    workspace: Workspace,
    task_id: str,
    *,
    detach: bool = False,
    wait_on_limit: bool = False,
    command: str = "resume",
) -> Outcome[Standing]:
    """Drives a task, with its whole plan, until it needs a person."""
    root = workspace.family(task_id).root
    with workspace.claim(root.id):
        if wait_on_limit:
            _allow_sleep(workspace, root.id)
        last = workspace.acting_task(root.id)
        advisories = []
        if not workspace.is_elsewhere(last) and workspace.is_trusted(last):
            advisories = _catch_up(workspace, last)
        if detach:
            _make_folder(workspace, root)
        return drive_to_a_stop(workspace, root.id, command, detach=detach).advising(*advisories)


def is_followed(workspace: Workspace, task_id: str) -> bool:
    """Whether `pr --follow` has yet to finish with the task, so that resuming means following."""
    following = workspace.gate_owner(task_id).following
    return following is not None and following.state not in ("green", "ended")


def _make_folder(workspace: Workspace, root: Task) -> None:
    """Does the quick part of building a worktree, so that a detached run's result can name the folder."""
    require_here(workspace, root)
    if has_worktree(workspace, root) and root.phase not in FINAL:
        with syncing(workspace, root) as sync:
            make_worktree(sync)


def resume_after_words(workspace: Workspace, task_id: str, *, detach: bool) -> Outcome[Standing]:
    """Resumes a task that has just recorded a person's words, or says that they are kept for later."""
    family = workspace.family(task_id)
    kept = Advisory("KEPT_FOR_NEXT_TURN", "Your words are recorded, and the next turn will get them.")
    if family.running:
        message = "Your words are recorded. The working role gets them before any check or review."
        return reported(workspace, family.root.id).advising(Advisory(kept.code, message))
    if family.root.id in family.elsewhere:
        return standing(workspace, family.root.id).advising(kept)
    try:
        outcome = resume(workspace, task_id, detach=detach)
    except RoleMuxError as error:
        return standing(workspace, family.root.id).failing(error).advising(kept)
    if not detach and any(task.notes for task in workspace.family(task_id).members):
        return outcome.advising(kept)
    return outcome


def resume_all(workspace: Workspace, *, wait_on_limit: bool = False) -> Outcome[Queue]:
    """Resumes every worktree task that needs no person, the oldest first, and lists the open tasks."""
    advisories: list[Advisory] = []
    families = _oldest_first(workspace, advisories)
    due = [family.root.id for family in families if _may_go_on(workspace, family)]
    most = workspace.config.values.max_parallel
    workspace.slots = Slots(most, due)
    with ThreadPoolExecutor(most + _MOST_ASLEEP) as pool:
        running = {name: pool.submit(_resumed, workspace, name, wait_on_limit) for name in due}
    endings = {}
    for name, future in running.items():
        if ending := future.result():
            endings[name] = ending
            advisories += [Advisory(each.code, f"{name}: {each.message}") for each in ending.advisories]
    rows = _rows(workspace, endings, advisories)
    outcome = Outcome(Queue(rows))
    if workspace.interrupted.is_set():
        stopped = Problem("INTERRUPTED", "Interrupted. `rolemux resume --all` goes on.", retryable=True)
        outcome = Outcome(Queue(rows), None, EXIT_FAILED, stopped)
    return outcome.advising(*advisories)


def detach_all(workspace: Workspace, *, wait_on_limit: bool = False) -> Outcome[Queue]:
    """Starts `resume --all` in a process of its own, and lists the tasks as they stand before it."""
    advisories: list[Advisory] = []
    rows = _rows(workspace, {}, advisories)
    make_folder(workspace.repo.local_dir)
    file = workspace.repo.local_dir / "resume-all.log"
    arguments = ["resume", "--all"]
    if wait_on_limit:
        arguments.append("--wait-on-limit")
    with file.open("wb") as log:
        start_daemon("rolemux", *arguments, log=log)
    return Outcome(Queue(rows, str(file))).advising(*advisories)


def _oldest_first(workspace: Workspace, unreadable: list[Advisory]) -> list[Family]:
    families = OpenTasks(workspace).unfinished(unreadable)
    return sorted(families, key=lambda each: (each.root.created_at, each.root.id))


def _may_go_on(workspace: Workspace, family: Family) -> bool:
    """Whether `--all` resumes a task. It leaves edits at a gate, which their author may mean to approve."""
    if family.running or isinstance(family.root.kind, ReviewKind) or not has_worktree(workspace, family.root):
        return False
    task = focus(family, family.root)
    if passes_unread(task):
        return True
    awaits_an_answer = task.question and not isinstance(task.kind, UnitKind)
    return not (task.open_gate or awaits_an_answer)


def _resumed(workspace: Workspace, task_id: str, wait_on_limit: bool) -> Outcome[object] | None:
    try:
        workspace.slots.take(task_id, workspace.interrupted)
        # A person may have decided or abandoned it while it waited for its slot.
        if workspace.interrupted.is_set() or not _may_go_on(workspace, workspace.family(task_id)):
            return None
        return resume(workspace, task_id, wait_on_limit=wait_on_limit)
    except Stopped:
        return None
    except Exception as error:  # No task's trouble may end the others' work.
        return failure_of(error)
    finally:
        workspace.slots.leave(task_id)


def _rows(
    workspace: Workspace, endings: dict[str, Outcome[object]], trouble: list[Advisory]
) -> list[InboxRow]:
    """The inbox, with what the records do not hold: a task's refusal to start, and edits at a gate."""
    tasks, rows = OpenTasks(workspace), []
    for family in tasks.families(trouble):
        name = family.root.id
        row = inbox_row(family, tasks.with_state(family, at_a_glance(workspace, family, name, trouble)))
        ending = endings.get(name)
        if ending and ending.error and ending.task is None:
            command = "trust" if ending.error.code == "UNTRUSTED" else "resume"
            row = replace(row, failure=ending.error, hint=f"rolemux {command} {name}")
        rows.append(replace(row, resumed=ending is not None))
    return sorted(rows, key=lambda row: (row.created_at, row.id))


def _show(outcome: Outcome[Queue]) -> None:
    queue = outcome.result
    if queue.log_path:
        say(f"The work goes on by itself. `rolemux watch` shows it, and its log is {queue.log_path}.")
        return
    if not queue.tasks:
        say('No task is open. Queue one with: rolemux run "what to change" --later')
        return
    show_inbox(most_urgent_first(queue.tasks))


@click.command("resume")
@click.argument("task_id", metavar="[ID]", required=False, shell_complete=complete_task_id)
@click.option("--all", "every", is_flag=True, help="Every worktree task that needs no person.")
@wait_on_limit_option
@detach_option
@reports(_show, only=Queue)
def resume_command(
    task_id: str | None, every: bool, wait_on_limit: bool, detach: bool
) -> Outcome[Standing] | Outcome[Queue]:
    """Carry on with a task, after anything stopped it.

    What had failed is tried once more. It stops where `run` does.
    """
    if every and task_id is not None:
        raise click.UsageError("Give either an id or --all.")
    if every:
        with working() as workspace:
            if detach:
                return detach_all(workspace, wait_on_limit=wait_on_limit)
            return resume_all(workspace, wait_on_limit=wait_on_limit)
    name = task_meant(task_id)
    if is_followed(Workspace.here(), name):
        # Only this needs GitHub's client, which is slow to load.
        from rolemux.commands.follow import push_and_follow

        confirm = confirmation(False, through=f"rolemux pr {name} --follow{' --detach' if detach else ''}")
        return push_and_follow(name, confirm, None, detach=detach)
    return going_on(
        lambda workspace: resume(workspace, name, detach=detach, wait_on_limit=wait_on_limit), detach=detach
    )
