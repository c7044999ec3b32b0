"""`ask`."""

import os
import stat
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import get_args

import click

from rolemux.chat.conversation import Conversation
from rolemux.chat.setup import load_setup
from rolemux.commands.terminal.answer_view import AnswerView
from rolemux.commands.terminal.first_run import set_up_if_new
from rolemux.commands.terminal.options import complete_task_id, config_option, read_input, task_meant
from rolemux.commands.terminal.output import reports, wants_json
from rolemux.commands.terminal.printing import say
from rolemux.config.schema import ChatMode
from rolemux.outcome import Outcome
from rolemux.process.worker import refuse_in_worker
from rolemux.text import from_the_locale

_QUIET_SECONDS = 3.0
_WAITING = "note: Waiting for standard input to end. If none is meant, add </dev/null."


def _piped_input() -> str:
    if not sys.stdin:
        return ""
    with suppress(OSError):
        # A terminal, or /dev/null, which nohup opens in a way that cannot be read.
        if stat.S_ISCHR(os.fstat(sys.stdin.fileno()).st_mode):
            return ""
    # Going on without it would drop the output of a slow command.
    hint = threading.Timer(_QUIET_SECONDS, say, [_WAITING], {"fg": "yellow", "err": True})
    hint.start()
    try:
        return read_input("-")
    finally:
        hint.cancel()


def _ask_about(typed_id: str, words: tuple[str, ...]) -> Outcome[object]:
    # Any other question needs no repository, and should not wait for pygit2 to load.
    from rolemux.commands.terminal.side_answer import show_answer
    from rolemux.commands.terminal.working import working
    from rolemux.engine.side_question import ask_about

    refuse_in_worker()
    task_id = task_meant(typed_id)
    question = (" ".join(words) or _piped_input()).strip()
    if not question:
        raise click.UsageError("Give the question after the id, or pipe it in.")
    with working() as workspace:
        outcome = ask_about(workspace, task_id, question)
    if not wants_json():
        show_answer(outcome)
    return outcome


@click.command("ask")
@click.argument("words", metavar="PROMPT", nargs=-1)
@click.option(
    "--about",
    metavar="ID",
    shell_complete=complete_task_id,
    help="Ask the model that wrote this task's change.",
)
@click.option("-m", "--mode", type=click.Choice(get_args(ChatMode)), help="How the roles share it.")
@config_option
@click.option("--show-reasoning", is_flag=True, help="Print the reasoning to stderr.")
@reports(lambda outcome: None, read_only=True)
def ask_command(
    words: tuple[str, ...], about: str | None, mode: ChatMode | None, config: str | None, show_reasoning: bool
) -> Outcome[object]:
    """Ask one question. Piped input is added to it.

    Only the answer goes to stdout. A leading @reasoner, @executor or @tool_caller picks who answers,
    and @PATH attaches a file. A question --about a task changes nothing in it.
    """
    if about is not None:
        if mode or config or show_reasoning:
            raise click.UsageError("--about asks the task's own model, and takes no other option.")
        return _ask_about(about, words)
    setup = load_setup(Path.cwd(), config)
    if config is None and words and not setup.assignments:
        set_up_if_new(Path.cwd())
        setup = load_setup(Path.cwd())
    conversation = Conversation(setup, mode)
    typed, piped = from_the_locale(" ".join(words)), _piped_input()
    if not (typed + piped).strip():
        raise click.UsageError("Give a PROMPT, or pipe one in.")
    view = AnswerView(
        show_answer=not wants_json(), show_reasoning=show_reasoning or setup.chat.show_reasoning
    )
    return view.follow(conversation, typed, piped).advising(*setup.advisories())
