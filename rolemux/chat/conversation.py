"""A conversation: its messages so far, and the exchange that each new one starts."""

import threading
import uuid
from collections.abc import Generator, Iterator
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec.structs import replace

from rolemux.chat import modes
from rolemux.chat.addresses import KnownAddresses
from rolemux.chat.attachments import attachments
from rolemux.chat.history import History
from rolemux.chat.messages import ChatEvent, Message, Request, Started
from rolemux.chat.setup import ChatRole, Setup
from rolemux.chat.speaking import cancelled, error_of, run_turn
from rolemux.chat.tools import hidden_paths, replaced_files, with_tools
from rolemux.config.schema import ChatMode
from rolemux.errors import RoleMuxError
from rolemux.providers.api import ModelApi
from rolemux.providers.api.files import Files
from rolemux.providers.permissions import Permissions
from rolemux.providers.protocol import Failed, Notice, TextDelta, Turn, UsageReport
from rolemux.tasks.roles import Profile
from rolemux.tasks.usage import Tokens


class Conversation:
    def __init__(self, setup: Setup, mode: ChatMode | None = None, session: str | None = None) -> None:
        """Starts a conversation. `session` resumes a stored one, by its id or a unique start of it."""
        self.setup = setup
        self.mode: ChatMode = mode or setup.chat.default_mode
        self.id = str(uuid.uuid4())
        self.messages: list[Message] = []
        self.addresses = KnownAddresses()
        self.tokens = Tokens()
        self.stored = 0
        """How many of `messages` are in the history."""
        database = setup.database()
        self._history = History(database) if database else None
        if session is not None:
            if not self._history:
                raise RoleMuxError("USAGE", "No session can be resumed with session_memory off. Turn it on.")
            found = self._history.find(session)
            self.id, self.messages = found.id, self._history.messages(found.id)
            self.stored = len(self.messages)
            self.mode = mode or next((each for each in modes.MODES if each == found.mode), self.mode)
            for message in self.messages:
                if message.role == "user":
                    self.addresses.read_message(message.content)

    def send(self, typed: str, stop: threading.Event, piped: str = "") -> modes.Exchange:
        """Raises RoleMuxError when a role fails or `stop` is set. Every finished message is kept even so."""
        with TemporaryDirectory(prefix="rolemux-chat-") as scratch:
            exchange = _Exchange(self, Path(scratch).resolve(), stop)
            # Piped text may be anybody's, so it attaches no file.
            files, notices = exchange.attach(typed)
            text = "\n\n".join(part for part in (typed, piped, *files) if part.strip())
            self.addresses.read_message(text)
            with closing(exchange.prepare(text)) as events:
                yield from notices
                yield from self._keep(Message("user", text))
                for event in events:
                    if isinstance(event, Message):
                        yield from self._keep(event)
                    if self.setup.chat.stream or not isinstance(event, TextDelta):
                        yield event

    def _keep(self, message: Message) -> Iterator[Notice]:
        self.messages.append(message)
        if not self._history:
            return
        try:
            self._history.add(self.id, self.mode, self.messages[self.stored :])
            self.stored = len(self.messages)
        except RoleMuxError as error:
            # The answer is worth more than its record, and the next message tries again.
            yield Notice("NOT_SAVED", error.message)


class _Exchange:
    def __init__(self, conversation: Conversation, scratch: Path, stop: threading.Event) -> None:
        self._conversation, self._setup = conversation, conversation.setup
        self._scratch, self._stop = scratch, stop

    def attach(self, typed: str) -> tuple[list[str], list[Notice]]:
        """The files that the message names, which are held to the same rules as those that a tool reads."""
        if "@" not in typed:
            return [], []
        reader = replace(self._turn(Profile("", "")), tools=None, hidden=hidden_paths(self._setup))
        permissions = Permissions.of(reader)
        with permissions.opened():
            return attachments(typed, Files(permissions, self._stop))

    def prepare(self, text: str) -> modes.Exchange:
        """Refuses now, and not after the first model has been paid, if a role that it needs cannot be had."""
        mode = self._conversation.mode
        role, text = modes.addressed(text, mode)
        question = modes.with_history(self._conversation.messages, text)
        if role:
            self._require(role)
            return modes.manual(self._speak, question, role)
        self._require("reasoner", "executor")
        if mode == "think_then_answer":
            return modes.think_then_answer(self._speak, question)
        turn, _ = self._turn_of("tool_caller")
        names = [tool.__name__ for tool in turn.tools or ()]
        if names:
            self._require("tool_caller")
        return modes.planner_executor(self._speak, question, names)

    def _require(self, *roles: ChatRole) -> None:
        for role in roles:
            assignment = self._setup.assignment(role)
            provider = assignment.open()
            if isinstance(provider, ModelApi) and (remedy := provider.endpoint.key_remedy()):
                raise error_of(Failed("AUTH_REQUIRED", remedy), role, assignment)
            if role == "tool_caller":
                self._turn_of(role)

    def _turn(self, profile: Profile) -> Turn:
        """A turn with no words and no tools yet."""
        return Turn(
            profile=profile,
            instructions="",
            prompt="",
            root=self._setup.folder.resolve(),
            scratch=self._scratch,
            transcripts=self._scratch / "transcripts",
            resumable=False,
            tools=(),
            stop=self._stop,
        )

    def _turn_of(self, role: ChatRole) -> tuple[Turn, list[Notice]]:
        assignment = self._setup.assignment(role)
        turn = self._turn(assignment.profile)
        if role != "tool_caller":
            return turn, []
        return with_tools(turn, self._setup, assignment.open(), self._conversation.addresses)

    def _speak(self, request: Request) -> Generator[ChatEvent, None, str]:
        if self._stop.is_set():
            raise cancelled()
        turn, notices = self._turn_of(request.role)
        turn = replace(turn, instructions=request.instructions, prompt=request.prompt)
        yield from notices
        yield Started(request, turn.profile.label, bool(turn.tools))
        try:
            said = yield from self._run(turn, request)
        except RoleMuxError:
            yield from replaced_files(turn)
            raise
        yield from replaced_files(turn)
        return said

    def _run(self, turn: Turn, request: Request) -> Generator[ChatEvent, None, str]:
        conversation, assignment = self._conversation, self._setup.assignment(request.role)
        before, said = conversation.tokens, ""
        with closing(run_turn(assignment, turn, request)) as events:
            for event in events:
                if isinstance(event, UsageReport):
                    conversation.tokens = before + event.tokens
                    event = UsageReport(conversation.tokens, cumulative=True)
                elif isinstance(event, Message):
                    said = event.content
                yield event
        return said
