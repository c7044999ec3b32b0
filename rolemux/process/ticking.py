"""Calls a function at short intervals from a background thread."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_TICK_SECONDS = 0.1


@contextmanager
def ticking(tick: Callable[[], object]) -> Iterator[None]:
    """Calls `tick` ten times a second, so that limits and cancellation hold while a provider is silent."""
    done = threading.Event()

    def run() -> None:
        while not done.wait(_TICK_SECONDS):
            tick()

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
