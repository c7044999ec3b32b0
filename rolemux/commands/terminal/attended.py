"""`run` with a person at the terminal: live progress, and prompts at questions and gates."""

import click
from msgspec.structs import replace
from rich.console import Console
from rich.live import Live
from rich.spinner import Spinner
from rich.table import Table
from rich.text import Text

from rolemux.commands import approval
from rolemux.commands.answer import YES, answer_question, is_yes
from rolemux.commands.commit import commit
from rolemux.commands.diff import diff, show_diff
from rolemux.commands.own_edits import approve_with_edits, own_edits
from rolemux.commands.plan_edit import plan_from_editor
from rolemux.commands.resume import resume
from rolemux.commands.terminal.options import from_editor
from rolemux.commands.terminal.printing import page_diff, say, say_lines
from rolemux.commands.terminal.working import WorkspaceAction, working
from rolemux.engine.gate_report import gate_warnings
from rolemux.engine.standing import live_progress, standing
from rolemux.errors import RoleMuxError
from rolemux.highlighting import report_lines
from rolemux.outcome import Outcome
from rolemux.tasks.amendments import needs_lines
from rolemux.tasks.ids import root_id, unit_name
from rolemux.tasks.standing import Standing
from rolemux.tasks.task import Decision
from rolemux.text import duration, one_line
from rolemux.tree.view import gate_is_stale, view
from rolemux.workspace.workspace import Workspace


def attend(begin: WorkspaceAction) -> Outcome[Standing]:
    """Runs `begin`, and asks the person at each question and gate, for as long as they answer.

    No claim is held while they think, so the task can also be decided from elsewhere.
    """
    outcome = _with_progress(begin)
    task_id, has_decided = outcome.about.id, False
    while outcome.result.status in ("needs_input", "approval_required"):
        _say_advisories(outcome)
        outcome = replace(outcome, advisories=())
        try:
            if outcome.result.status == "needs_input":
                reply = _ask_question(outcome)
            else:
                reply = _ask_gate(task_id)
        except click.Abort:
            say()
            break
        if reply is None:
            break
        outcome, has_decided = _with_progress(reply), True
        if outcome.exit_code == 0 and outcome.about.phase != "completed":
            outcome = _with_progress(lambda workspace: resume(workspace, task_id))
    if has_decided and outcome.about.phase == "completed":
        return _offer_to_commit(outcome)
    return outcome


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
    try:
        if not click.confirm("Commit it?", default=True):
            return outcome
    except click.Abort:
        say()
        return outcome
    with working() as workspace:
        committed = commit(workspace, outcome.about.id)
    say(f"Committed {committed.result.commit[:12]}: {committed.result.subject}")
    landed = standing(workspace, outcome.about.id).with_fields(hint="git push && rolemux push")
    return landed.advising(*outcome.advisories, *committed.advisories)


def _with_progress(action: WorkspaceAction) -> Outcome[Standing]:
    with working() as workspace:
        seen: list[str] = []
        spinner, console = Spinner("dots"), Console(highlight=False)

        def board() -> Table:
            table = Table.grid(padding=(0, 2))
            for _ in range(5):
                table.add_column(no_wrap=True, overflow="ellipsis")
            if not seen:
                return table
            family = workspace.family(root_id(seen[0]))
            for row in live_progress(workspace, family, family.root.id):
                who = f"{unit_name(row.task_id)} {row.role.replace('_', '-')}".strip()
                model, elapsed = one_line(row.model or "", 28), duration(row.elapsed_seconds)
                doing = one_line(row.last_activity, max(console.width - len(who + model) - 20, 10))
                table.add_row(
                    spinner, Text(who, "bold"), Text(model, "cyan"), Text(elapsed), Text(doing, "dim")
                )
            return table

        def announce(task_id: str, line: str) -> None:
            seen[:] = [task_id]
            console.print(
                Text.assemble((f"{task_id}  ", "dim"), one_line(line, 200)), no_wrap=True, overflow="ellipsis"
            )

        workspace.announce = announce
        with Live(get_renderable=board, console=console, transient=True, refresh_per_second=6):
            return action(workspace)


def _typed(prompt: str) -> str:
    text: str = click.prompt(prompt, default="", show_default=False).strip()
    return from_editor() if text == "e" else text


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
    answer = _typed(prompt)
    if not answer:
        return None
    grant = result.needs if is_yes(answer) else None
    text = YES if grant else answer
    if result.needs and not grant and click.confirm("Grant it as well?"):
        grant = result.needs
    return lambda workspace: answer_question(workspace, task_id, text, until="step", grant=grant)


def _ask_gate(task_id: str) -> WorkspaceAction | None:
    workspace = Workspace.here()
    gate = approval.show(workspace, task_id).result
    if not (gate_id := gate.approval_id):
        return lambda workspace: resume(workspace, task_id)
    say()
    say_lines(report_lines(gate.report))
    look = "[v]iew the diff" if gate.approval_kind == "code" else "[e]dit the plan"
    prompt = f"\n[a]pprove, [r]equest changes, [d]iscuss later, {look}"
    choices = click.Choice(["a", "r", "d", look[1]], case_sensitive=False)
    while (key := click.prompt(prompt, type=choices, show_choices=False)) != "d":
        try:
            if action := _move_at_gate(workspace, task_id, gate_id, key):
                return action
        except RoleMuxError as error:
            say(f"error: {error.message}", fg="red", err=True)
    return None


def _move_at_gate(workspace: Workspace, task_id: str, gate_id: str, key: str) -> WorkspaceAction | None:
    """What the key that was pressed at a gate leads to. None if the gate is still to be decided."""
    if key == "v":
        show_diff(diff(workspace, task_id))
        return None
    if key == "e":
        edited = plan_from_editor(workspace, task_id)
        return lambda _: edited
    if key == "r":
        feedback = _typed("What should change (e for your editor)")
        return _responding(task_id, gate_id, "request_changes", feedback) if feedback else None
    task = workspace.gate_owner(task_id)
    if gate_is_stale(workspace, task) and not view(workspace, task).is_all_missing:
        edits = own_edits(workspace, task_id)
        say("The files have changed since the review:", bold=True)
        page_diff(edits.diff)
        if click.confirm("Approve these edits too? Otherwise they go to the reviewer."):
            return lambda workspace: approve_with_edits(workspace, task_id, gate_id, edits, via="terminal")
        return lambda workspace: resume(workspace, task_id)
    return _responding(task_id, gate_id, "approve", "")


def _responding(task_id: str, gate_id: str, decision: Decision, feedback: str) -> WorkspaceAction:
    return lambda workspace: approval.respond(
        workspace, task_id, gate_id, decision, feedback, lambda _: None, via="terminal"
    )
