"""A task's next step in words: the command for a program to run, or a hint for a person."""

from rolemux.tasks.budgets import FLAG_OF_LIMIT
from rolemux.tasks.next_step import NextStep
from rolemux.tasks.roles import dashed
from rolemux.tasks.task import Halt, Task, base_role

RESUME_ALL = "rolemux resume --all"


def command_line(step: NextStep) -> str | None:
    """The step's command. It is made of fixed words and validated ids only, since a host runs it."""
    if step.command is None:
        return None
    words = ["rolemux", step.command, step.task_id]
    if step.command == "work start":
        words.append(step.unit)
    if step.command == "retry" and step.fresh_session:
        words.append("--fresh-session")
    if step.command == "apply" and step.in_a_worktree:
        words.append("--worktree")
    return " ".join(words)


def hint_for(task: Task, step: NextStep) -> str | None:
    """What a person could do, when the next move is theirs."""
    if step.command or step.action == "wait":
        return None
    if step.unit:
        return f"{step.unit} was abandoned: rolemux plan revise {task.id} --feedback TEXT"
    if task.halt:
        return _hint_after(task, task.halt)
    if not task.question:
        return None
    answer = f"rolemux {'plan' if task.is_plan else 'implement'} answer {task.id}"
    if task.needs:
        return f"{answer} --grant, or {answer} --answer TEXT"
    return f"{answer} --answer TEXT"


def _hint_after(task: Task, halt: Halt) -> str:
    extend = f"rolemux budget extend {task.id}"
    if halt.limit == "task_max_tokens":
        return f"{extend} {FLAG_OF_LIMIT[halt.limit]} N"
    if halt.limit:
        return f"{extend} --role {dashed(base_role(halt.role or ''))} {FLAG_OF_LIMIT[halt.limit]} N"
    if halt.status == "exhausted":
        return f"{extend} --review-rounds N"
    if halt.code == "CHANGES_REQUESTED" and task.work.base_commit:
        return "review it again once the findings are settled"
    retry = f"rolemux retry {task.id}"
    amend = f"rolemux amend {task.id} --role {dashed(halt.role or task.author)} --runner P --model M"
    otherwise = "keep the plan" if task.is_plan else "edit the files"
    hints = {
        "NO_PROGRESS": f"{retry} --feedback TEXT, or {otherwise} and retry",
        "CHANGES_REQUESTED": f"edit the files, then rolemux review --id {task.id}; or add --fix",
        "SCOPE_VIOLATION": f"rolemux scope extend {task.id} --scope S to keep those files; {retry}",
        "CONFLICT": f"{retry} has the implementer merge the two, unless you take your side back first",
        "LOCAL_EDITS": f"move your version away, then {retry}",
        "IN_THE_WAY": f"move that away, then {retry}",
        "HEAD_MOVED": f"switch back to go on where the task began, or stay to go on here; then {retry}",
        "FILES_KEEP_CHANGING": f"leave those files alone, ignore them, or use amend --generate; then {retry}",
        "CHANGE_TOO_LARGE": f"delete, ignore or restore those files, or use Git LFS; then {retry}",
        "TOO_LARGE": f"give the model a larger context, then {retry} --fresh-session; or {amend}",
        "CHECK_CANNOT_START": f"install what it needs and {retry}, or amend --drop-check CMD --add-check CMD",
        "CHECK_FAILED": f"mend your edits and approve --with-edits again, or rolemux resume {task.id}",
        "SETUP_FAILED": f"mend the set-up, then {retry}",
        "TESTS_THE_CHECKOUT": f"mend that, or rolemux amend {task.id} --check CMD; then {retry}",
        "NO_IMAGES": f"{amend}, then {retry}",
        "NO_WINNER": f"rolemux compare {task.id}, then pick a candidate, or tell the task more",
        "AUTH_REQUIRED": f"sign in, then {retry}",
    }
    return hints.get(halt.code, f"{retry}, or {amend}")
