"""`list`: every task, the newest first."""

from collections.abc import Iterator

import click
from msgspec import Struct
from msgspec.structs import replace

from rolemux.commands.terminal.output import reports
from rolemux.commands.terminal.printing import say, say_next, say_table
from rolemux.engine.current import open_families
from rolemux.engine.standing import at_a_glance
from rolemux.gitstore.git import git
from rolemux.outcome import Advisory, Outcome
from rolemux.tasks.family import Family
from rolemux.tasks.standing import phase_in_words, state_in_words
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
    """With `stage`, the status and the phase in a person's words."""
    stage: str


class TaskList(Struct, frozen=True):
    tasks: list[Listed]
    hint: str | None = None


def list_tasks(workspace: Workspace, *, only_open: bool = False) -> Outcome[TaskList]:
    unreadable: list[Advisory] = []
    families = open_families(workspace, unreadable) if only_open else workspace.families(unreadable)
    with workspace.repo.only_looking():
        groups = [list(_rows(workspace, family, unreadable)) for family in families]
    groups.sort(key=lambda members: members[0].created_at, reverse=True)
    rows = []
    for members in groups:
        rows += members
    hint = None
    if not (rows or only_open) and git(workspace.repo.root, "remote"):
        hint = "rolemux pull"
    return Outcome(TaskList(rows, hint)).advising(*unreadable)


def _rows(workspace: Workspace, family: Family, unreadable: list[Advisory]) -> Iterator[Listed]:
    for task in family.members:
        yield _listed(workspace, family, task, unreadable)
    winner = family.winner
    for label, candidate in family.candidates.items():
        row = _listed(workspace, workspace.family(candidate.id), candidate, unreadable)
        if winner:
            # Whatever a loser had asked or failed at no longer waits for anybody.
            row = replace(row, state="won" if label == winner else "lost", next_action="stop")
        yield replace(row, stage="candidate")


def _listed(workspace: Workspace, family: Family, task: Task, unreadable: list[Advisory]) -> Listed:
    outcome = at_a_glance(workspace, family, task.id, unreadable)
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
        state=state_in_words(outcome),
        stage=phase_in_words(outcome),
    )


def _show(outcome: Outcome[TaskList]) -> None:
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
        for row, task in zip(rows, tasks, strict=True):
            row.insert(3, megabytes(task.worktree_bytes) if task.worktree_bytes else "")
    say_table(header, rows)
    for task in tasks:
        if task.phase not in ("completed", "abandoned", "approved") and task.kind != "candidate":
            say_next(f"rolemux status {task.id}")
            return


@click.command("list")
@click.option("--open", "only_open", is_flag=True, help="Leave out those that are completed or abandoned.")
@reports(_show, read_only=True)
def list_command(only_open: bool) -> Outcome[TaskList]:
    """List the tasks, the newest first."""
    return list_tasks(Workspace.here(), only_open=only_open)
