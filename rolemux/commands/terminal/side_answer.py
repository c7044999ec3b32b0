"""How the answer to a question about a task reads on a terminal."""

from rolemux.commands.terminal.printing import say
from rolemux.engine.side_question import SideAnswer
from rolemux.outcome import Outcome

NO_SESSION = "The session that wrote the change could not be asked, so a new one answers from the diff."


def show_answer(outcome: Outcome[SideAnswer]) -> None:
    """Only the answer goes to stdout."""
    if not outcome.result.from_session:
        say(f"note: {NO_SESSION}", fg="yellow", err=True)
    say(outcome.result.answer)
