"""The picker's one screen: it shows a step, and returns the answer. It knows nothing of models."""

import asyncio
import signal
import subprocess
import threading
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, ClassVar, TypeVar

from msgspec import Struct
from rich.console import Console
from rich.text import Text
from textual import events
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import OptionList, Static

from rolemux.credentials import redacted
from rolemux.text import one_line, printable

T = TypeVar("T")
_MOVES = {
    "up": -1,
    "shift+tab": -1,
    "down": 1,
    "tab": 1,
    "pageup": -10,
    "pagedown": 10,
    "home": -9999,
    "end": 9999,
}
_TYPED, _CLICKED = "typed", "clicked"


class Heading(Struct, frozen=True):
    role: str
    step: str
    earlier: str = ""

    def lines(self) -> tuple[Text, Text]:
        role = Text.assemble((f" Role: {self.role} ", "bold black on #ffd75f"), "  ", (self.step, "bold"))
        return role, Text(printable(self.earlier))


class MenuItem(Struct, frozen=True):
    value: str
    label: str
    note: str = ""


def in_background(work: Callable[[], T]) -> Future[T]:
    """Runs `work` on a daemon thread, so that cancelling never waits for a provider."""
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


class PickerScreen(App[Any]):
    """The picker's app. It exits with what `flow` returns or raises, or with None when cancelled."""

    TITLE = "rolemux configure"
    CSS_PATH = "picker.tcss"
    ENABLE_COMMAND_PALETTE = False
    VERTICAL_BREAKPOINTS = [(0, "-short"), (18, "-tall")]  # noqa: RUF012
    BINDINGS: ClassVar[list[BindingType]] = [Binding("ctrl+c,ctrl+q", "quit", priority=True)]

    def __init__(self, caption: str, flow: Callable[["PickerScreen"], Awaitable[Any]]) -> None:
        super().__init__()
        self._caption, self._flow = caption, flow
        # One queue keeps fast typing in order, also from one step to the next.
        self._keys: asyncio.Queue[tuple[str, str]] = asyncio.Queue()
        self._options = OptionList()
        self._options.can_focus = False

    def compose(self) -> ComposeResult:
        yield Static(Text(printable(self._caption)), id="caption")
        for name in ("role", "earlier", "message", "filter"):
            yield Static(id=name)
        yield self._options
        yield Static(id="keys")

    def on_mount(self) -> None:
        self.run_worker(self._run_flow())

    async def _run_flow(self) -> None:
        try:
            self.exit(await self._flow(self))
        except Exception as error:
            self.exit(error)

    def on_key(self, event: events.Key) -> None:
        if event.is_printable:
            self._keys.put_nowait((_TYPED, event.character or ""))
        else:
            self._keys.put_nowait((event.key, ""))

    def on_paste(self, event: events.Paste) -> None:
        self._keys.put_nowait((_TYPED, one_line(event.text, 256)))

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self._keys.put_nowait((_CLICKED, str(event.option_index)))

    async def choose(
        self,
        heading: Heading,
        choices: Sequence[MenuItem],
        current: str | None = None,
        *,
        message: str = "",
        open_ended: bool = False,
        back: str = "back",
    ) -> str | None:
        """The chosen value, or None to go back. When `open_ended`, what was typed is a choice too."""
        self._show(heading, message, f"↑↓ move · type to filter · Enter choose · Esc {back} · Ctrl+C cancel")
        typed, shown = "", list(choices)
        at = next((at for at, each in enumerate(shown) if each.value == current), 0)
        self._list(typed, shown)
        while True:
            self._options.highlighted = at if shown else None
            key, text = await self._keys.get()
            if key == _CLICKED and int(text) < len(shown):
                return shown[int(text)].value
            if key == "enter" and shown:
                return shown[at].value
            if key in ("escape", "left") and not typed:
                return None
            if key in _MOVES:
                at = max(0, min(at + _MOVES[key], len(shown) - 1))
            elif key in (_TYPED, "backspace", "escape", "ctrl+u"):
                typed = {_TYPED: typed + text, "backspace": typed[:-1]}.get(key, "").lstrip()
                shown, at = _matching(choices, typed.strip(), open_ended), 0
                self._list(typed, shown)

    async def wait(self, heading: Heading, message: str, work: Future[T]) -> T | None:
        """The result of `work`, or None to go back."""
        self._show(heading, message, "Esc back · Ctrl+C cancel")
        self._list(None, [])
        while not work.done():
            with suppress(TimeoutError):
                if await asyncio.wait_for(self._keys.get(), 0.05) == ("escape", ""):
                    return None
        return work.result()

    def hand_over(self, heading: Heading, message: str, command: Sequence[str]) -> None:
        """Lends the terminal to `command`. Ctrl+C ends only that."""
        with self.suspend():
            Console().print("", *heading.lines(), Text(printable(message)), "", sep="\n")
            previous = signal.signal(signal.SIGINT, lambda *_: None)
            try:
                with suppress(OSError):  # The caller asks again, and learns what is wrong.
                    subprocess.run(command, cwd="/")
            finally:
                signal.signal(signal.SIGINT, previous)

    def _show(self, heading: Heading, message: str, keys: str) -> None:
        texts = (*heading.lines(), Text(printable(redacted(message))), Text(keys))
        for name, text in zip(("role", "earlier", "message", "keys"), texts, strict=True):
            self.query_one(f"#{name}", Static).update(text)
        self.query_one("#message").display = bool(message)

    def _list(self, typed: str | None, choices: Sequence[MenuItem]) -> None:
        field = self.query_one("#filter", Static)
        field.display = typed is not None
        remark = "  no match" if typed and not choices else ""
        field.update(Text.assemble("> ", typed or "", (" ", "reverse"), (remark, "dim")))
        labels = [one_line(each.label, 256) for each in choices]
        width = min(max(map(len, labels), default=0), 36)
        self._options.set_options(
            Text.assemble(label.ljust(width), "  ", (one_line(each.note, 200), "dim"))
            for label, each in zip(labels, choices, strict=True)
        )


def _matching(choices: Sequence[MenuItem], typed: str, open_ended: bool) -> list[MenuItem]:
    """The choices that hold every typed word. A whole name comes first, then a beginning, a part, a note."""
    wanted = typed.lower()

    def rank(choice: MenuItem) -> tuple[bool, bool, bool]:
        label = choice.label.lower()
        return label != wanted, not label.startswith(wanted), wanted not in label

    found = []
    for choice in sorted(choices, key=rank):
        text = f"{choice.label} {choice.note}".lower()
        if all(word in text for word in wanted.split()):
            found.append(choice)
    if open_ended and typed and all(choice.value != typed for choice in choices):
        found.append(MenuItem(typed, typed, "use it as typed"))
    return found
