"""Answering a role's question: the act, and the commands `plan answer` and `implement answer`."""

import click

from rolemux.commands.driving import Until, drive_one_step
from rolemux.commands.resume import resume_after_words
from rolemux.commands.scope import addable
from rolemux.commands.terminal.options import (
    confirmation,
    confirmed_option,
    detach_option,
    task_argument,
    text_option,
)
from rolemux.commands.terminal.output import reports
from rolemux.commands.terminal.working import working
from rolemux.engine.driver import require_providers, taking
from rolemux.engine.grants import grant_access
from rolemux.errors import RoleMuxError
from rolemux.outcome import Advisory, Confirm, Outcome
from rolemux.tasks import amendments, steps
from rolemux.tasks.authoring import answered
from rolemux.tasks.needs import Needs
from rolemux.tasks.standing import Standing
from rolemux.tasks.task import Task
from rolemux.tasks.turns import closed
from rolemux.tree.line_edits import allow_a_large_copy
from rolemux.workspace.privacy import persons_text
from rolemux.workspace.workspace import Workspace

YES = "Yes."


def is_yes(typed: str) -> bool:
    """Whether an answer is a plain yes, which grants what the person was shown that the question needs."""
    return typed.strip().rstrip(".!").lower() in ("y", "yes")


def needs_to_grant(workspace: Workspace, task_id: str, confirm: Confirm) -> Needs:
    """What the open question asks for, once a person has seen it and agreed."""
    task = workspace.acting_task(task_id)
    if task.needs is None:
        why = "its question asks for no path or command" if task.question else "no question is open"
        raise steps.refusal(task, "--grant", why)
    lines = (f"  {line}" for line in amendments.needs_lines(task.needs))
    confirm("\n".join([f"This grants what the question of {task.id} asks for:", *lines]))
    return task.needs


def answer_question(
    workspace: Workspace,
    task_id: str,
    text: str,
    *,
    until: Until,
    of_plan: bool | None = None,
    grant: Needs | None = None,
    detach: bool = False,
) -> Outcome[Standing]:
    """Records the answer to the open question, and goes on. `grant` is what the person saw and said yes to.

    `of_plan` says whose question the person means, if they have said so: the planner's or the implementer's.
    """
    text = persons_text(workspace, text, "answer")
    if not of_plan:
        task_id = workspace.acting_task(task_id).id
    with taking(workspace, task_id) as task:
        if of_plan is None:
            of_plan = task.is_plan
        ready, advisories = _answered(workspace, task, text, of_plan, grant)
        subject = f"Grant and answer: {text}" if grant else f"Answer: {text}"
        if until == "step":
            command = "plan answer" if of_plan else "implement answer"
            outcome = drive_one_step(workspace, task, ready, command, subject, detach=detach)
            return outcome.advising(*advisories)
        workspace.record_over(task, ready, subject)
    return resume_after_words(workspace, task_id, detach=detach).advising(*advisories)


def _answered(
    workspace: Workspace, task: Task, text: str, of_plan: bool, grant: Needs | None
) -> tuple[Task, list[Advisory]]:
    steps.require_question(task, of_plan=of_plan)
    require_providers(workspace, task)
    if grant is None:
        return steps.for_answer(task, text, of_plan=of_plan), _ungranted(task)
    if grant != task.needs:
        message = f"{task.id} now asks for something else, so nothing was granted."
        raise RoleMuxError("WRONG_PHASE", f"{message} See `rolemux status {task.id}`.")
    if grant.without_checks:
        return amendments.without_checks(answered(task, text), grant.without_checks), []
    if grant.large_copy:
        allow_a_large_copy(workspace, task)
        return closed(task), []
    new_paths = [path for path in grant.paths if path not in task.scope]
    if new_paths and not task.is_plan:
        addable(workspace, task, new_paths)
    if grant.access:
        return grant_access(workspace, task, text), []
    return steps.for_answer(amendments.granted(task, grant), text, of_plan=of_plan), []


def _ungranted(task: Task) -> list[Advisory]:
    lacking = ", ".join(amendments.lacking(task))
    return [Advisory("NOT_GRANTED", f"The answer did not grant {lacking}.")] if lacking else []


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
        needs = None
        if grant:
            needs = needs_to_grant(Workspace.here(), task_id, confirmation(human_confirmed))
        text = YES if answer is None else answer
        of_plan = role == "planner"
        with working() as workspace:
            # A yes lets a `run` that the question has stopped go on.
            until: Until = "stop" if grant and workspace.acting_task(task_id).driven else "step"
            return answer_question(
                workspace, task_id, text, until=until, of_plan=of_plan, grant=needs, detach=detach
            )

    return command
