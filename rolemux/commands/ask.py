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
from rolemux.commands.terminal.answer_view import Answer, AnswerView
from rolemux.commands.terminal.first_run import set_up_if_new
from rolemux.commands.terminal.options import config_option, read_input
from rolemux.commands.terminal.output import reports, wants_json
from rolemux.commands.terminal.printing import say
from rolemux.config.schema import ChatMode
from rolemux.outcome import Outcome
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


@click.command("ask")
@click.argument("words", metavar="PROMPT", nargs=-1)
@click.option("-m", "--mode", type=click.Choice(get_args(ChatMode)), help="How the roles share it.")
@config_option
@click.option("--show-reasoning", is_flag=True, help="Print the reasoning to stderr.")
@reports(lambda outcome: None, read_only=True)
def ask_command(
    words: tuple[str, ...], mode: ChatMode | None, config: str | None, show_reasoning: bool
) -> Outcome[Answer]:
    """Ask one question. Piped input is added to it.

    Only the answer goes to stdout. A leading @reasoner, @executor or @tool_caller picks who answers,
    and @PATH attaches a file.
    """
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
