"""`run`: the whole loop. On a terminal it also asks at questions and gates."""

import click

from rolemux.cli.options import (
    check_options,
    complete_task_id,
    detach_option,
    id_option,
    on_a_terminal,
    text_option,
)
from rolemux.cli.output import reports
from rolemux.cli.working import working
from rolemux.commands import run as loop
from rolemux.outcome import Outcome
from rolemux.tasks.standing import Standing
from rolemux.workspace.workspace import Workspace


@click.command("run")
@click.argument("text", required=False)
@click.option("--scope", help="Comma-separated paths, folders and globs. With it there is no planning.")
@check_options
@id_option
@click.option(
    "--resume", metavar="ID", shell_complete=complete_task_id, help="Carry on with an earlier task."
)
@text_option("task", "The same as TEXT.", required=False)
@detach_option
@reports()
def run_command(
    text: str | None,
    task: str | None,
    scope: str | None,
    check: tuple[str, ...],
    generate: tuple[str, ...],
    new_id: str | None,
    resume: str | None,
    detach: bool,
) -> Outcome[Standing]:
    """Take a change from a sentence to its approval.

    It stops at every gate, question and failure. On a terminal it asks you there and goes on.
    """
    if [text, task, resume].count(None) != 2:
        raise click.UsageError("Give either the task's text or --resume ID.")
    if resume is not None and (scope or check or generate or new_id):
        raise click.UsageError(
            "--resume takes no --scope, --check, --generate or --id; the task has its own."
        )

    def begin(workspace: Workspace) -> Outcome[Standing]:
        if resume is not None:
            return loop.resume(workspace, resume, detach=detach)
        return loop.run(
            workspace,
            text or task or "",
            scope=scope,
            checks=check,
            generate=generate,
            task_id=new_id,
            detach=detach,
        )

    if on_a_terminal() and not detach:
        from rolemux.cli.attended import attend

        return attend(begin)
    with working() as workspace:
        return begin(workspace)
