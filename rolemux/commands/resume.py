"""`resume`."""

import click

from rolemux.commands.resume_all import Night, Waiting, detach_all, resume_all
from rolemux.commands.run import resume
from rolemux.commands.terminal.options import complete_task_id, detach_option, task_meant
from rolemux.commands.terminal.output import reports
from rolemux.commands.terminal.printing import say, say_table
from rolemux.commands.terminal.working import going_on, wait_on_limit_option, working
from rolemux.outcome import Outcome
from rolemux.tasks.standing import Standing
from rolemux.text import one_line


def _next(task: Waiting) -> str:
    if task.status == "approval_required":
        return f"rolemux approve {task.id}"
    if task.question:
        return f"rolemux tell {task.id} ANSWER"
    if task.failure and task.failure.code == "UNTRUSTED":
        return f"rolemux trust {task.id}"
    if task.next_command and task.status != "in_flight" and (not task.failure or task.failure.retryable):
        return f"rolemux resume {task.id}"
    return f"rolemux status {task.id}"


def _show(outcome: Outcome[Night]) -> None:
    night = outcome.result
    if night.log_path:
        say(f"The work goes on by itself. `rolemux watch` shows it, and its log is {night.log_path}.")
        return
    if not night.tasks:
        say('No task is open. Queue one with: rolemux run "what to change" --later')
        return
    say_table(["TASK", "STATUS", "NEXT"], [[task.id, task.state, _next(task)] for task in night.tasks])
    # One limit or one Ctrl+C stops many tasks, and is told once.
    stopped_by: dict[str, list[str]] = {}
    for task in night.tasks:
        if task.question:
            say(f"\n{task.id} asks: {one_line(task.question, 400)}")
        elif task.failure:
            until = f"\nThe limit ends at {task.retry_at}." if task.retry_at else ""
            stopped_by.setdefault(one_line(task.failure.message, 400) + until, []).append(task.id)
    for cause, task_ids in stopped_by.items():
        say(f"\n{', '.join(task_ids)}: {cause}")


@click.command("resume")
@click.argument("task_id", metavar="[ID]", required=False, shell_complete=complete_task_id)
@click.option("--all", "every", is_flag=True, help="Every worktree task that needs no person.")
@wait_on_limit_option
@detach_option
@reports(_show, only=Night)
def resume_command(
    task_id: str | None, every: bool, wait_on_limit: bool, detach: bool
) -> Outcome[Standing] | Outcome[Night]:
    """Carry on with a task, after anything stopped it.

    What had failed is tried once more. It stops where `run` does.
    """
    if every and task_id is not None:
        raise click.UsageError("Give either an id or --all.")
    if every:
        with working() as workspace:
            return (detach_all if detach else resume_all)(workspace, wait_on_limit=wait_on_limit)
    name = task_meant(task_id)
    return going_on(
        lambda workspace: resume(workspace, name, detach=detach, wait_on_limit=wait_on_limit), detach=detach
    )
