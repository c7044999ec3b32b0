"""`plan answer` and `implement answer`."""

from rolemux.engine.driver import operate, taking
from rolemux.outcome import Outcome
from rolemux.tasks import steps
from rolemux.tasks.standing import Standing
from rolemux.workspace.privacy import persons_text
from rolemux.workspace.workspace import Workspace


def answer_question(
    workspace: Workspace, task_id: str, text: str, *, of_plan: bool, detach: bool = False
) -> Outcome[Standing]:
    text = persons_text(workspace, text, "answer")
    command = "plan answer" if of_plan else "implement answer"
    with taking(workspace, task_id if of_plan else workspace.acting_task(task_id).id) as task:
        ready = steps.for_answer(task, text, of_plan=of_plan)
        return operate(workspace, task, ready, command, detach=detach, subject=f"Answer: {text}")
