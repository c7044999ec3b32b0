"""Turns SIGINT, SIGTERM and SIGHUP into an orderly stop, so that the task records what happened."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def stopping_on_signals(interrupted: threading.Event) -> Iterator[None]:
    """A second signal ends the process at once, which a task survives too."""

    def stop(number: int, frame: object) -> None:
        interrupted.set()
        signal.signal(number, signal.SIG_DFL)

    wanted = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # Not under nohup.
        wanted.append(signal.SIGHUP)
    in_main_thread = threading.current_thread() is threading.main_thread()
    earlier = {number: signal.signal(number, stop) for number in wanted if in_main_thread}
    try:
        yield
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
