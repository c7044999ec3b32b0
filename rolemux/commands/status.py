"""`status`: the inbox, or where one task stands and what comes next."""

import click
from msgspec import Struct
from msgspec.structs import asdict

from rolemux.commands.terminal.inbox_view import show_inbox
from rolemux.commands.terminal.options import complete_task_id
from rolemux.commands.terminal.output import reports
from rolemux.engine.current import current_task, task_named
from rolemux.engine.open_tasks import OpenTasks
from rolemux.engine.standing import standing
from rolemux.errors import RoleMuxError
from rolemux.outcome import Advisory, Outcome
from rolemux.tasks.family import Family, focus
from rolemux.tasks.inbox import InboxRow, asking_unit, inbox_row, most_urgent_first
from rolemux.tasks.standing import FullStanding, Standing, standing_of, succeeded
from rolemux.tasks.story import story_of
from rolemux.workspace.workspace import Workspace


class Inbox(Struct, frozen=True):
    tasks: list[InboxRow]


def _rows(tasks: OpenTasks, families: list[Family]) -> list[InboxRow]:
    """A row for each family, by its record alone. No file is looked at, so that many tasks cost little."""
    rows = []
    for family in families:
        outcome = standing_of(family, asking_unit(family) or family.root.id)
        rows.append(inbox_row(family, tasks.with_state(family, outcome)))
    return most_urgent_first(rows)


def inbox(workspace: Workspace) -> Outcome[Inbox]:
    unreadable: list[Advisory] = []
    tasks = OpenTasks(workspace)
    return Outcome(Inbox(_rows(tasks, tasks.families(unreadable)))).advising(*unreadable)


def overview(workspace: Workspace, *, full: bool = False) -> Outcome[Standing] | Outcome[Inbox]:
    """The inbox if several tasks are open, or else the one task that is open or that changed last."""
    if workspace.repo.task_id:
        return status(workspace, current_task(workspace), full=full)
    unreadable: list[Advisory] = []
    tasks = OpenTasks(workspace)
    families = tasks.families(unreadable)
    # People run many reviews and finish few, so old ones do not hide the task at hand.
    names = {family.root.id for family in families if not family.root.is_review}
    if len(names) < 2:
        try:
            meant = current_task(workspace)
            if not names or any(family.root.id == meant for family in families):
                names.add(meant)
        except RoleMuxError as error:
            if error.code != "AMBIGUOUS_TASK":
                raise
            names.update(family.root.id for family in families)
    if len(names) == 1:
        return status(workspace, names.pop(), full=full)
    return Outcome(Inbox(_rows(tasks, families))).advising(*unreadable)


def status(workspace: Workspace, task_id: str, *, full: bool = False) -> Outcome[Standing]:
    outcome = succeeded(standing(workspace, task_id, full=full, recheck=True))
    if not full:
        return outcome
    family = workspace.family(task_id)
    task = family.member(task_id)
    story = story_of(family, focus(family, task))
    whole = FullStanding(
        **asdict(outcome.result),
        kind=task.kind.name,
        text=task.text,
        summary=task.story.summary,
        title=story.title,
        description=story.description,
        caveats=story.caveats,
        checks=task.all_checks,
        generate=task.checks.generators,
        settings=task.settings,
        sessions=task.agents.sessions,
        verdicts=task.review.verdicts,
        gates=task.gates,
        check_runs=task.checks.runs,
    )
    return outcome.with_result(whole)


@click.command("status")
@click.argument("task_id", metavar="[ID]", required=False, shell_complete=complete_task_id)
@click.option("--full", is_flag=True, help="Add the task's text, settings, sessions, verdicts and gates.")
@reports(lambda outcome: show_inbox(outcome.result.tasks), read_only=True, only=Inbox)
def status_command(task_id: str | None, full: bool) -> Outcome[Standing] | Outcome[Inbox]:
    """Show what needs you, or where one task stands.

    Without an id, and with several tasks open, it lists each with its question and next command.
    """
    workspace = Workspace.here()
    if task_id is None:
        return overview(workspace, full=full)
    return status(workspace, task_named(workspace, task_id), full=full)
