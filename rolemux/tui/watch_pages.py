"""A row of tabs over a page that scrolls."""

from collections.abc import Callable, Iterable
from contextlib import nullcontext
from typing import ClassVar, TypeVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical, VerticalScroll
from textual.screen import Screen
from textual.widgets import Static

from rolemux.credentials import redacted
from rolemux.text import printable

Result = TypeVar("Result")


class Pages(Vertical):
    def __init__(self, names: Iterable[str]) -> None:
        super().__init__()
        self._names = list(names)
        self.current = self._names[0]
        self.text = Text()
        self._about: object = None

    def compose(self) -> ComposeResult:
        yield Static(self._tabs(), id="tabs")
        with VerticalScroll(can_focus=False):
            yield Static(id="page")

    def turn(self, step: int) -> None:
        self.current = self._names[(self._names.index(self.current) + step) % len(self._names)]
        self.query_one("#tabs", Static).update(self._tabs())

    def show(self, text: Text, about: object, *, from_the_end: bool = False) -> None:
        """The reader keeps their place for as long as the page is `about` the same thing.

        A page that is read `from_the_end` follows its end, unless the reader has scrolled away from that.
        """
        scroll = self.query_one(VerticalScroll)
        if text != self.text:
            self.text = text
            self.query_one("#page", Static).update(text)
        if about != self._about:
            scroll.anchor(from_the_end)
            if not from_the_end:
                scroll.scroll_home(animate=False, immediate=True)  # Later, it could undo the next anchor.
        self._about = about

    def _tabs(self) -> Text:
        tabs = Text()
        for name in self._names:
            tabs.append(f" {name} ", "bold reverse" if name == self.current else "")
        return tabs


class PagedScreen(Screen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("right,tab", "turn(1)", "View", key_display="←→"),
        Binding("left,shift+tab", "turn(-1)", show=False),
        Binding("space,pagedown", "scroll_page(1)", "Scroll", key_display="space/b"),
        Binding("b,pageup", "scroll_page(-1)", show=False),
    ]

    @property
    def pages(self) -> Pages:
        return self.query_one(Pages)

    def action_turn(self, step: int) -> None:
        self.pages.turn(step)

    def action_scroll_lines(self, lines: int) -> None:
        self.query_one(VerticalScroll).scroll_relative(y=lines, animate=False)

    def action_scroll_page(self, step: int) -> None:
        self.action_scroll_lines(step * max(self.query_one(VerticalScroll).size.height - 1, 1))

    def with_the_terminal(self, work: Callable[[], Result], notice: str = "") -> Result:
        """Hands the terminal to a program. Nothing else runs meanwhile, so nothing draws over it."""
        with nullcontext() if self.app.is_headless else self.app.suspend():
            if notice:
                print(notice)
            try:
                return work()
            except Exception as error:
                failure = error  # Textual does not take the terminal back if it is raised here.
        raise failure

    def report(self, message: str) -> None:
        self.app.notify(printable(redacted(message)), markup=False)

    def complain(self, message: str) -> None:
        self.app.notify(printable(redacted(message)), severity="error", markup=False, timeout=10)


class PromptScreen(PagedScreen):
    """A page with a line to type in, which keeps the keys that scroll and leave it."""

    AUTO_FOCUS = "Prompt"
    DEFAULT_CLASSES = "asking"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "dismiss", priority=True),
        Binding("pagedown", "scroll_page(1)", priority=True),
        Binding("pageup", "scroll_page(-1)", priority=True),
    ]
