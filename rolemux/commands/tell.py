"""`tell`: a person's words, taken as whatever the task's state makes of them."""

from difflib import get_close_matches

import click
from msgspec.structs import replace

from rolemux.commands.answer import YES, answer_question, needs_to_grant
from rolemux.commands.approval import respond
from rolemux.commands.resume import resume_after_words
from rolemux.commands.terminal.options import (
    complete_path,
    complete_task_id,
    confirmation,
    confirmed_option,
    decided_via,
    detach_option,
    from_editor,
    on_a_terminal,
    read_input,
    task_meant,
)
from rolemux.commands.terminal.output import reports
from rolemux.commands.terminal.working import going_on
from rolemux.engine import starting
from rolemux.engine.branch_fixes import branch_of
from rolemux.engine.following import start_follow_up
from rolemux.errors import RoleMuxError
from rolemux.gitstore import refs
from rolemux.outcome import Confirm, Outcome
from rolemux.tasks import steps
from rolemux.tasks.authoring import with_guidance
from rolemux.tasks.family import focus
from rolemux.tasks.gates import changes_requested
from rolemux.tasks.ids import is_task_id, root_id, starting_with
from rolemux.tasks.needs import Needs
from rolemux.tasks.standing import Standing
from rolemux.tasks.task import AUTHORING, FINAL, DecidedVia, Guidance, Task
from rolemux.tasks.turns import without_halt
from rolemux.tree.place import require_here
from rolemux.workspace.privacy import persons_text
from rolemux.workspace.workspace import Workspace


def tell(
    workspace: Workspace,
    task_id: str,
    text: str,
    confirm: Confirm,
    *,
    via: DecidedVia = "program",
    grant: Needs | None = None,
    detach: bool = False,
) -> Outcome[Standing]:
    """Records a person's words, and then goes on to the next stop, so that no failure can lose them."""
    text = persons_text(workspace, text, "text")
    task = listener(workspace, task_id)
    if task.phase == "abandoned":
        raise steps.refusal(task, "tell", "it was abandoned, so no model will get your words")
    if task.phase == "raced":
        message = f"{task.id} is a candidate whose work has ended, so no model will get your words."
        raise RoleMuxError("WRONG_PHASE", f"{message} Next: rolemux tell {root_id(task.id)} TEXT")
    if task.question or grant:
        return answer_question(workspace, task.id, text, until="stop", grant=grant, detach=detach)
    if task.open_gate:
        gate_id = task.open_gate.id
        return respond(
            workspace,
            task.id,
            gate_id,
            "request_changes",
            text,
            confirm,
            via=via,
            until="stop",
            detach=detach,
        )
    if task.phase == "completed":
        follow_up, advisories = start_follow_up(workspace, task, text)
        return resume_after_words(workspace, follow_up.id, detach=detach).advising(*advisories)
    awaits_a_fix = (
        task.is_review and task.phase == "implementing" and not workspace.claims.is_running(task.id)
    )
    if awaits_a_fix and branch_of(workspace, task):
        with workspace.claim(task.id):
            workspace.record_over(task, changes_requested(task, text), f"Tell: {text}")
    elif not leave_a_note(workspace, task, text):
        return tell(workspace, task_id, text, confirm, via=via, detach=detach)
    return resume_after_words(workspace, task_id, detach=detach)


def listener(workspace: Workspace, task_id: str) -> Task:
    """The member that words for `task_id` are meant for, also while `run` holds its plan."""
    family = workspace.family(task_id)
    named = family.member(task_id)
    family = replace(family, running=family.running - {family.root.id})
    return focus(family, family.root if named.phase == "approved" else named)


def leave_a_note(workspace: Workspace, task: Task, text: str) -> bool:
    """Records words for the next turn, with no claim. False if the task has meanwhile come to a stop."""
    require_here(workspace, task)
    if not task.may_fix:
        raise steps.refusal(task, "tell", "it is only a review, so no model will get your words")
    subject = f"Tell: {text}"
    with refs.writing(workspace.repo):
        task = workspace.tasks.load(task.id)
        if task.question or task.open_gate or task.phase in FINAL:
            return False
        if task.phase != "working":
            workspace.record(task.id, subject, lambda stored: _noted(stored, text))
            return True
        family = workspace.family(task.id)
        if all(family.is_approved(unit.id) for unit in family.plan.units):
            starting.start_integration(workspace, task.id)
            return False
        # The units that start later, and the integration, take it from their plan.
        workspace.record(task.id, subject, lambda plan: with_guidance(plan, Guidance("feedback", text)))
        for unit in family.started_units:
            if unit.phase not in FINAL:
                workspace.record(unit.id, subject, lambda stored: _noted(stored, text))
    return True


def _noted(task: Task, text: str) -> Task:
    """A stop that `resume` leaves to a person ends with their words."""
    if task.halt and task.halt.code in ("NO_PROGRESS", "CHECK_CANNOT_START", "SCOPE_VIOLATION"):
        if task.phase in AUTHORING:
            return without_halt(steps.for_retry(task, edited=False, feedback=text))
        task = without_halt(task)
    return replace(task, notes=(*task.notes, text))


@click.command("tell")
@click.argument("words", metavar="[ID] TEXT", nargs=-1, shell_complete=complete_task_id)
@click.option(
    "--text-file", metavar="PATH", shell_complete=complete_path, help="Read TEXT from a file; - is stdin."
)
@click.option("--grant", is_flag=True, help="Grant the paths and commands that a question needs.")
@confirmed_option
@detach_option
@reports()
def tell_command(
    words: tuple[str, ...], text_file: str | None, grant: bool, human_confirmed: bool, detach: bool
) -> Outcome[Standing]:
    """Answer a question, ask for a change, or follow a task up.

    TEXT is the answer to a question, a request for changes at a gate, a message to the working role while
    work runs, and a new task after a completed one. Without TEXT your editor opens.
    """
    here = Workspace.here()
    typed_id, text = _id_and_text(here, words, text_file)
    task_id = task_meant(typed_id, or_finished=True)
    task = listener(here, task_id)
    needs = needs_to_grant(here, task.id, confirmation(human_confirmed)) if grant else None
    if text is None and not grant and not on_a_terminal():
        raise click.UsageError("Give the TEXT to tell, or --text-file.")
    if text is None:
        text = YES if grant else from_editor()
    # On a terminal, typing the words was the decision.
    confirm = confirmation(human_confirmed or on_a_terminal())
    via = decided_via(human_confirmed)
    return going_on(
        lambda workspace: tell(workspace, task_id, text, confirm, via=via, grant=needs, detach=detach),
        detach=detach,
    )


def _id_and_text(
    workspace: Workspace, words: tuple[str, ...], text_file: str | None
) -> tuple[str | None, str | None]:
    given = (*words, read_input(text_file)) if text_file is not None else words
    if len(given) > 2:
        raise click.UsageError("Give one TEXT, in quotes or with --text-file.")
    if len(given) == 2:
        return given[0], given[1]
    if words and _is_an_id(workspace, words[0]):
        return words[0], None
    return None, given[0] if given else None


def _is_an_id(workspace: Workspace, word: str) -> bool:
    """Whether a word is a task's id, or a mistyped one that must not go to a model as the person's words."""
    if workspace.tasks.tip(word):
        return True
    if "-" in word and starting_with(word, workspace.tasks.ids()):
        return True
    return is_task_id(word) and bool(get_close_matches(word, workspace.tasks.ids(), n=1, cutoff=0.85))
