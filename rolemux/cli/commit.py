"""`commit`."""

import shlex
from pathlib import Path

import click

from rolemux.cli.options import on_a_terminal, task_argument
from rolemux.cli.output import reports
from rolemux.cli.printing import say, say_next
from rolemux.cli.working import working
from rolemux.commands.commit import Committed, commit, drafted_message
from rolemux.config.disk import read_text, replace_text
from rolemux.errors import RoleMuxError
from rolemux.gitstore.editor import edit
from rolemux.outcome import Outcome
from rolemux.text import listed
from rolemux.workspace.workspace import Workspace


def _show_commit(outcome: Outcome[Committed]) -> None:
    result = outcome.result
    verb = "Already committed as" if result.already_committed else "Committed"
    say(f"{verb} {result.commit[:12]}: {result.subject}")
    say(f"  {listed(result.changed_files, 12)}")
    say_next(f"git push{f' -u origin {shlex.quote(result.branch)}' if result.branch else ''} && rolemux push")


@click.command("commit")
@task_argument(own=True)
@click.option("-m", "--message", metavar="TEXT", help="The message; by default the change's own description.")
@click.option(
    "--branch", metavar="NAME", help="On a new branch at the task's base, leaving the checkout alone."
)
@click.option("-e", "--edit", "editing", is_flag=True, help="Open the message in your editor first.")
@reports(_show_commit)
def commit_command(
    task_id: str, message: str | None, branch: str | None, editing: bool
) -> Outcome[Committed]:
    """Commit an approved change, with a note of who approved it.

    What you staged or edited yourself stays as it is, and out of the commit.
    """
    file = _edited_message(task_id, message) if editing else None
    with working() as workspace:
        try:
            committed = commit(
                workspace, task_id, read_text(file, "USAGE") if file else message, branch=branch
            )
        except RoleMuxError as error:
            if file:
                error.message += "\nYour message is kept for the next --edit."
            raise
    if file:
        file.unlink()
    return committed


def _edited_message(task_id: str, given: str | None) -> Path:
    """The file stays until the commit is made. Editors know its name."""
    if not on_a_terminal():
        raise click.UsageError("An editor needs a terminal. Give the message with -m.")
    workspace = Workspace.here()
    draft = drafted_message(workspace, task_id)
    file = workspace.folder(task_id) / "COMMIT_EDITMSG"
    if given is not None or not (file.exists() and file.read_bytes().strip()):
        replace_text(file, given or draft)
    edit(file)
    return file
