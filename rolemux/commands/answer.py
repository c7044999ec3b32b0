"""`plan answer` and `implement answer`."""

from rolemux.commands.scope import addable
from rolemux.engine.driver import operate, require_providers, taking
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
    """Where a person is shown what a question needs, this one word grants it."""
    return typed.strip().rstrip(".!").lower() in ("y", "yes")


def needs_to_grant(workspace: Workspace, task_id: str, confirm: Confirm) -> Needs:
    """What the open question asks for, once a person has seen it and agreed."""
    task = workspace.acting_task(task_id)
    if task.needs is None:
        why = "its question asks for no path or command" if task.question else "no question is open"
        raise steps.refusal(task, "--grant", why)
    lines = (f"  {line}" for line in amendments.needs_lines(task.needs))
    confirm("\n".join([f"This grants {task.id} what its {task.author} asked for:", *lines]))
    return task.needs


def answer_question(
    workspace: Workspace,
    task_id: str,
    text: str,
    *,
    of_plan: bool,
    grant: Needs | None = None,
    detach: bool = False,
) -> Outcome[Standing]:
    """Answers, and has the role take its turn. `grant` is what the person was shown and said yes to."""
    text = persons_text(workspace, text, "answer")
    command = "plan answer" if of_plan else "implement answer"
    with taking(workspace, task_id if of_plan else workspace.acting_task(task_id).id) as task:
        ready, advisories = _answered(workspace, task, text, of_plan, grant)
        outcome = operate(workspace, task, ready, command, detach=detach, subject=_subject(text, grant))
    return outcome.advising(*advisories)


def record_answer(
    workspace: Workspace, task_id: str, text: str, grant: Needs | None = None
) -> list[Advisory]:
    """Calls no model: for a caller that goes on with the whole loop."""
    text = persons_text(workspace, text, "answer")
    with taking(workspace, workspace.acting_task(task_id).id) as task:
        ready, advisories = _answered(workspace, task, text, task.is_plan, grant)
        workspace.record_over(task, ready, _subject(text, grant))
    return advisories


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
    if not task.is_plan and (paths := [path for path in grant.paths if path not in task.scope]):
        addable(workspace, task, paths)
    return steps.for_answer(amendments.granted(task, grant), text, of_plan=of_plan), []


def _ungranted(task: Task) -> list[Advisory]:
    lacking = ", ".join(amendments.lacking(task))
    return [Advisory("NOT_GRANTED", f"The answer did not grant {lacking}.")] if lacking else []


def _subject(text: str, grant: Needs | None) -> str:
    return f"Grant and answer: {text}" if grant else f"Answer: {text}"
