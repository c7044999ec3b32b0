"""`apply`: brings a task's change into this checkout, or into a worktree, and the task with it."""

import click
from msgspec.structs import asdict

from rolemux.commands.terminal.options import task_argument
from rolemux.commands.terminal.output import reports
from rolemux.commands.terminal.printing import say
from rolemux.commands.terminal.task_view import show_task
from rolemux.commands.terminal.working import working
from rolemux.engine.applying import apply_in_checkout, apply_in_worktree
from rolemux.engine.setting_up import build_worktree
from rolemux.engine.standing import reported
from rolemux.outcome import Advisory, Outcome
from rolemux.tasks.family import Family
from rolemux.tasks.standing import Standing
from rolemux.tasks.task import FINAL
from rolemux.text import counted
from rolemux.tree.bringing_back import apply_dropped_unit, bring_back
from rolemux.tree.moving import Written
from rolemux.tree.place import has_worktree, require_trusted
from rolemux.tree.recorded import inspect_records, recorded_change
from rolemux.workspace.workspace import Workspace


class Applied(Standing, frozen=True, kw_only=True):
    written: list[str]


def apply(workspace: Workspace, task_id: str, *, worktree: bool = False) -> Outcome[Applied]:
    checkout = workspace.checkout
    with checkout.claiming(checkout.family(task_id).members):
        family = checkout.family(task_id)
        require_trusted(checkout, *family.members)
        inspect_records(checkout, family)
        written = _move(checkout, family, task_id, worktree=worktree)
        outcome = reported(checkout, task_id, recheck=True).advising(*written.advisories)
    has_sessions = any(task.agents.sessions for task in family.members)
    if family.elsewhere and has_sessions and family.root.phase not in FINAL:
        afresh = "A role whose session this machine lacks starts afresh, briefed from the record."
        outcome = outcome.advising(Advisory("FRESH_SESSIONS", afresh))
    return outcome.with_result(Applied(**asdict(outcome.result), written=sorted(written.paths)))


def _move(checkout: Workspace, family: Family, task_id: str, *, worktree: bool) -> Written:
    named = family.member(task_id)
    is_in_place = not family.elsewhere and has_worktree(checkout, family.root) == worktree
    if not is_in_place and worktree:
        advisories = apply_in_worktree(checkout, family)
        build_worktree(checkout, task_id)
        return Written(list(recorded_change(checkout.repo, family, family.root)), advisories)
    if not is_in_place:
        return apply_in_checkout(checkout, family)
    if worktree:
        build_worktree(checkout, task_id)
    if named.unit and named not in family.started_units:
        return apply_dropped_unit(checkout, named)
    return bring_back(checkout, family.integration or family.root, everything=True)


def _show_apply(outcome: Outcome[Applied]) -> None:
    written = outcome.result.written
    say(f"Applied to {counted(len(written), 'file')}." if written else "No file needed changing.")
    show_task(outcome)


@click.command("apply")
@task_argument(or_finished=True)
@click.option("--worktree", is_flag=True, help="Into a worktree of its own, leaving this checkout alone.")
@reports(_show_apply)
def apply_command(task_id: str, worktree: bool) -> Outcome[Applied]:
    """Bring a task's change into this checkout.

    The task then lives here. Your own edits are never overwritten.
    """
    with working() as workspace:
        return apply(workspace, task_id, worktree=worktree)
