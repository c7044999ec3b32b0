"""`sessions`."""

from datetime import datetime
from pathlib import Path

import click
from msgspec import Struct

from rolemux.chat.history import ChatSession, History
from rolemux.chat.setup import load_setup
from rolemux.commands.terminal.options import config_option
from rolemux.commands.terminal.output import reports
from rolemux.commands.terminal.printing import say, say_table
from rolemux.outcome import Advisory, Outcome
from rolemux.text import one_line

_SHORT_ID = 8


class Sessions(Struct, frozen=True):
    sessions: list[ChatSession]


def _show_sessions(outcome: Outcome[Sessions]) -> None:
    sessions = outcome.result.sessions
    if not sessions:
        return say("No sessions yet.")
    are_unique = len({each.id[:_SHORT_ID] for each in sessions}) == len(sessions)
    width = _SHORT_ID if are_unique else None
    rows = [
        (
            each.id[:width],
            f"{datetime.fromtimestamp(each.updated_at / 1000):%Y-%m-%d %H:%M}",
            each.mode,
            each.messages,
            one_line(each.name, 60),
        )
        for each in sessions
    ]
    say_table(("ID", "UPDATED", "MODE", "MESSAGES", "NAME"), rows)


@click.command("sessions")
@config_option
@reports(_show_sessions, read_only=True)
def sessions_command(config: str | None) -> Outcome[Sessions]:
    """List the stored conversations, the latest first."""
    if not (database := load_setup(Path.cwd(), config).database()):
        off = Advisory("HISTORY_OFF", "session_memory is off, so no conversation is stored.")
        return Outcome(Sessions([])).advising(off)
    return Outcome(Sessions(History(database).sessions()))
