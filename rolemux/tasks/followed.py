"""The standing of a completed task whose pull request is being followed."""

from msgspec.structs import replace

from rolemux.outcome import Outcome
from rolemux.tasks.family import Family
from rolemux.tasks.mending import awaits_its_push
from rolemux.tasks.next_step import NextStep
from rolemux.tasks.standing import EXIT_CODES, Standing, with_next_step


def as_followed(family: Family, outcome: Outcome[Standing]) -> Outcome[Standing]:
    """The standing with what `pr --follow` has last seen, and the way on. Any other task's is unchanged."""
    task = family.integration or family.root
    name, following = family.root.id, task.following
    if following is None or outcome.about.phase != "completed":
        return outcome
    outcome = outcome.with_fields(pull_request_url=following.url)
    if name in family.running:
        return outcome.with_fields(state="working")
    if following.state == "green" and not awaits_its_push(task):
        return outcome.with_fields(status="green")
    if following.state == "mending":
        return outcome.with_fields(continued_in=following.next_fix)
    if following.state == "due":
        return with_next_step(outcome.with_fields(state="needs you"), NextStep("wait", "resume", name))
    if following.problem is None:
        return outcome
    status, first = "failed", f"rolemux resume {name} to look again"
    if following.problem.code in ("EXHAUSTED", "BRANCH_MOVED", "CONFLICT"):
        first = f"rolemux tell {name} TEXT for a change of your own"
    if following.problem.code == "EXHAUSTED":
        status = "exhausted"
    hint = f"{first}, or rolemux cancel {name}"
    outcome = with_next_step(outcome, NextStep("inspect"))
    outcome = outcome.with_fields(status=status, state="needs you", hint=hint)
    return replace(outcome, exit_code=EXIT_CODES[status], error=following.problem)
