"""The connection to a model: one request at a time, as a generator that a stop or a close ends at once."""

import asyncio
from collections import deque
from collections.abc import Coroutine, Generator
from typing import Any, TypeVar

import httpx2
from pydantic_ai import messages as parts
from pydantic_ai.direct import model_request_stream
from pydantic_ai.models import ModelRequestParameters

from rolemux.network import client_options
from rolemux.providers.api import habits
from rolemux.providers.api.clients import open_model
from rolemux.providers.api.endpoint import Endpoint
from rolemux.providers.api.failures import Refusal
from rolemux.providers.api.retries import retrying
from rolemux.providers.naming import is_same_model
from rolemux.providers.protocol import Event, Output, TextDelta, Turn
from rolemux.tasks.limits import size_of

T = TypeVar("T")
_POLL_SECONDS = 0.02
# A model may think for long before its first word.
_TIMEOUT = httpx2.Timeout(1200, connect=10)


class Stopped(Exception):
    """The turn's `stop` was set."""


class Link:
    """One turn's connection to its model.

    The event loop runs only while the caller waits for an event, so nothing goes on behind its back.
    """

    def __init__(self, endpoint: Endpoint, turn: Turn) -> None:
        self._turn, self._url = turn, endpoint.url
        self._expected = endpoint.aliases.get(turn.profile.model, turn.profile.model)
        self._http = httpx2.AsyncClient(timeout=_TIMEOUT, **client_options(endpoint.url))
        self._model, self._settings = open_model(endpoint, turn.profile, self._http)
        # These two serve only their own models, whose text is just text.
        self._has_habits = endpoint.vendor not in ("anthropic", "google")
        self._text = habits.TextStream(turn.profile.model)
        self._has_spoken = False
        self._events: deque[Event] = deque()
        self._loop = asyncio.new_event_loop()

    def close(self) -> None:
        try:
            self._loop.run_until_complete(self._http.aclose())
            self._loop.run_until_complete(self._loop.shutdown_asyncgens())
        finally:
            self._loop.close()

    def wait(self, work: Coroutine[Any, Any, T]) -> Generator[Event, None, T]:
        """Runs `work`, yields the events that it causes, and returns its result."""
        task = self._loop.create_task(work)
        try:
            while not task.done():
                if self._turn.stop.is_set():
                    raise Stopped
                self._loop.run_until_complete(asyncio.wait([task], timeout=_POLL_SECONDS))
                self._events += self._text.take()
                while self._events:
                    yield self._events.popleft()
            return task.result()
        finally:
            task.cancel()
            self._loop.run_until_complete(asyncio.gather(task, return_exceptions=True))

    async def request(
        self, messages: list[parts.ModelMessage], offer: ModelRequestParameters
    ) -> parts.ModelResponse:
        self._text, self._has_spoken = habits.TextStream(self._turn.profile.model), False
        # Text that was shown would be shown twice.
        with_retries = retrying(self._url, can_start_again=lambda: not self._has_spoken)
        response: parts.ModelResponse = await with_retries(self._stream, messages, offer)
        self._events += self._text.take(last=True)
        if self._has_habits:
            response.parts = habits.as_meant(response, offer.tool_defs)
        return response

    async def _stream(
        self, messages: list[parts.ModelMessage], offer: ModelRequestParameters
    ) -> parts.ModelResponse:
        async with model_request_stream(
            self._model, messages, model_settings=self._settings, model_request_parameters=offer
        ) as stream:
            self._check_model(stream.model_name)
            async for event in stream:
                if isinstance(event, parts.PartStartEvent):
                    self._queue_events(event.part)
                elif isinstance(event, parts.PartDeltaEvent):
                    self._queue_events(event.delta)
            # Azure names the model only from the second chunk on.
            self._check_model(stream.model_name)
            return stream.get()

    def _check_model(self, served: str) -> None:
        profile = self._turn.profile
        if not (served == profile.model or is_same_model(self._expected, served)):
            message = (
                f"{profile.provider} answered with {served} when asked for {profile.model}. Make that model "
                f'available or, if this is meant, add aliases = {{ "{profile.model}" = "{served}" }} '
                f"to [providers.{profile.provider}]."
            )
            raise Refusal("MODEL_MISMATCH", message)

    def _queue_events(self, piece: object) -> None:
        content = _content_of(piece)
        if not content:
            return
        self._events.append(Output(size_of(str(content))))
        if isinstance(piece, parts.ThinkingPart | parts.ThinkingPartDelta):
            self._text.follows_reasoning()
            self._events.append(TextDelta(content, reasoning=True))
        elif isinstance(piece, parts.TextPart | parts.TextPartDelta) and self._turn.schema is None:
            self._has_spoken = True
            if self._has_habits:
                self._text.add(content)
            else:
                self._events.append(TextDelta(content))


def _content_of(piece: object) -> Any:
    """The text, reasoning or arguments in a part of a response, or in an addition to one."""
    for field in ("content", "content_delta", "args", "args_delta"):
        if content := getattr(piece, field, None):
            return content
    return None
