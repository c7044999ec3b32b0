"""`plan edit`."""

import click

from rolemux.cli.options import (
    complete_path,
    confirmation,
    confirmed_option,
    on_a_terminal,
    read_input,
    task_argument,
)
from rolemux.cli.output import reports
from rolemux.outcome import Outcome
from rolemux.tasks.standing import Standing
from rolemux.workspace.workspace import Workspace


@click.command("edit")
@task_argument()
@click.option(
    "--from", "source", metavar="FILE", shell_complete=complete_path, help="Read YAML or JSON; - is stdin."
)
@confirmed_option
@reports()
def plan_edit(task_id: str, source: str | None, human_confirmed: bool) -> Outcome[Standing]:
    """Change the plan yourself, in your editor. No model is called."""
    from rolemux.commands.plan_edit import edit_plan, editable_task, plan_from_editor

    workspace = Workspace.here()
    if source is not None:
        task = editable_task(workspace, task_id)
        return edit_plan(workspace, task, read_input(source), confirmation(human_confirmed))
    if not on_a_terminal():
        raise click.UsageError("An editor needs a terminal. Give the plan with --from FILE.")
    return plan_from_editor(workspace, task_id)
