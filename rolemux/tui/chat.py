"""The chat screen. An exchange runs on a thread of its own, and the screen catches up at intervals."""

import threading
from collections import deque
from contextlib import closing
from itertools import groupby
from typing import ClassVar

from msgspec import Struct
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.widget import Widget
from textual.widgets import Footer, Static

from rolemux.chat.conversation import Conversation
from rolemux.chat.messages import ChatEvent, Message, Started
from rolemux.chat.modes import MODES
from rolemux.outcome import explained
from rolemux.providers.protocol import Notice, TextDelta, ToolCall
from rolemux.tui.chat_widgets import Prompt, Speech, plain

_HELP = """\
Enter sends, Ctrl+J starts a new line, PageUp and PageDown scroll.
/mode [NAME]  change the mode      /reasoning  show or hide it
/new          start afresh         /quit       leave
Start with @reasoner, @executor or @tool_caller to pick who answers.
@PATH attaches a file."""
_GRACE_SECONDS = 10
_CATCH_UP_SECONDS = 0.1


class Ended(Struct, frozen=True):
    """The end of an exchange, with its error and the text to give back. Either may be empty."""

    error: str
    unsent: str


class ChatApp(App[None]):
    CSS_PATH = "chat.tcss"
    ENABLE_COMMAND_PALETTE = False
    AUTO_FOCUS = "Prompt"
    BINDINGS: ClassVar[list[BindingType]] = [
        # Most terminals send Enter for Ctrl+M.
        Binding("ctrl+t,ctrl+m,shift+tab", "cycle_mode", "Mode", key_display="^t", priority=True),
        Binding("ctrl+r", "toggle_reasoning", "Reasoning", priority=True),
        Binding("escape", "cancel", "Cancel", priority=True),
        Binding("ctrl+c", "quit", "Quit", priority=True),
        Binding("pageup", "page(-1)", show=False, priority=True),
        Binding("pagedown", "page(1)", show=False, priority=True),
    ]

    def __init__(self, conversation: Conversation) -> None:
        super().__init__()
        self.conversation = conversation
        self._log_view = VerticalScroll(id="log", can_focus=False)
        self._status = Static(id="status", markup=False)
        self._prompt = Prompt(placeholder="Ask anything, or type /help", highlight_cursor_line=False)
        self._exchange: threading.Thread | None = None
        self._stop = threading.Event()
        # Not Textual's own queue, where a key would wait behind every word of a long reply.
        self._pending_events: deque[ChatEvent | Ended] = deque()
        self._speech: Speech | None = None
        self._speaker = ""

    @property
    def is_busy(self) -> bool:
        return self._exchange is not None

    def compose(self) -> ComposeResult:
        yield from (self._log_view, self._status, self._prompt, Footer())

    async def on_mount(self) -> None:
        setup = self.conversation.setup
        self._log_view.set_class(setup.chat.show_reasoning, "show-reasoning")
        lines = (f"{role:<12}{assignment.profile.label}" for role, assignment in setup.assignments.items())
        await self._add(plain("\n".join(lines), "hint"))
        for advisory in setup.advisories():
            await self._add(plain(advisory.message, "note"))
        for message in self.conversation.messages:
            await self._replay(message)
        self._show_status()
        self._log_view.anchor()
        self.set_interval(_CATCH_UP_SECONDS, self._catch_up)

    def end_exchange(self) -> None:
        """Waits until a role that is still speaking has stopped, and its processes with it."""
        self._stop.set()
        if self._exchange:
            self._exchange.join(_GRACE_SECONDS)

    async def on_prompt_sent(self, sent: Prompt.Sent) -> None:
        text = sent.text
        name, _, argument = text.partition(" ")
        if name in ("/help", "/mode", "/reasoning", "/new", "/quit", "/exit"):
            await self._command(name, argument.strip())
        elif name.startswith("/") and text[1:].isalpha():
            await self._add(plain(f"There is no command {name}. /help lists them.", "note"))
        elif text and self.is_busy:
            self._prompt.give_back(text)
            self.notify("Wait for the answer, or press Esc to cancel it.")
        elif text:
            await self._add(plain(text, "user"))
            self._stop = threading.Event()
            self._exchange = threading.Thread(target=self._converse, args=(text,), daemon=True)
            self._exchange.start()
        self._log_view.anchor()

    def _converse(self, text: str) -> None:
        before, error = len(self.conversation.messages), ""
        try:
            with closing(self.conversation.send(text, self._stop)) as events:
                for event in events:
                    self._pending_events.append(event)
        except Exception as failure:
            error = explained(failure).message
        was_sent = len(self.conversation.messages) != before
        self._pending_events.append(Ended(error, unsent="" if was_sent else text))

    async def _catch_up(self) -> None:
        """Shows the events that have come since the last time, with each run of text drawn once."""
        waiting = [self._pending_events.popleft() for _ in range(len(self._pending_events))]
        for thought, run in groupby(waiting, lambda each: getattr(each, "reasoning", None)):
            if thought is None:
                for event in run:
                    await self._show(event)
            elif self._speech:
                text = "".join(each.text for each in run if isinstance(each, TextDelta))
                await self._speech.write(text, thought=thought)

    async def _show(self, event: ChatEvent | Ended) -> None:
        match event:
            case Started(request, model):
                self._speaker = f"{request.role} ({model}) …"
                self._speech = Speech(
                    request.role, f"{model} · {request.activity}", is_reasoning=request.is_reasoning
                )
                await self._add(self._speech)
            case ToolCall() as call if self._speech:
                await self._speech.call(call)
            case Message() as message if self._speech:
                await self._speech.finish(message.content, message.thoughts)
            case Notice(message=note):
                await self._add(plain(note, "note"))
            case Ended(error, unsent):
                if error:
                    await self._add(plain(error, "error"))
                self._prompt.give_back(unsent)
                self._exchange, self._speech, self._speaker = None, None, ""
        self._show_status()

    async def _command(self, name: str, argument: str) -> None:
        if name == "/mode" and argument:
            close = [mode for mode in MODES if mode.startswith(argument.lower())]
            if len(close) == 1:
                self.conversation.mode = close[0]
            else:
                await self._add(plain(f"The modes are {', '.join(MODES)}.", "note"))
        elif name == "/mode":
            self.action_cycle_mode()
        elif name == "/reasoning":
            self.action_toggle_reasoning()
        elif name == "/help":
            await self._add(plain(_HELP, "hint"))
        elif name == "/new":
            await self._start_afresh()
        else:
            self.exit()
        self._show_status()

    async def _start_afresh(self) -> None:
        if self.is_busy:
            self.notify("Press Esc to cancel the answer first.")
            return
        self.conversation = Conversation(self.conversation.setup, self.conversation.mode)
        await self._log_view.remove_children()

    def action_cycle_mode(self) -> None:
        self.conversation.mode = MODES[(MODES.index(self.conversation.mode) + 1) % len(MODES)]
        self._show_status()

    def action_toggle_reasoning(self) -> None:
        self._log_view.toggle_class("show-reasoning")
        self._show_status()

    def action_cancel(self) -> None:
        self._stop.set()

    def action_page(self, direction: int) -> None:
        if direction > 0:
            self._log_view.scroll_page_down(animate=False)
        else:
            self._log_view.scroll_page_up(animate=False)

    async def _replay(self, message: Message) -> None:
        if message.role == "user":
            return await self._add(plain(message.content, "user"))
        speech = Speech(message.model_role or message.role, message.model, is_reasoning=message.is_reasoning)
        await self._add(speech)
        for call in message.tool_calls:
            await speech.call(call)
        await speech.finish(message.content)

    async def _add(self, widget: Widget) -> None:
        await self._log_view.mount(widget)

    def _show_status(self) -> None:
        tokens = self.conversation.tokens
        reasoning = "reasoning shown" if self._log_view.has_class("show-reasoning") else "reasoning hidden"
        used = f"tokens {tokens.input_tokens:,} in, {tokens.output_tokens:,} out"
        self._status.update(" · ".join([self.conversation.mode, used, self._speaker or reasoning]))
