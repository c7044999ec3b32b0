"""The workspace of a command that runs operations."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from rolemux.cli.output import say
from rolemux.text import one_line

if TYPE_CHECKING:
    from rolemux.workflow.workspace import Workspace


@contextmanager
def working() -> Iterator["Workspace"]:
    """Progress goes to stderr, and a signal stops the operation in good order."""
    from rolemux.config.trust import refuse_in_worker
    from rolemux.workflow.signals import stopping_on_signals
    from rolemux.workflow.workspace import Workspace

    refuse_in_worker()
    workspace = Workspace.here()
    workspace.announce = _announce
    with stopping_on_signals(workspace):
        yield workspace


def _announce(task_id: str, line: str) -> None:
    # A host that has stopped listening must not break the operation.
    with suppress(OSError):
        say(f"{task_id}  {one_line(line, 200)}", err=True, dim=True)
