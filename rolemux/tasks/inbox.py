"""A task as one row of the inbox: its state in a person's words, and their next command."""

from datetime import datetime

from msgspec import Struct
from msgspec.structs import replace

from rolemux.outcome import Outcome, Problem
from rolemux.tasks.family import Family, focus
from rolemux.tasks.ids import root_id
from rolemux.tasks.standing import STATES, Standing, State, stage_of, state_of, succeeded
from rolemux.tasks.wording import command_line
from rolemux.text import one_line


class InboxRow(Struct, frozen=True, kw_only=True):
    id: str
    title: str
    created_at: str
    state: State
    stage: str
    """What it waits for or is doing, in a word or two."""
    phase: str
    status: str
    question: str
    failure: Problem | None
    retry_at: str | None
    pull_request_url: str | None
    next_action: str
    next_command: str | None
    """For a program."""
    hint: str | None
    """For a person."""
    resumed: bool | None = None
    """Whether `resume --all` worked on it."""


def asking_unit(family: Family) -> str | None:
    """The unit whose question waits for the person while the rest of its plan runs on."""
    if family.root.id not in family.running:
        return None
    task = focus(replace(family, running=family.running - {family.root.id}), family.root)
    return task.id if task.unit and task.question else None


def inbox_row(family: Family, outcome: Outcome[Standing]) -> InboxRow:
    outcome = succeeded(outcome)
    root, stands = family.root, outcome.result
    return InboxRow(
        id=root.id,
        title=one_line(root.text[:400], 60),
        created_at=root.created_at,
        state=state_of(outcome),
        stage=stage_of(outcome),
        phase=root.phase if outcome.about.id != root.id else outcome.about.phase,
        status=stands.status,
        question=stands.question,
        failure=stands.failure,
        retry_at=stands.retry_at,
        pull_request_url=stands.pull_request_url,
        next_action=stands.next_action,
        next_command=stands.next_command,
        hint=persons_step(outcome),
    )


def most_urgent_first(rows: list[InboxRow]) -> list[InboxRow]:
    """Those that need the person come first, and within one state the newest."""
    newest_first = sorted(rows, key=lambda row: row.created_at, reverse=True)
    return sorted(newest_first, key=lambda row: STATES.index(row.state))


def persons_step(outcome: Outcome[Standing]) -> str | None:
    """The next step in the everyday commands. A person needs no single step."""
    result, name = outcome.result, root_id(outcome.about.id)
    step = result.next_step
    if result.state == "committed":
        return result.hint
    if result.continued_in:
        return f"rolemux status {result.continued_in}"
    if result.state == "ready to commit":
        return result.hint or f"rolemux commit {name}"
    if result.approval_id:
        return f"rolemux approve {name}"
    if result.question:
        asker = outcome.about.id if outcome.about.phase != "working" else name
        return f"rolemux tell {asker} TEXT{' --grant' if result.needs else ''}"
    if step.command and step.action != "wait" and not step.fresh_session and not result.elsewhere:
        return f"rolemux resume {name}"
    return command_line(step) or result.hint


def age(created_at: str, now: float) -> str:
    """How long ago a task began, in its largest unit. Empty if a pulled record holds no time."""
    try:
        seconds = max(now - datetime.fromisoformat(created_at).timestamp(), 0)
    except (ValueError, OverflowError):
        return ""
    for unit, length in (("d", 86400), ("h", 3600), ("m", 60)):
        if seconds >= length:
            return f"{seconds // length:.0f}{unit}"
    return "now"
