"""`list`: every task, the newest first."""

import shutil
import time
from collections.abc import Iterator

import click
from msgspec import Struct
from msgspec.structs import replace

from rolemux.commands.terminal.output import reports
from rolemux.commands.terminal.printing import say, say_next, say_table
from rolemux.engine.open_tasks import OpenTasks
from rolemux.engine.standing import at_a_glance
from rolemux.gitstore.git import git
from rolemux.outcome import Advisory, Outcome
from rolemux.tasks.family import Family
from rolemux.tasks.ids import root_id
from rolemux.tasks.inbox import age, asking_unit
from rolemux.tasks.standing import stage_of, state_of
from rolemux.tasks.task import Task
from rolemux.text import megabytes, one_line
from rolemux.tree.disk_use import disk_use
from rolemux.tree.place import worktree_path
from rolemux.workspace.workspace import Workspace


class Listed(Struct, frozen=True):
    id: str
    phase: str
    kind: str
    status: str
    next_action: str
    elsewhere: bool | None
    title: str
    created_at: str
    worktree: str | None
    worktree_bytes: int | None
    state: str
    """With `stage`, where it stands in a person's words."""
    stage: str


class TaskList(Struct, frozen=True):
    tasks: list[Listed]
    hint: str | None = None


def list_tasks(workspace: Workspace, *, only_open: bool = False) -> Outcome[TaskList]:
    unreadable: list[Advisory] = []
    tasks = OpenTasks(workspace)
    families = tasks.families(unreadable) if only_open else workspace.families(unreadable)
    with workspace.repo.only_looking():
        groups = [list(_rows(workspace, tasks, family, unreadable)) for family in families]
    groups.sort(key=lambda members: members[0].created_at, reverse=True)
    rows = []
    for members in groups:
        rows += members
    hint = None
    if not (rows or only_open) and git(workspace.repo.root, "remote"):
        hint = "rolemux pull"
    return Outcome(TaskList(rows, hint)).advising(*unreadable)


def _rows(
    workspace: Workspace, tasks: OpenTasks, family: Family, unreadable: list[Advisory]
) -> Iterator[Listed]:
    for task in family.members:
        yield _listed(workspace, tasks, family, task, unreadable)
    winner = family.winner
    for label, candidate in family.candidates.items():
        row = _listed(workspace, tasks, workspace.family(candidate.id), candidate, unreadable)
        if winner:
            # Whatever a loser had asked or failed at no longer waits for anybody.
            row = replace(row, stage="won" if label == winner else "lost", next_action="stop")
        yield row


def _listed(
    workspace: Workspace, tasks: OpenTasks, family: Family, task: Task, unreadable: list[Advisory]
) -> Listed:
    outcome = tasks.with_state(family, at_a_glance(workspace, family, task.id, unreadable))
    state, stage = state_of(outcome), stage_of(outcome)
    if task.is_plan and asking_unit(family):
        state, stage = "needs you", "question"
    worktree = worktree_path(workspace, task) if task.id == family.root.id else None
    return Listed(
        id=task.id,
        phase=outcome.about.phase,
        kind=task.kind.name,
        status=outcome.result.status,
        next_action=outcome.result.next_action,
        elsewhere=outcome.result.elsewhere,
        title=one_line(task.unit.objective if task.unit else task.text[:400], 60),
        created_at=task.created_at,
        worktree=worktree,
        worktree_bytes=disk_use(workspace, task.id) if worktree else None,
        state=state,
        stage=stage,
    )


def _show(outcome: Outcome[TaskList]) -> None:
    # A plan is one row, and so is a race.
    tasks = [task for task in outcome.result.tasks if task.id == root_id(task.id)]
    if not tasks:
        say("No task is open." if click.get_current_context().params["only_open"] else "No tasks yet.")
        if outcome.result.hint:
            say(f"If the remote has tasks, `{outcome.result.hint}` gets them; a clone does not.")
        say_next('rolemux run "what to change"')
        return
    header = ["TASK", "AGE", "STATE"]
    rows = [[task.id, age(task.created_at, time.time()), task.state] for task in tasks]
    if any(task.worktree for task in tasks):
        header.append("DISK")
        for row, task in zip(rows, tasks, strict=True):
            row.append(megabytes(task.worktree_bytes) if task.worktree_bytes else "")
    used = sum(max(map(len, column)) + 2 for column in zip(header, *rows, strict=True))
    room = max(shutil.get_terminal_size().columns - used - 1, 12)
    for row, task in zip(rows, tasks, strict=True):
        row.append(one_line(task.title, room))
    say_table([*header, "TITLE"], rows)
    if waiting := [task.id for task in tasks if task.state in ("needs you", "ready to commit")]:
        say_next("rolemux status" if waiting[1:] else f"rolemux status {waiting[0]}")


@click.command("list")
@click.option("--open", "only_open", is_flag=True, help="Leave out those that are committed or abandoned.")
@reports(_show, read_only=True)
def list_command(only_open: bool) -> Outcome[TaskList]:
    """List the tasks, the newest first."""
    return list_tasks(Workspace.here(), only_open=only_open)
