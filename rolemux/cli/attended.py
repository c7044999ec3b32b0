"""`run` with a person at the terminal: live progress, and prompts at questions and gates."""

import click
from msgspec.structs import replace
from rich.console import Console
from rich.live import Live
from rich.spinner import Spinner
from rich.table import Table
from rich.text import Text

from rolemux.cli.diff import show_diff
from rolemux.cli.printing import say, say_lines
from rolemux.cli.working import Action, working
from rolemux.commands import approval
from rolemux.commands.answer import YES, answer_question, is_yes
from rolemux.commands.diff import diff
from rolemux.commands.run import resume
from rolemux.highlighting import report_lines
from rolemux.outcome import Outcome
from rolemux.tasks.amendments import needs_lines
from rolemux.tasks.ids import unit_name
from rolemux.tasks.standing import Standing
from rolemux.tasks.task import Decision
from rolemux.text import duration, one_line
from rolemux.workspace.standing import live_progress
from rolemux.workspace.workspace import Workspace

_DECISIONS: dict[str, Decision] = {"a": "approve", "r": "request_changes", "d": "discuss"}


def attend(begin: Action) -> Outcome[Standing]:
    """No claim is held while a person thinks, so the task can also be decided from elsewhere."""
    outcome = _with_progress(begin)
    task_id = outcome.about.id
    while outcome.result.status in ("needs_input", "approval_required"):
        for advisory in outcome.advisories if outcome.result.status == "needs_input" else ():
            say(f"note: {advisory.message}", fg="yellow", err=True)
        outcome = replace(outcome, advisories=())
        try:
            reply = _ask_question(outcome) if outcome.result.status == "needs_input" else _ask_gate(task_id)
        except click.Abort:
            say()
            break
        if reply is None:
            break
        outcome = _with_progress(reply)
        if outcome.exit_code == 0:
            outcome = _with_progress(lambda workspace: resume(workspace, task_id))
    return outcome


def _with_progress(action: Action) -> Outcome[Standing]:
    with working() as workspace:
        seen: list[str] = []
        spinner, console = Spinner("dots"), Console(highlight=False)

        def board() -> Table:
            table = Table.grid(padding=(0, 2))
            for _ in range(5):
                table.add_column(no_wrap=True, overflow="ellipsis")
            family = workspace.family(seen[0]) if seen else None
            for row in live_progress(workspace, family, family.root.id) if family else []:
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


def _ask_question(outcome: Outcome[Standing]) -> Action | None:
    result = outcome.result
    task_id = result.task_id or outcome.about.id
    say(f"\nThe {result.source} of {task_id} asks:", bold=True)
    say(result.question)
    prompt = "Answer (empty to leave it for later)"
    if result.needs:
        say("A yes grants this:", bold=True)
        say("\n".join(f"  {line}" for line in needs_lines(result.needs)))
        prompt = "[y]es, or another answer (empty to leave it for later)"
    answer = click.prompt(prompt, default="", show_default=False).strip()
    if not answer:
        return None
    grant = result.needs if is_yes(answer) else None
    text, of_plan = YES if grant else answer, result.source == "planner"
    if result.needs and not grant and click.confirm("Grant it as well?"):
        grant = result.needs
    return lambda workspace: answer_question(workspace, task_id, text, of_plan=of_plan, grant=grant)


def _ask_gate(task_id: str) -> Action | None:
    workspace = Workspace.here()
    gate = approval.show(workspace, task_id).result
    if not (gate_id := gate.approval_id):
        return lambda workspace: resume(workspace, task_id)
    say()
    say_lines(report_lines(gate.report))
    can_view = gate.approval_kind == "code"
    prompt = "\n[a]pprove, [r]equest changes, [d]iscuss later" + (", [v]iew the diff" if can_view else "")
    choices = click.Choice([*_DECISIONS, *("v" if can_view else "")], case_sensitive=False)
    while (key := click.prompt(prompt, type=choices, show_choices=False)) == "v":
        show_diff(diff(workspace, task_id))
    if key == "d":
        return None
    if key == "a":
        # Not under the progress display, which would draw over a key's prompt for its passphrase.
        with working() as workspace:
            approved = approval.respond(workspace, task_id, gate_id, "approve", None, lambda _: None)
        return lambda workspace: approved
    feedback = ""
    while not feedback:
        feedback = click.prompt("What should change").strip()
    return lambda workspace: approval.respond(
        workspace, task_id, gate_id, _DECISIONS[key], feedback, lambda _: None
    )
