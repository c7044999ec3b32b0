"""Notices that an agent which sends no event for it has replaced a session's history with a summary."""

from contextlib import suppress
from hashlib import sha256

from rolemux.process.folders import make_folder
from rolemux.providers.briefing import forget_briefing
from rolemux.providers.protocol import Compacted, Events, Turn

# A context also shrinks a little when old thoughts or tool results are dropped.
_LEFT_AFTER_A_SUMMARY = 0.75


def tell_of_summary(turn: Turn, session: str) -> Events:
    forget_briefing(turn, session)
    yield Compacted()


def tell_of_new_summaries(turn: Turn, session: str, summaries: int | None) -> Events:
    """`summaries` is how many the agent's record of the session holds, or None if that cannot be read.

    The count is kept from turn to turn, so that a summary made just before a kill is not missed.
    """
    file = turn.transcripts / f"{sha256(session.encode(errors='replace')).hexdigest()[:32]}.summaries"
    told = 0
    with suppress(OSError, ValueError):
        told = int(file.read_text())
    if summaries != told:
        yield from tell_of_summary(turn, session)
    if summaries not in (None, told):
        make_folder(turn.transcripts)
        file.write_text(str(summaries))


class ContextGauge:
    """Follows the size of the model's context through one turn. Only a summary makes it much smaller."""

    def __init__(self) -> None:
        self._tokens = 0
        self.has_fallen = False

    def read(self, tokens: int) -> None:
        if tokens:
            self.has_fallen |= tokens < self._tokens * _LEFT_AFTER_A_SUMMARY
            self._tokens = tokens
