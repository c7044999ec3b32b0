"""`watch`: opens the screen that follows every task."""

import click

from rolemux.commands.terminal.options import on_a_terminal
from rolemux.errors import RoleMuxError
from rolemux.process.worker import refuse_in_worker
from rolemux.workspace.workspace import Workspace


@click.command("watch")
def watch_command() -> int:
    """Follow every task live, and decide its gates."""
    refuse_in_worker()
    if not on_a_terminal():
        raise RoleMuxError("USAGE", "watch needs a terminal. From a script or a pipe, use `rolemux list`.")
    from rolemux.tui.watch import WatchApp

    app = WatchApp(Workspace.here())
    app.run()
    return app.return_code or 0
