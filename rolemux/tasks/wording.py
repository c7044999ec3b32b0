"""A task's state in a person's words, the same in `status`, `list` and `watch`."""

from rolemux.outcome import Outcome
from rolemux.tasks.standing import Standing


def state_in_words(outcome: Outcome[Standing]) -> str:
    """`status` is coarser, since programs rely on its values."""
    result, problem = outcome.result, outcome.error or outcome.result.failure
    if result.status == "failed" and problem and problem.code == "CHANGES_REQUESTED":
        return "changes requested"
    if result.status == "in_flight" and result.retry_at:
        return "asleep"
    if is_building(outcome) and result.status in ("approved", "in_flight"):
        return "building units"
    return result.status.replace("_", " ")


def phase_in_words(outcome: Outcome[Standing]) -> str:
    # A rejected review is stored as awaiting its author, who is the person.
    if state_in_words(outcome) == "changes requested":
        return "code review"
    return outcome.about.phase.replace("_", " ")


def is_building(outcome: Outcome[Standing]) -> bool:
    """Whether an approved plan speaks for itself, so that its own review is past."""
    return outcome.about.phase == "working" and outcome.result.task_id is None
