"""`commit`."""

import shlex

import click

from rolemux.cli.options import task_argument
from rolemux.cli.output import reports
from rolemux.cli.printing import say, say_next
from rolemux.cli.working import working
from rolemux.commands.commit import Committed, commit
from rolemux.outcome import Outcome
from rolemux.text import listed


def _show_commit(outcome: Outcome[Committed]) -> None:
    result = outcome.result
    verb = "Already committed as" if result.already_committed else "Committed"
    say(f"{verb} {result.commit[:12]}: {result.subject}")
    say(f"  {listed(result.changed_files, 12)}")
    say_next(f"git push{f' -u origin {shlex.quote(result.branch)}' if result.branch else ''} && rolemux push")


@click.command("commit")
@task_argument()
@click.option("-m", "--message", metavar="TEXT", help="The message; by default the change's own description.")
@click.option(
    "--branch", metavar="NAME", help="On a new branch at the task's base, leaving the checkout alone."
)
@reports(_show_commit)
def commit_command(task_id: str, message: str | None, branch: str | None) -> Outcome[Committed]:
    """Commit an approved change, with a note of who approved it.

    What you staged or edited yourself stays as it is, and out of the commit.
    """
    with working() as workspace:
        return commit(workspace, task_id, message, branch=branch)
