"""`approval show` and `approval respond`: reading a gate, and deciding it."""

from collections.abc import Sequence
from typing import get_args

import click
from msgspec.structs import asdict, replace

from rolemux.commands.driving import Until, drive_one_step
from rolemux.commands.finishing import complete_the_plan, finish_pull_requests
from rolemux.commands.resume import resume, resume_after_words
from rolemux.commands.terminal.options import (
    confirmation,
    confirmed_option,
    decided_via,
    detach_option,
    on_a_terminal,
    sign_option,
    task_argument,
    text_option,
)
from rolemux.commands.terminal.output import reports
from rolemux.commands.terminal.printing import say, say_lines
from rolemux.commands.terminal.task_view import show_task
from rolemux.commands.terminal.working import working
from rolemux.engine.gate_report import diff_commands, edited_report, gate_report, gate_warnings
from rolemux.engine.recovery import claimed
from rolemux.engine.standing import reported, standing
from rolemux.errors import RoleMuxError
from rolemux.highlighting import report_lines
from rolemux.outcome import Advisory, Confirm, Outcome
from rolemux.proof.signatures import Signature, has_signed, is_signed_unasked, keep, signed
from rolemux.tasks import gates
from rolemux.tasks.approval import approved_task
from rolemux.tasks.family import focus
from rolemux.tasks.ids import root_id
from rolemux.tasks.standing import Standing
from rolemux.tasks.story import Caveat, story_of
from rolemux.tasks.task import DecidedVia, Decision, Task
from rolemux.tree.bringing_back import finish_mirror
from rolemux.tree.place import require_trusted
from rolemux.tree.view import gate_is_stale, view
from rolemux.workspace.privacy import persons_text
from rolemux.workspace.workspace import Workspace, timestamp

_EFFECTS = {"approve": "approves", "request_changes": "requests changes at", "discuss": "leaves open"}


class ShownGate(Standing, frozen=True, kw_only=True):
    """A standing with the open gate's report. The added fields are empty when no gate is open."""

    title: str = ""
    summary: str = ""
    """The description of the whole change, or a plan's summary."""
    caveats: Sequence[Caveat] = ()
    diff_commands: Sequence[str] = ()
    report: str = ""


def show(workspace: Workspace, task_id: str) -> Outcome[ShownGate]:
    outcome = reported(workspace, task_id, recheck=True)
    shown = ShownGate(**asdict(outcome.result))
    if not shown.approval_id:
        return outcome.with_result(shown)
    family = workspace.family(task_id)
    task = focus(family, family.member(task_id))
    report = gate_report(workspace, family, task, list(gate_warnings(workspace, task)))
    story = story_of(family, task)
    shown = replace(shown, title=story.title, summary=story.description, caveats=story.caveats)
    return outcome.with_result(replace(shown, diff_commands=diff_commands(task), report=report))


def respond(
    workspace: Workspace,
    task_id: str,
    gate_id: str,
    decision: Decision,
    feedback: str | None,
    confirm: Confirm,
    *,
    via: DecidedVia = "program",
    until: Until = "step",
    detach: bool = False,
    sign: bool = False,
) -> Outcome[Standing]:
    """Records a person's decision at a gate, and goes on with the work that it calls for.

    `sign` asks for a signature whatever the settings say, also of an approval that was given earlier.
    """
    said = persons_text(workspace, feedback, "feedback") if feedback and feedback.strip() else ""
    task = workspace.gate_owner(task_id)
    if decision == "request_changes" and not said:
        raise RoleMuxError("USAGE", "request_changes needs to say what should change. Add --feedback TEXT.")
    if sign and decision != "approve":
        raise RoleMuxError("USAGE", "Only an approval is signed. Leave out --sign.")
    gates.is_repeat(task, gate_id, decision, said)
    if decision == "approve" and task.open_gate:
        require_unedited_report(workspace, task)
    confirm(f"This {_EFFECTS[decision]} gate {gate_id} of {root_id(task.id)}.")
    response = gates.Response(decision, said, workspace.repo.user_name, via)
    if decision == "request_changes":
        return _request_changes(workspace, task_id, gate_id, response, until, detach)
    outcome = _approve_or_discuss(workspace, task_id, gate_id, response, sign)
    if until == "stop" and outcome.result.next_action == "advance" and not outcome.result.elsewhere:
        return resume(workspace, task_id, detach=detach).advising(*outcome.advisories)
    return outcome


def _request_changes(
    workspace: Workspace, task_id: str, gate_id: str, response: gates.Response, until: Until, detach: bool
) -> Outcome[Standing]:
    subject = f"Request changes at {gate_id}: {response.feedback}"
    with claimed(workspace, workspace.gate_owner(task_id).id, anywhere=True) as task:
        decided = gates.decided(task, gate_id, response, timestamp(), edited=False)
        if until == "step" and decided != task and not workspace.is_elsewhere(task):
            require_trusted(workspace, task)
            return drive_one_step(workspace, task, decided, "approval respond", subject, detach=detach)
        workspace.record_over(task, decided, subject)
    if until == "step":
        return standing(workspace, task_id)
    return resume_after_words(workspace, task_id, detach=detach)


