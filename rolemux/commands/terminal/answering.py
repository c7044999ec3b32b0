"""What `plan answer` and `implement answer` share."""

import click

from rolemux.commands.answer import YES, answer_question, needs_to_grant
from rolemux.commands.terminal.options import (
    confirmation,
    confirmed_option,
    detach_option,
    task_argument,
    text_option,
)
from rolemux.commands.terminal.output import reports
from rolemux.commands.terminal.working import working
from rolemux.outcome import Outcome
from rolemux.tasks.standing import Standing
from rolemux.workspace.workspace import Workspace


def answer_command(role: str) -> click.Command:
    @click.command("answer", help=f"Answer the {role}'s question.")
    @task_argument()
    @text_option("answer", f"The answer to the {role}'s question.", required=False)
    @click.option("--grant", is_flag=True, help="Grant the paths and commands that the question needs.")
    @confirmed_option
    @detach_option
    @reports()
    def command(
        task_id: str, answer: str | None, grant: bool, human_confirmed: bool, detach: bool
    ) -> Outcome[Standing]:
        if answer is None and not grant:
            raise click.UsageError("Missing option '--answer' (or '--answer-file', or '--grant').")
        needs = needs_to_grant(Workspace.here(), task_id, confirmation(human_confirmed)) if grant else None
        text, of_plan = YES if answer is None else answer, role == "planner"
        with working() as workspace:
            return answer_question(workspace, task_id, text, of_plan=of_plan, grant=needs, detach=detach)

    return command
