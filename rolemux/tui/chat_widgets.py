"""The parts of the chat screen."""

from markdown_it import MarkdownIt
from textual import events
from textual.app import ComposeResult
from textual.containers import VerticalGroup
from textual.content import Content
from textual.message import Message
from textual.widgets import Markdown, Static, TextArea
from textual.widgets.markdown import MarkdownStream

from rolemux.credentials import redacted
from rolemux.providers.protocol import ToolCall
from rolemux.text import printable


def plain(text: str, classes: str = "") -> Static:
    return Static(printable(redacted(text)), markup=False, classes=classes)


def _parser() -> MarkdownIt:
    # With HTML on, `List<String>` would lose its angle brackets and what is in them.
    return MarkdownIt("gfm-like", {"html": False})


class Prompt(TextArea):
    """Unlike an Input, it keeps every line of a paste."""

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


class Speech(VerticalGroup):
    """What one role says: its name, then its thoughts, text and tool calls in the order that they came."""

    def __init__(self, role: str, detail: str, *, is_reasoning: bool) -> None:
        super().__init__(classes="aside" if is_reasoning else "")
        self._heading = Content.assemble((printable(role), "bold"), (f"  {printable(detail)}", "dim"))
        self._is_reasoning = is_reasoning
        self._stream: MarkdownStream | None = None
        self._streams_thoughts = False
        self._streamed = {True: "", False: ""}

    def compose(self) -> ComposeResult:
        yield Static(self._heading, classes="speaker")

    async def write(self, text: str, *, thought: bool = False) -> None:
        if not self._stream or thought != self._streams_thoughts:
            await self.pause()
            markdown = self._markdown("", thought)
            await self.mount(markdown)
            self._stream, self._streams_thoughts = Markdown.get_stream(markdown), thought
        self._streamed[thought] += text
        await self._stream.write(printable(text))

    async def call(self, call: ToolCall) -> None:
        await self.pause()
        await self.mount(plain(f"→ {call.name} {call.detail}", "tool"))

    async def finish(self, content: str, thoughts: str = "") -> None:
        """Shows whatever of the finished message was not streamed."""
        await self.pause()
        streamed = "".join(self._streamed.values())
        for text, thought in ((thoughts, True), (content, False)):
            if text not in streamed:
                await self.mount(self._markdown(text, thought))

    async def pause(self) -> None:
        if self._stream:
            await self._stream.stop()
            self._stream = None

    def _markdown(self, text: str, thought: bool) -> Markdown:
        classes = "reasoning" if thought or self._is_reasoning else "answer"
        return Markdown(printable(redacted(text)), classes=classes, parser_factory=_parser, open_links=False)
