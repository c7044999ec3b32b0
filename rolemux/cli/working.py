"""The workspace of a command that runs operations."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from rolemux.cli.printing import say
from rolemux.process.signals import stopping_on_signals
from rolemux.text import one_line
from rolemux.workspace.workspace import Workspace


@contextmanager
def working() -> Iterator[Workspace]:
    """Progress goes to stderr, and a signal stops the operation in good order."""
    workspace = Workspace.here()
    workspace.announce = _announce
    with stopping_on_signals(workspace.interrupted):
        yield workspace


def _announce(task_id: str, line: str) -> None:
    # A host that has stopped listening must not break the operation.
    with suppress(OSError):
        say(f"{task_id}  {one_line(line, 200)}", err=True, dim=True)
