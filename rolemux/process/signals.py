"""Turns SIGINT, SIGTERM and SIGHUP into an orderly stop, so that the task records what happened."""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def stopping_on_signals(interrupted: threading.Event) -> Iterator[None]:
    """Sets `interrupted` at the first signal. A second ends the process at once, which a task survives."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return

    def stop(number: int, frame: object) -> None:
        signal.signal(number, signal.SIG_DFL)
        interrupted.set()

    wanted = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # Not under nohup.
        wanted.append(signal.SIGHUP)
    with _listening(wanted, interrupted):
        earlier = {number: signal.signal(number, stop) for number in wanted}
        try:
            yield
        finally:
            for number, handler in earlier.items():
                signal.signal(number, handler)


@contextmanager
def holding_ctrl_c() -> Iterator[None]:
    """Raises KeyboardInterrupt only at the end, so that a process is never started and then forgotten."""
    is_main = threading.current_thread() is threading.main_thread()
    if not is_main or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return
    heard = []
    signal.signal(signal.SIGINT, lambda number, frame: heard.append(number))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        if heard:
            raise KeyboardInterrupt


@contextmanager
def _listening(wanted: list[signal.Signals], heard: threading.Event) -> Iterator[None]:
    """Sets `heard` from a thread: a signal that another thread receives does not wake the main one."""
    reading, writing = os.pipe()
    os.set_blocking(writing, False)

    def listen() -> None:
        with open(reading, "rb", buffering=0) as numbers:
            while number := numbers.read(1):
                if number[0] in wanted:
                    heard.set()

    threading.Thread(target=listen, daemon=True).start()
    earlier = signal.set_wakeup_fd(writing)
    try:
        yield
    finally:
        signal.set_wakeup_fd(earlier)
        os.close(writing)
