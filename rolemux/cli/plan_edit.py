"""`plan edit`."""

import click

from rolemux.cli.editor import edit
from rolemux.cli.options import (
    complete_path,
    confirmation,
    confirmed_option,
    on_a_terminal,
    read_input,
    task_argument,
)
from rolemux.cli.output import reports
from rolemux.config.disk import read_text
from rolemux.errors import RoleMuxError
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
    from rolemux.commands.plan_edit import edit_plan, editable_task

    workspace = Workspace.here()
    if source is not None:
        task = editable_task(workspace, task_id)
        return edit_plan(workspace, task, read_input(source), confirmation(human_confirmed))
    if not on_a_terminal():
        raise click.UsageError("An editor needs a terminal. Give the plan with --from FILE.")
    return plan_from_editor(workspace, task_id)


def plan_from_editor(workspace: Workspace, task_id: str) -> Outcome[Standing]:
    from rolemux.commands.plan_edit import draft_file, edit_plan, editable_task

    task = editable_task(workspace, task_id)
    edit(file := draft_file(workspace, task))
    try:
        outcome = edit_plan(workspace, task, read_text(file, code="BAD_PLAN"), lambda _: None)
    except RoleMuxError as error:
        again = " Editing the plan again opens it." if error.code == "BAD_PLAN" else ""
        message = f"{error.message}\nYour edit is kept in {file}.{again}"
        raise RoleMuxError(error.code, message, exit_code=error.exit_code) from None
    file.unlink()
    return outcome
