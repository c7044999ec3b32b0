"""A check that cannot start, or whose failure the implementer says is not its doing."""

from rolemux.tasks.task import CheckRun, Halt, Task
from rolemux.text import one_line


def cannot_start(task: Task, run: CheckRun) -> Halt:
    message = f"`{one_line(run.command)}` cannot start, even after a turn to mend that. {see_output(task)}"
    return Halt("no_progress", "CHECK_CANNOT_START", message)


def see_output(task: Task) -> str:
    return f"`rolemux log {task.id} --checks` shows the output."


def asks_about_a_check(task: Task) -> bool:
    return bool(task.question) and task.due is not None and task.due.kind == "check"
