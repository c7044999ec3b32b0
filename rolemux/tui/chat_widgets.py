"""The parts of the chat screen."""

from markdown_it import MarkdownIt
from rich.markdown import Markdown
from textual import events
from textual.app import ComposeResult
from textual.containers import VerticalGroup
from textual.content import Content
from textual.message import Message
from textual.widgets import Static, TextArea

from rolemux.credentials import redacted
from rolemux.providers.protocol import ToolCall
from rolemux.text import printable

_PIECE_CHARACTERS = 2000
# With HTML on, `List<String>` would lose its angle brackets and what is in them.
_PARSER = MarkdownIt("commonmark", {"html": False}).enable(["strikethrough", "table"])


def plain(text: str, classes: str = "") -> Static:
    return Static(printable(redacted(text)), markup=False, classes=classes)


def _rendered(text: str) -> Markdown:
    markdown = Markdown("", hyperlinks=False)
    markdown.markup, markdown.parsed = text, _PARSER.parse(text)
    return markdown


class Prompt(TextArea):
    """The field for a message. Unlike an Input, it keeps every line of a paste."""

    class Sent(Message):
        def __init__(self, text: str) -> None:
            super().__init__()
            self.text = text

    def on_key(self, event: events.Key) -> None:
        if event.key in ("ctrl+j", "shift+enter"):
            self.insert("\n")
        elif event.key == "enter":
            event.prevent_default()
            event.stop()
            # Taken now, or keys that are already on their way would join it.
            self.post_message(self.Sent(self.text.strip()))
            self.clear()

    def give_back(self, text: str) -> None:
        """Puts a message that was not sent before whatever has been typed since."""
        self.insert(text, (0, 0))


class Prose(VerticalGroup):
    """Markdown that may grow. Only its last piece is drawn anew, so a long reply stays quick.

    Textual's own Markdown makes a widget of every paragraph and bullet, and takes minutes over a few pages.
    """

    def __init__(self, classes: str) -> None:
        super().__init__(classes=classes)
        self._text = ""
        self._piece = Static()

    def compose(self) -> ComposeResult:
        yield self._piece

    async def append(self, text: str) -> None:
        self._text += printable(text)
        lines = self._text.split("\n")
        if len(self._text) > _PIECE_CHARACTERS:
            # An unfinished line may yet turn out to belong to the block before it.
            blocks = _PARSER.parse("\n".join(lines[:-1]))
            starts = [block.map[0] for block in blocks if block.map and not block.level]
            if len(starts) > 1:
                self._piece.update(_rendered("\n".join(lines[: starts[-1]])))
                self._text, self._piece = "\n".join(lines[starts[-1] :]), Static(classes="continued")
                await self.mount(self._piece)
        self._piece.update(_rendered(self._text))


class Speech(VerticalGroup):
    """What one role says: its name, then its thoughts, text and tool calls in the order that they came."""

    def __init__(self, role: str, detail: str, *, is_reasoning: bool) -> None:
        super().__init__(classes="aside" if is_reasoning else "")
        self._heading = Content.assemble((printable(role), "bold"), (f"  {printable(detail)}", "dim"))
        self._is_reasoning = is_reasoning
        self._prose: Prose | None = None
        self._writes_thoughts = False
        self._written = {True: "", False: ""}

    def compose(self) -> ComposeResult:
        yield Static(self._heading, classes="speaker")

    async def write(self, text: str, *, thought: bool = False) -> None:
        if not self._prose or thought != self._writes_thoughts:
            self._prose = Prose("reasoning" if thought or self._is_reasoning else "answer")
            self._writes_thoughts = thought
            await self.mount(self._prose)
        self._written[thought] += text
        await self._prose.append(text)

    async def call(self, call: ToolCall) -> None:
        self._prose = None
        await self.mount(plain(f"→ {call.name} {call.detail}", "tool"))

    async def finish(self, content: str, thoughts: str = "") -> None:
        """Shows whatever of the finished message was not streamed."""
        streamed = "".join(self._written.values())
        for text, thought in ((thoughts, True), (content, False)):
            if text not in streamed:
                self._prose = None
                await self.write(redacted(text), thought=thought)
