"""`chat`: opens the chat screen."""

from pathlib import Path
from shlex import quote
from typing import get_args

import click

from rolemux.chat.conversation import Conversation
from rolemux.chat.setup import load_setup
from rolemux.commands.terminal.options import config_option, on_a_terminal
from rolemux.commands.terminal.printing import say
from rolemux.config.schema import ChatMode
from rolemux.errors import RoleMuxError


@click.command("chat")
@click.option("-m", "--mode", type=click.Choice(get_args(ChatMode)), help="How the roles share it.")
@config_option
@click.option("-s", "--session", metavar="ID", help="Resume a session; the start of its id is enough.")
def chat_command(mode: ChatMode | None, config: str | None, session: str | None) -> int:
    """Talk with the roles in a full-screen chat."""
    conversation = Conversation(load_setup(Path.cwd(), config), mode, session)
    if not on_a_terminal():
        raise RoleMuxError("USAGE", "chat needs a terminal. From a script or a pipe, use `rolemux ask`.")
    if not conversation.setup.assignments:
        conversation.setup.assignment("executor")
    from rolemux.tui.chat import ChatApp

    app = ChatApp(conversation)
    app.run()
    app.end_exchange()
    if app.conversation.stored:
        named = f" -c {quote(config)}" if config else ""
        say(f"Resume with: rolemux chat{named} -s {quote(app.conversation.id)}")
    return app.return_code or 0
