"""`status`: where a task stands and what comes next."""

import click
from msgspec.structs import asdict

from rolemux.commands.terminal.options import task_argument
from rolemux.commands.terminal.output import reports
from rolemux.engine.standing import standing
from rolemux.outcome import Outcome
from rolemux.tasks.family import focus
from rolemux.tasks.standing import FullStanding, Standing, succeeded
from rolemux.tasks.story import story_of
from rolemux.workspace.workspace import Workspace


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
@task_argument()
@click.option("--full", is_flag=True, help="Add the task's text, settings, sessions, verdicts and gates.")
@reports(read_only=True)
def status_command(task_id: str, full: bool) -> Outcome[Standing]:
    """Show where a task stands and what comes next."""
    return status(Workspace.here(), task_id, full=full)
