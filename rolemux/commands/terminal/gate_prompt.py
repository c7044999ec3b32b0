"""The keys that a person can press at a gate."""

from collections.abc import Sequence
from pathlib import Path

import click

from rolemux.commands import approval
from rolemux.commands.chosen_files import required_files
from rolemux.commands.diff import diff, show_diff
from rolemux.commands.own_edits import approve_with_edits, droppable
from rolemux.commands.path import path
from rolemux.commands.plan_edit import plan_from_editor
from rolemux.commands.resume import resume
from rolemux.commands.terminal.edits_view import (
    edits_as_seen,
    has_hand_edits,
    offer_to_bring_back,
    require_some_work,
    say_edits,
    what_is_approved,
)
from rolemux.commands.terminal.gate_view import say_gate, say_report
from rolemux.commands.terminal.keyboard import discard_typed_keys
from rolemux.commands.terminal.live import with_live_terminal
from rolemux.commands.terminal.options import from_editor
from rolemux.commands.terminal.printing import say
from rolemux.commands.terminal.side_answer import show_answer
from rolemux.commands.terminal.working import WorkspaceAction, working
from rolemux.engine.side_question import ask_about
from rolemux.errors import RoleMuxError
from rolemux.gitstore.editor import edit
from rolemux.outcome import agreed_already
from rolemux.tasks.task import Decision, Task
from rolemux.text import listed, one_line
from rolemux.tree.view import view
from rolemux.workspace.workspace import Workspace

_CODE_KEYS = (
    "Before you decide: [q]uestion, [e]dit, [x] drop a file, [f]ull report\n"
    "[a]pprove, [r]equest changes, [d]iscuss later, [v]iew the diff"
)
_PLAN_KEYS = "Before you decide: [q]uestion\n[a]pprove, [r]equest changes, [d]iscuss later, [e]dit the plan"


def typed(prompt: str) -> str:
    """A line that the person types, or for `e` what they write in their editor."""
    text: str = click.prompt(prompt, default="", show_default=False).strip()
    return from_editor() if text == "e" else text


def ask_gate(task_id: str) -> WorkspaceAction | None:
    """Shows the gate, and returns what the person has decided. None if they leave it open."""
    workspace = Workspace.here()
    if not (gate_id := approval.show(workspace, task_id).result.approval_id):
        return lambda workspace: resume(workspace, task_id)
    task = workspace.gate_owner(task_id)
    say()
    say_gate(workspace, task)
    discard_typed_keys()
    prompt, keys = (_PLAN_KEYS, "ardeq") if task.is_plan else (_CODE_KEYS, "ardvqexf")
    choices = click.Choice(list(keys), case_sensitive=False)
    while (key := click.prompt(f"\n{prompt}", type=choices, show_choices=False)) != "d":
        try:
            if action := _move(workspace, task_id, gate_id, key):
                return action
        except RoleMuxError as error:
            say(f"error: {error.message}", fg="red", err=True)
    return None


def _move(workspace: Workspace, task_id: str, gate_id: str, key: str) -> WorkspaceAction | None:
    """What a key leads to. None if the gate is still to be decided."""
    task = workspace.gate_owner(task_id)
    match key:
        case "a":
            return _approve(workspace, task_id, gate_id)
        case "r":
            if feedback := typed("What should change (e for your editor)"):
                return _responding(task_id, gate_id, "request_changes", feedback)
        case "x":
            if paths := _files_to_drop(workspace, task):
                return _approve_as_seen(workspace, task_id, gate_id, paths)
        case "e" if task.is_plan:
            edited = plan_from_editor(workspace, task_id)
            return lambda _: edited
        case "e":
            _edit_files(workspace, task)
        case "v":
            show_diff(diff(workspace, task_id))
        case "f":
            say_report(workspace, task)
        case "q":
            _ask(task_id)
    return None


def _ask(task_id: str) -> None:
    if question := typed("Your question (e for your editor)"):
        say("Waiting for the answer. Ctrl+C returns to the gate.", dim=True)
        with working() as workspace:
            outcome = ask_about(workspace, task_id, question)
        show_answer(outcome, at_a_gate=True)
        for advisory in outcome.advisories:
            say(f"note: {advisory.message}", fg="yellow", err=True)
        discard_typed_keys()


def _approve(workspace: Workspace, task_id: str, gate_id: str) -> WorkspaceAction | None:
    task = workspace.gate_owner(task_id)
    require_some_work(workspace, task)
    if has_hand_edits(workspace, task):
        return _approve_as_seen(workspace, task_id, gate_id, [])
    return _responding(task_id, gate_id, "approve", "")


def _approve_as_seen(
    workspace: Workspace, task_id: str, gate_id: str, drop: Sequence[str]
) -> WorkspaceAction | None:
    """The checks run from here, so that a drop which fails them leads back to the gate's keys."""
    edits = edits_as_seen(workspace, workspace.gate_owner(task_id), drop)
    say_edits(edits)
    say(what_is_approved(task_id, edits))
    if click.confirm("Go ahead?"):
        outcome = with_live_terminal(
            lambda workspace: approve_with_edits(workspace, task_id, gate_id, edits, via="terminal")
        )
        return lambda _: outcome
    if offer_to_bring_back(workspace, edits.task):
        return None
    if edits.unshown and click.confirm("Have the reviewer read your edits?"):
        return lambda workspace: resume(workspace, task_id)
    return None


def _files_to_drop(workspace: Workspace, task: Task) -> list[str]:
    change = droppable(workspace, task)
    numbered = _numbered(list(change))
    answer = click.prompt("Drop which (numbers or paths, empty for none)", default="", show_default=False)
    words = [answer.strip()] if answer.strip() in change else answer.replace(",", " ").split()
    paths = [numbered[word] for word in words if word in numbered]
    return paths + required_files(workspace, task, change, [word for word in words if word not in numbered])


def _edit_files(workspace: Workspace, task: Task) -> None:
    """Opens one changed file, since not every editor opens a folder, or else the task's whole tree."""
    root = Path(path(workspace, task.id).result.path)
    numbered = _numbered([name for name in droppable(workspace, task) if (root / name).is_file()])
    choices = click.Choice(["", *numbered])
    prompt = "Edit which (a number, empty for the whole folder)"
    number = click.prompt(prompt, type=choices, default="", show_default=False, show_choices=False)
    edit(root / numbered[number] if number else root)
    if edited := view(workspace, task).edited:
        say(f"You have edited {listed(edited)}. [a]pprove shows that, and runs the checks on it.")
    else:
        say("No file of the task's scope has changed.")


def _numbered(paths: list[str]) -> dict[str, str]:
    """Lists the paths for the person, and returns them by their number."""
    numbered = {str(number): each for number, each in enumerate(paths, 1)}
    for number, each in numbered.items():
        say(f"{number:>3}  {one_line(each, 300)}")
    return numbered


def _responding(task_id: str, gate_id: str, decision: Decision, feedback: str) -> WorkspaceAction:
    return lambda workspace: approval.respond(
        workspace, task_id, gate_id, decision, feedback, agreed_already, via="terminal"
    )
