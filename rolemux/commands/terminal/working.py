"""The workspace of a command that runs operations."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress

import click

from rolemux.commands.terminal.options import on_a_terminal
from rolemux.commands.terminal.printing import say
from rolemux.outcome import Outcome
from rolemux.process.signals import stopping_on_signals
from rolemux.tasks.standing import Standing
from rolemux.text import one_line
from rolemux.workspace.workspace import Workspace

WorkspaceAction = Callable[[Workspace], Outcome[Standing]]
wait_on_limit_option = click.option(
    "--wait-on-limit", is_flag=True, help="Sleep through a usage limit, for up to a day."
)


@contextmanager
def working() -> Iterator[Workspace]:
    """Progress goes to stderr, and a signal stops the operation in good order."""
    workspace = Workspace.here()
    workspace.announce = _announce
    with stopping_on_signals(workspace.interrupted):
        yield workspace


def steerable() -> AbstractContextManager[Workspace]:
    """Like `working`, for a command that calls a model. On a terminal the person can watch it and type."""
    if on_a_terminal():
        from rolemux.commands.terminal.live import live_terminal

        return live_terminal()
    return working()


def going_on(action: WorkspaceAction, *, detach: bool) -> Outcome[Standing]:
    """Runs the whole loop. A person at a terminal is asked wherever it stops for one."""
    if on_a_terminal() and not detach:
        from rolemux.commands.terminal.attended import attend

        return attend(action)
    with working() as workspace:
        return action(workspace)


def _announce(task_id: str, line: str) -> None:
    # A host that has stopped listening must not break the operation.
    with suppress(OSError):
        say(f"{task_id}  {one_line(line, 200)}", err=True, dim=True)
