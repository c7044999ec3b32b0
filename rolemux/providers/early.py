"""A turn whose program starts while RoleMux is busy with something else, and gets its prompt later."""

from collections.abc import Callable
from contextlib import closing

from msgspec.structs import replace

from rolemux.providers.permissions import Permissions
from rolemux.providers.protocol import Event, Events, Turn, Waiting


class EarlyTurn:
    """Only for a new session, since a program that waits to resume one would miss the turns in between."""

    def __init__(self, turn: Turn, run: Callable[[Turn], Events]) -> None:
        """Starts the program. `turn` has no prompt yet."""
        assert turn.session is None
        self.stop = turn.stop
        self._turn, self._fixed = turn, self._fixed_at_the_start(turn)
        self._events = run(replace(turn, when_ready=lambda: self._turn))
        self._first_events: list[Event] = []
        self._waiting: Waiting | None = None
        for event in self._events:
            if isinstance(event, Waiting):
                self._waiting = event
                break
            self._first_events.append(event)

    def fits(self, turn: Turn) -> bool:
        """Whether the program still waits, and would be started in just the same way for this turn."""
        is_waiting = self._waiting is not None and self._waiting.child.is_running
        return is_waiting and self._fixed_at_the_start(turn) == self._fixed

    def run(self, turn: Turn) -> Events:
        """The events of a turn that `fits`, and that has this `stop`."""
        self._turn, self._waiting = turn, None
        with closing(self._events):
            yield from self._first_events
            yield from self._events

    def close(self) -> None:
        """Ends the program. One that got no prompt may first exit by itself, so that it tidies up."""
        with closing(self._events):
            if self._waiting:
                self._waiting.child.dismiss()
                self._waiting = None

    def _fixed_at_the_start(self, turn: Turn) -> object:
        """All but what goes with the prompt. Deny rules and openings also depend on files."""
        permissions = Permissions.of(turn)
        openings = permissions.shell.openings() if permissions.shell else []
        return replace(turn, prompt="", images=(), mailbox=None, stop=self.stop), permissions, openings