def _approve_or_discuss(
    workspace: Workspace, task_id: str, gate_id: str, response: gates.Response, sign: bool
) -> Outcome[Standing]:
    decision = response.decision
    with claimed(workspace, workspace.gate_owner(task_id).id, anywhere=True) as task:
        edited = decision == "approve" and gate_is_stale(workspace, task)
        if edited and task.gates[-1].id == gate_id and view(workspace, task).missing:
            return standing(workspace, task_id, recheck=True)  # The gate holds again after `apply`.
        decided = gates.decided(task, gate_id, response, timestamp(), edited=edited)
        subject = f"Void {gate_id}: files changed" if edited else _subject(gate_id, response)
        signature = None
        if decision == "approve":
            signature = _signature(workspace, decided, is_asked=sign, in_person=response.via != "program")
        workspace.record_over(task, decided, subject)
        if signature:
            keep(workspace.repo, signature)
        complete_the_plan(workspace, task.id)
        advisories = finish_pull_requests(workspace, task.id)
        if decided != task and decided.phase == "completed":
            advisories += finish_mirror(workspace, decided)
        advisories += _undelivered(task, response, edited)
        if sign and not signature and not edited:
            advisories.append(Advisory("NOT_SIGNED", "Nothing was signed: only a change of files is."))
        outcome = standing(workspace, task_id).advising(*advisories)
        return outcome.with_fields(signature=signature.commit) if signature else outcome


def _signature(workspace: Workspace, decided: Task, *, is_asked: bool, in_person: bool) -> Signature | None:
    """The approval's signature, if it gets one. It comes first, so that a failure leaves the gate open."""
    family = workspace.family(decided.id).with_member(decided)
    if approved_task(family) != decided or not decided.work.changed_files:
        return None
    if is_asked:
        return signed(workspace, family, decided)
    if is_signed_unasked(workspace, in_person=in_person) and not has_signed(workspace.repo, family, decided):
        return signed(workspace, family, decided)
    return None


def require_unedited_report(workspace: Workspace, task: Task) -> None:
    if report := edited_report(workspace, task):
        message = (
            f"{report} was edited, but it is only a report: no model reads it, and it changes nothing. "
            "Send your edits with `--decision request_changes --feedback-file PATH`, or move that file "
            "away to approve without them."
        )
        raise RoleMuxError("REPORT_EDITED", message)


def _undelivered(task: Task, response: gates.Response, edited: bool) -> list[Advisory]:
    is_delivered = response.decision == "approve" and task.is_plan
    if is_delivered or not response.feedback:
        return []
    kept = "was not recorded" if edited else "is in the record"
    message = f"Your feedback {kept}, and no model will get it. Only a request for changes reaches one."
    return [Advisory("NOT_DELIVERED", message)]


def _subject(gate_id: str, response: gates.Response) -> str:
    subject = f"{response.decision.replace('_', ' ').capitalize()} {gate_id}"
    return f"{subject}: {response.feedback}" if response.feedback else subject


def show_gate(outcome: Outcome[ShownGate]) -> None:
    gate = outcome.result
    if not gate.approval_id:
        say("No gate is open.")
        show_task(outcome)
        return
    say_lines(report_lines(gate.report))
    name = root_id(outcome.about.id)
    approving = f"rolemux approve {name}"
    if not on_a_terminal():
        approving += f" --gate {gate.approval_id} --human-confirmed"
    say("\nNext, one of:", bold=True)
    for command in (approving, f"rolemux tell {name} TEXT", f"rolemux ask --about {name} TEXT"):
        say(f"  {command}", fg="cyan")


@click.group("approval")
def approval_command() -> None:
    """Read and decide a gate, here or on a draft pull request."""


@approval_command.command("show")
@task_argument()
@reports(show_gate, read_only=True)
def approval_show(task_id: str) -> Outcome[ShownGate]:
    """Show the open gate's report."""
    return show(Workspace.here(), task_id)


@approval_command.command("respond")
@task_argument()
@click.option("--gate", required=True, metavar="G", help="The gate's id, as `approval show` prints it.")
@click.option("--decision", required=True, type=click.Choice(get_args(Decision)))
@text_option("feedback", "What should change, or what to discuss.", required=False)
@sign_option
@confirmed_option
@detach_option
@reports()
def approval_respond(
    task_id: str,
    gate: str,
    decision: Decision,
    feedback: str | None,
    sign: bool,
    human_confirmed: bool,
    detach: bool,
) -> Outcome[Standing]:
    """Record a person's decision. Request changes also makes the fix."""
    with working() as workspace:
        return respond(
            workspace,
            task_id,
            gate,
            decision,
            feedback,
            confirmation(human_confirmed),
            via=decided_via(human_confirmed),
            detach=detach,
            sign=sign,
        )


@approval_command.command("publish")
@task_argument()
@confirmed_option
@reports()
def approval_publish(task_id: str, human_confirmed: bool) -> Outcome[Standing]:
    """Show the open gate on a draft pull request. This cannot be undone."""
    from rolemux.commands.publish import publish

    return publish(Workspace.here(), task_id, confirmation(human_confirmed))


@approval_command.command("sync")
@task_argument()
@detach_option
@reports()
def approval_sync(task_id: str, detach: bool) -> Outcome[Standing]:
    """Send the pull request's new comments as Request changes, and make the fix."""
    from rolemux.commands.sync import sync

    with working() as workspace:
        return sync(workspace, task_id, detach=detach)
