"""`tell`."""

from difflib import get_close_matches

import click

from rolemux.cli.options import (
    complete_path,
    complete_task_id,
    confirmation,
    confirmed_option,
    detach_option,
    from_editor,
    on_a_terminal,
    read_input,
    task_meant,
)
from rolemux.cli.output import reports
from rolemux.cli.working import going_on
from rolemux.commands.answer import YES, needs_to_grant
from rolemux.commands.tell import listener, tell
from rolemux.outcome import Outcome
from rolemux.tasks.ids import is_task_id
from rolemux.tasks.standing import Standing
from rolemux.workspace.workspace import Workspace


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

    TEXT is the answer to a question, a request for changes at a gate, a note for the next turn while work
    runs, and a new task after a completed one. Without TEXT your editor opens.
    """
    here = Workspace.here()
    typed_id, text = _id_and_text(here, words, text_file)
    task_id = task_meant(typed_id, own=True)
    task = listener(here, task_id)
    needs = needs_to_grant(here, task.id, confirmation(human_confirmed)) if grant else None
    if text is None and not grant and not on_a_terminal():
        raise click.UsageError("Give the TEXT to tell, or --text-file.")
    if text is None:
        text = YES if grant else from_editor()
    # On a terminal, typing the words was the decision.
    confirm = confirmation(human_confirmed or on_a_terminal())
    return going_on(
        lambda workspace: tell(workspace, task_id, text, confirm, grant=needs, detach=detach), detach=detach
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
    """Also a mistyped one, which would otherwise go to a model as the person's words."""
    if workspace.tasks.tip(word):
        return True
    return is_task_id(word) and bool(get_close_matches(word, workspace.tasks.ids(), n=1, cutoff=0.85))
