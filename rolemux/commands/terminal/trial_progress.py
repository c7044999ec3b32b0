"""Shows on stderr how the trial of proposed checks is getting on."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.live import Live
from rich.spinner import Spinner

from rolemux.commands.terminal.printing import say
from rolemux.text import duration


@contextmanager
def showing_progress() -> Iterator[Callable[[str], None]]:
    """Gives a function that prints a line. On a terminal, a clock runs below the last one."""
    console, spinner, since = Console(stderr=True), Spinner("dots"), time.monotonic()

    def clock() -> Spinner:
        spinner.update(text=f"{duration(time.monotonic() - since)}  Ctrl+C stops, and saves nothing.")
        return spinner

    live = Live(
        get_renderable=clock, console=console, transient=True, redirect_stdout=False, redirect_stderr=False
    )

    def show(line: str) -> None:
        nonlocal since
        live.stop()
        say(line, err=True, dim=not line.startswith("$"))
        since = time.monotonic()
        if console.is_terminal:
            live.start()

    try:
        yield show
    finally:
        live.stop()
