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
        if task.only_gives_a_verdict:
            return "review it again once the findings are settled"
        return f"mend it and review again, or for a local branch: rolemux tell {task.id} TEXT"
    resume, tell = f"rolemux resume {task.id}", f"rolemux tell {task.id} TEXT"
    amend = f"rolemux amend {task.id} --role {dashed(halt.role or task.author)} --runner P --model M"
    otherwise = f"keep the plan with rolemux retry {task.id}" if task.is_plan else "edit the files and resume"
    extend_scope = f"rolemux scope extend {task.id} --scope S"
    afresh = f"rolemux retry {task.id} --fresh-session"
    hints = {
        "NO_PROGRESS": f"{tell}, or {otherwise}",
        "CHANGES_REQUESTED": f"edit the files, then {resume}; or rolemux review --id {task.id} --fix",
        "SCOPE_VIOLATION": f"{extend_scope} and resume to keep those files, or {tell}",
        "CONFLICT": f"{resume} has the implementer merge the two, unless you take your side back first",
        "LOCAL_EDITS": f"move your version away, then {resume}",
        "IN_THE_WAY": f"move that away, then {resume}",
        "HEAD_MOVED": f"switch back to go on where the task began, or stay to go on here; then {resume}",
        "FILES_KEEP_CHANGING": f"leave those files alone, ignore them, or amend --generate; then {resume}",
        "CHANGE_TOO_LARGE": f"delete, ignore or restore those files, or use Git LFS; then {resume}",
        "TOO_LARGE": f"give the model a larger context, then {afresh}; or {amend}",
        "CHECK_CANNOT_START": f"install it and {resume}, or amend --drop-check CMD --add-check CMD",
        "CHECK_FAILED": f"mend your edits and approve again, or {resume}",
        "SETUP_FAILED": f"mend the set-up, then {resume}",
        "TESTS_THE_CHECKOUT": f"mend that, or rolemux amend {task.id} --check CMD; then {resume}",
        "NO_IMAGES": f"{amend}, then {resume}",
        "NO_WINNER": f"rolemux compare {task.id}, then pick a candidate, or tell the task more",
        "AUTH_REQUIRED": f"sign in, then {resume}",
    }
    return hints.get(halt.code, f"{resume}, or {amend}")
