"""Shows an exchange as it happens: the answer on stdout, all else on stderr."""

import threading
from contextlib import closing

import click
from msgspec import Struct, structs

from rolemux.chat.conversation import Conversation
from rolemux.chat.messages import ChatEvent, Message, Started
from rolemux.chat.speaking import cancelled
from rolemux.commands.terminal.printing import say, styled
from rolemux.errors import RoleMuxError
from rolemux.outcome import Advisory, Outcome, RetryAt
from rolemux.providers.protocol import Notice, TextDelta, ToolCall
from rolemux.tasks.usage import Usage


class Answer(Struct, frozen=True):
    answer: str
    reasoning: str
    mode: str
    session: str | None
    usage: dict[str, float]
    """Only the counts that are not 0."""
    retry_at: str | None


class _Channel:
    """Text that arrives in pieces, and then whole."""

    def __init__(self, on: bool, *, err: bool) -> None:
        self._on, self._err = on, err
        self._pieces: list[str] = []

    def write(self, text: str) -> None:
        if not self._pieces:
            text = text.lstrip()
        if not text:
            return
        self._pieces.append(text)
        if self._on and self._err:
            click.echo(styled(text, dim=True), nl=False, err=True)
        elif self._on:
            click.echo(styled(text), nl=False)

    def finish(self, whole: str = "") -> None:
        """Writes whatever of `whole` was not streamed, and ends the line."""
        streamed = "".join(self._pieces)
        if whole not in streamed:
            self.write(whole[len(streamed) :] if whole.startswith(streamed) else f"\n{whole}")
        if self._pieces and not self._pieces[-1].endswith("\n"):
            self.write("\n")
        self._pieces = []


class AnswerView:
    def __init__(self, *, show_answer: bool, show_reasoning: bool) -> None:
        self._answer = _Channel(show_answer, err=False)
        self._reasoning = _Channel(show_reasoning, err=True)
        self._thoughts = _Channel(show_reasoning, err=True)
        self._speaker: Started | None = None
        self._advisories: list[Advisory] = []
        self._thought_aloud = False

    def follow(self, conversation: Conversation, typed: str, piped: str) -> Outcome[Answer]:
        failure: RoleMuxError | None = None
        try:
            with closing(conversation.send(typed, threading.Event(), piped)) as events:
                for event in events:
                    self._show(event)
        except RoleMuxError as error:
            failure = error
        except KeyboardInterrupt:
            failure = cancelled()
        finally:
            for channel in (self._thoughts, self._reasoning, self._answer):
                channel.finish()
        said = [message for message in conversation.messages if message.role == "assistant"]
        notes = []
        for message in said:
            notes.append(message.thoughts)
            if message.is_reasoning:
                notes.append(message.content)
        counts = structs.asdict(Usage(tokens=conversation.tokens).counts())
        answer = Answer(
            answer=next((message.content for message in said if not message.is_reasoning), ""),
            reasoning="\n\n".join(filter(None, notes)),
            mode=conversation.mode,
            session=conversation.id if conversation.stored else None,
            usage={key: count for key, count in counts.items() if count},
            retry_at=failure.result.retry_at if failure and isinstance(failure.result, RetryAt) else None,
        )
        outcome = Outcome(answer).advising(*self._advisories)
        return outcome.failing(failure) if failure else outcome

    def _show(self, event: ChatEvent) -> None:
        match event:
            case Started():
                self._speaker, self._thought_aloud = event, False
                say(f"{event.request.role} ({event.model}): {event.request.activity}", fg="cyan", err=True)
            case TextDelta(text, reasoning=True):
                self._thought_aloud = True
                self._thoughts.write(text)
            case TextDelta(text) if self._speaker:
                self._thoughts.finish()
                if self._speaker.request.is_reasoning:
                    self._reasoning.write(text)
                elif not self._speaker.has_tools:
                    # With tools, nobody knows yet whether this is the answer or a remark before a call.
                    self._answer.write(text)
            case ToolCall(name, detail):
                self._thoughts.finish()
                self._reasoning.finish()
                say(f"  {name} {detail}".rstrip(), fg="cyan", err=True)
            case Notice(code, message):
                self._advisories.append(Advisory(code, message))
            case Message():
                self._thoughts.finish("" if self._thought_aloud else event.thoughts)
                if event.is_reasoning:
                    self._reasoning.finish(event.content)
                else:
                    self._answer.finish(event.content)
