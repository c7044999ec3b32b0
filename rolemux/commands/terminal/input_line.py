"""The rows at the bottom of the terminal while a task works: who is at work, and a line to type in."""

import os
import signal
import sys
import time
from collections.abc import Callable
from typing import Protocol

from prompt_toolkit import Application
from prompt_toolkit.buffer import Buffer
from prompt_toolkit.formatted_text import StyleAndTextTuples
from prompt_toolkit.input.typeahead import clear_typeahead
from prompt_toolkit.input.vt100 import Vt100Input
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.layout import BufferControl, Dimension, FormattedTextControl, HSplit, Layout, Window
from prompt_toolkit.output.vt100 import Vt100_Output

_REFRESH_SECONDS = 0.1
_MOST_ROWS_OF_INPUT = 6
_PAUSE_IN_TYPING_SECONDS = 1.5


class Screen(Protocol):
    def print_news(self, before: Callable[[], object]) -> None:
        """Prints the lines that are waiting. If there are any, it calls `before` first."""

    def status_rows(self, width: int) -> list[str]: ...

    def send(self, text: str) -> bool:
        """False if the text should stay in the line."""

    @property
    def has_ended(self) -> bool: ...

    @property
    def is_interrupted(self) -> bool: ...


class InputLine:
    """It runs in a thread of its own, since the signals belong to the thread that does the work."""

    def __init__(self, screen: Screen) -> None:
        self._screen = screen
        self._buffer = Buffer(multiline=True, on_text_changed=self._note_typing)
        self._typed_at = -_PAUSE_IN_TYPING_SECONDS

    @property
    def unsent(self) -> str:
        return self._buffer.text

    def run(self) -> None:
        """Returns when the work has ended, or after Ctrl+C or Ctrl+Z. Raises if the terminal is closed."""
        keyboard = Vt100Input(sys.stdin)
        output = Vt100_Output.from_pty(sys.stdout, term=os.environ.get("TERM"), enable_bell=False)
        # A terminal's answer about its cursor could come late, and reach the gate as keys.
        output.enable_cpr = False
        status = Window(FormattedTextControl(lambda: self._status(app)), dont_extend_height=True)
        line = Window(
            BufferControl(self._buffer),
            height=Dimension(min=1, max=_MOST_ROWS_OF_INPUT),
            dont_extend_height=True,
            wrap_lines=True,
            get_line_prefix=lambda number, wraps: "  " if number or wraps else "> ",
        )
        app: Application[signal.Signals | None] = Application(
            Layout(HSplit([status, line]), focused_element=line),
            key_bindings=self._keys(),
            erase_when_done=True,
            refresh_interval=_REFRESH_SECONDS,
            before_render=self._before_render,
            input=keyboard,
            output=output,
        )
        try:
            pressed = app.run(set_exception_handler=False, handle_sigint=False)
        finally:
            clear_typeahead(keyboard)
        # Only now, when the terminal is as it was: either signal may end or stop the process at once.
        if pressed:
            os.killpg(os.getpgrp(), pressed)

    def _keys(self) -> KeyBindings:
        keys = KeyBindings()

        @keys.add("enter")
        @keys.add("c-j")
        def send(event: KeyPressEvent) -> None:
            if not self._buffer.text.strip() or self._screen.send(self._buffer.text):
                self._buffer.reset()

        @keys.add("escape", "enter")
        def start_a_line(event: KeyPressEvent) -> None:
            self._buffer.insert_text("\n")

        @keys.add("c-c")
        def interrupt(event: KeyPressEvent) -> None:
            event.app.exit(result=signal.SIGINT)

        @keys.add("c-z")
        def suspend(event: KeyPressEvent) -> None:
            event.app.exit(result=signal.SIGTSTP)

        return keys

    def _status(self, app: Application[signal.Signals | None]) -> StyleAndTextTuples:
        return [("fg:ansicyan", "\n".join(self._screen.status_rows(app.output.get_size().columns - 1)))]

    def _note_typing(self, buffer: Buffer) -> None:
        self._typed_at = time.monotonic()

    def _before_render(self, app: Application[signal.Signals | None]) -> None:
        self._screen.print_news(before=app.renderer.erase)
        # The rest of a sentence must not run on into the gate's prompt.
        is_typing = time.monotonic() - self._typed_at < _PAUSE_IN_TYPING_SECONDS
        is_over = self._screen.is_interrupted or (self._screen.has_ended and not is_typing)
        if is_over and app.is_running and not app.is_done:
            app.exit()
