"""`run` with a person at the terminal: live progress, and prompts at questions and gates."""

import click
from msgspec.structs import replace

from rolemux.commands.answer import YES, answer_question, is_yes
from rolemux.commands.commit import commit
from rolemux.commands.resume import resume
from rolemux.commands.terminal.gate_prompt import ask_gate, typed
from rolemux.commands.terminal.keyboard import discard_typed_keys
from rolemux.commands.terminal.live import with_live_terminal
from rolemux.commands.terminal.printing import say
from rolemux.commands.terminal.working import WorkspaceAction, working
from rolemux.engine.gate_report import gate_warnings
from rolemux.engine.standing import standing
from rolemux.outcome import Outcome
from rolemux.tasks.amendments import needs_lines
from rolemux.tasks.ids import root_id
from rolemux.tasks.standing import Standing
from rolemux.workspace.workspace import Workspace


def attend(begin: WorkspaceAction) -> Outcome[Standing]:
    """Runs `begin`, and asks the person at each question and gate, for as long as they answer.

    No claim is held while they think, so the task can also be decided from elsewhere.
    """
    outcome = with_live_terminal(begin)
    task_id, has_decided = outcome.about.id, False
    while outcome.result.status in ("needs_input", "approval_required"):
        _say_advisories(outcome)
        outcome = replace(outcome, advisories=())
        try:
            if outcome.result.status == "needs_input":
                reply = _ask_question(outcome)
            else:
                reply = ask_gate(task_id)
        except click.Abort:
            say()
            break
        if reply is None:
            break
        outcome, has_decided = with_live_terminal(reply), True
        if outcome.exit_code == 0 and outcome.about.phase != "completed":
            outcome = with_live_terminal(lambda workspace: resume(workspace, task_id))
    if not has_decided or outcome.about.phase != "completed":
        return outcome
    if Workspace.here().tasks.load(root_id(task_id)).following:
        return outcome  # `pr --follow` delivers it.
    return _offer_to_commit(outcome)


def _say_advisories(outcome: Outcome[Standing]) -> None:
    """Prints the advisories, but for those that the gate's report will show."""
    workspace = Workspace.here()
    in_report = []
    if outcome.result.status == "approval_required":
        in_report = list(gate_warnings(workspace, workspace.gate_owner(outcome.about.id)))
    for advisory in outcome.advisories:
        if advisory not in in_report:
            say(f"note: {advisory.message}", fg="yellow", err=True)


def _offer_to_commit(outcome: Outcome[Standing]) -> Outcome[Standing]:
    _say_advisories(outcome)
    outcome = replace(outcome, advisories=())
    discard_typed_keys()
    try:
        if not click.confirm("Commit it?", default=True):
            return outcome
    except click.Abort:
        say()
        return outcome
    with working() as workspace:
        checkout = workspace.checkout
        committed = commit(workspace, outcome.about.id)
    say(f"Committed {committed.result.commit[:12]}: {committed.result.subject}")
    landed = standing(checkout, outcome.about.id).with_fields(hint=committed.result.way_on or None)
    return landed.advising(*committed.advisories)


def _ask_question(outcome: Outcome[Standing]) -> WorkspaceAction | None:
    result = outcome.result
    task_id = result.task_id or outcome.about.id
    say(f"\n{task_id} asks:", bold=True)
    say(result.question)
    prompt = "Answer (e for your editor, empty to leave it for later)"
    if result.needs:
        say("A yes grants this:", bold=True)
        say("\n".join(f"  {line}" for line in needs_lines(result.needs)))
        prompt = "[y]es, or another answer (empty to leave it for later)"
    discard_typed_keys()
    answer = typed(prompt)
    if not answer:
        return None
    grant = result.needs if is_yes(answer) else None
    text = YES if grant else answer
    if result.needs and not grant and click.confirm("Grant it as well?"):
        grant = result.needs
    return lambda workspace: answer_question(workspace, task_id, text, until="step", grant=grant)
