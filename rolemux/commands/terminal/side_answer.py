"""How the answer to a question about a task reads on a terminal."""

import shutil
import textwrap

from rolemux.commands.terminal.printing import say
from rolemux.engine.side_question import SideAnswer
from rolemux.outcome import Outcome
from rolemux.text import printable

NO_SESSION = "The session that wrote the change could not be asked, so a new one answers from the diff."


def show_answer(outcome: Outcome[SideAnswer], *, at_a_gate: bool = False) -> None:
    """Only the answer goes to stdout. At a gate it is quoted, so that no line can pass for RoleMux's."""
    if not outcome.result.from_session:
        say(f"note: {NO_SESSION}", fg="yellow", err=True)
    if not at_a_gate:
        say(outcome.result.answer)
        return
    width = max(shutil.get_terminal_size().columns - 2, 20)
    for line in printable(outcome.result.answer).split("\n"):
        for row in textwrap.wrap(line, width, break_on_hyphens=False) or [""]:
            say(f"> {row}")
