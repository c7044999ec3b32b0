"""`--approve-plan`: the plan reviewer's approval passes the plan's gate, and no person reads the plan."""

from msgspec.structs import replace

from rolemux.tasks.task import Task
from rolemux.tasks.turns import closed


def left_to_its_reviewer(task: Task) -> Task:
    return replace(task, settings=replace(task.settings, approve_plan=True, own_commands=task.commands))


def passes_unread(task: Task) -> bool:
    """Whether the plan's gate may pass with no person: not once one has edited or discussed the plan."""
    gate = task.open_gate
    if not (task.settings.approve_plan and task.is_plan and gate and task.review.verdicts) or gate.discussion:
        return False
    return (task.review.verdicts[-1].verdict, task.review.verdicts[-1].subject) == ("approved", gate.subject)


def passed_unread(task: Task, now: str) -> Task:
    if not passes_unread(task):
        return task
    reviewer = f"{task.review.verdicts[-1].provider}/{task.review.verdicts[-1].model}"
    gate = replace(task.gates[-1], state="approve", decided_by=reviewer, decided_at=now, unread=True)
    return replace(closed(task), phase="working", gates=(*task.gates[:-1], gate))


def is_unread(root: Task) -> bool:
    """Whether no person approved the plan as it now stands."""
    approved = (gate for gate in root.gates if gate.state == "approve" and gate.subject == root.subject)
    return root.is_plan and all(gate.unread for gate in approved)


def must_be_confined(task: Task, command: str) -> bool:
    return task.settings.approve_plan and command not in task.settings.own_commands
