"""A check that cannot start, or whose failure the implementer says is not its doing."""

from typing import Literal

from msgspec.structs import replace

from rolemux.tasks.needs import Needs
from rolemux.tasks.task import Asking, CheckRun, Halt, Task
from rolemux.text import one_line

AtBase = Literal["passes", "fails_alike", "fails_otherwise", "unknown"]

_AT_BASE: dict[AtBase, str] = {
    "passes": "It passes on commit {base}, without this change, so the change is the likely cause, "
    "unless other uncommitted work is.",
    "fails_alike": "It fails in the same way on commit {base}, without this change.",
    "fails_otherwise": "It also fails on commit {base}, without this change, but in another way. The "
    "change may add failures of its own, or that fresh worktree may lack a new test or an ignored file "
    "(see `worktree.setup` and `.worktreeinclude`).",
    "unknown": "It could not be tried without this change, in a worktree that `worktree.setup` prepares.",
}


def cannot_start(task: Task, run: CheckRun) -> Halt:
    message = f"`{one_line(run.command)}` cannot start, even after a turn to mend that. {see_output(task)}"
    return Halt("no_progress", "CHECK_CANNOT_START", message)


def could_not_start(task: Task) -> bool:
    return task.halt is not None and task.halt.code == "CHECK_CANNOT_START"


def see_output(task: Task) -> str:
    return f"`rolemux log {task.id} --checks` shows the output."


def disowned_check(before: Task, after: Task) -> CheckRun | None:
    """The failed check that a turn answered with no fix. A person is asked about each failure once."""
    due, run = before.due, before.failed_check
    if not (due and due.kind == "check" and run) or due.delivered:
        return None
    is_stalled = after.halt is not None and after.halt.status == "no_progress"
    asks_openly = bool(after.question) and after.needs is None
    if (is_stalled or asks_openly) and run.started and run.command in after.checks.commands:
        return run
    return None


def asked_about(task: Task, run: CheckRun, at_base: AtBase, base: str, missed: Needs) -> Task:
    """The task with a question about a failed check.

    One yes grants what the check `missed`, or else goes on without it, unless the change broke it.
    """
    said = task.question or f'The implementer changed nothing, and says: "{task.story.summary[:1000]}"'
    found = f"The check `{one_line(run.command, 200)}` fails. {_AT_BASE[at_base].format(base=base[:12])}"
    ways_on = (
        f"{see_output(task)} Tell the implementer what to do; or mend its files and run `rolemux resume "
        f"{task.id}` (`retry` if the cause lay elsewhere); or use "
        f"`rolemux amend {task.id} --drop-check CMD --add-check CMD`."
    )
    needs = None if at_base == "passes" else Needs(without_checks=(run.command,))
    if missed.access:
        found += f" It may need {', '.join(missed.access)}, which the sandbox withholds."
        needs = missed
    elif run.confined and at_base in ("fails_alike", "fails_otherwise"):
        found += (
            " If it passes in your checkout, it lacks something in the sandbox. Open that with "
            "`sandbox.variables`, `ports`, `hosts` or `readable`."
        )
    due = task.due and replace(task.due, delivered=True)
    return replace(task, state=Asking(f"{said}\n\n{found} {ways_on}", needs), due=due)


def asks_about_a_check(task: Task) -> bool:
    return bool(task.question) and task.due is not None and task.due.kind == "check"


def is_about_a_disowned_check(task: Task) -> bool:
    """Whether the open question is only about a failed check.

    Unlike a question that asks for paths or commands, a person's own edit can settle it.
    """
    needs = task.needs or Needs()
    return asks_about_a_check(task) and not (needs.paths or needs.commands or needs.run_now)
