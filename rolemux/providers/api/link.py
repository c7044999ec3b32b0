"""One request at a time to a model, as a plain generator that a stop or a close ends at once."""

import asyncio
from collections import deque
from collections.abc import Coroutine, Generator
from typing import Any, TypeVar

from pydantic_ai import messages as parts
from pydantic_ai.direct import model_request_stream
from pydantic_ai.models import ModelRequestParameters

from rolemux.providers.api.clients import open_model
from rolemux.providers.api.endpoint import Endpoint
from rolemux.providers.api.failures import Refusal
from rolemux.providers.naming import is_same_model
from rolemux.providers.protocol import Event, Output, TextDelta, Turn

T = TypeVar("T")
_POLL_SECONDS = 0.02


class Stopped(Exception):
    """The turn's `stop` was set."""


class Link:
    """The event loop runs only while the caller waits for an event, so nothing goes on behind its back."""

    def __init__(self, endpoint: Endpoint, turn: Turn) -> None:
        self._turn = turn
        self._model, self._settings = open_model(endpoint, turn.profile)
        self._events: deque[Event] = deque()
        self._loop = asyncio.new_event_loop()
        self._loop.run_until_complete(self._model.__aenter__())

    def close(self) -> None:
        try:
            self._loop.run_until_complete(self._model.__aexit__(None, None, None))
            self._loop.run_until_complete(self._loop.shutdown_asyncgens())
        finally:
            self._loop.close()

    def wait(self, work: Coroutine[Any, Any, T]) -> Generator[Event, None, T]:
        task = self._loop.create_task(work)
        try:
            while not task.done():
                if self._turn.stop.is_set():
                    raise Stopped
                self._loop.run_until_complete(asyncio.wait([task], timeout=_POLL_SECONDS))
                while self._events:
                    yield self._events.popleft()
            return task.result()
        finally:
            task.cancel()
            self._loop.run_until_complete(asyncio.gather(task, return_exceptions=True))

    async def request(
        self, messages: list[parts.ModelMessage], offer: ModelRequestParameters
    ) -> parts.ModelResponse:
        async with model_request_stream(
            self._model, messages, model_settings=self._settings, model_request_parameters=offer
        ) as stream:
            self._check_model(stream.model_name)
            async for event in stream:
                if isinstance(event, parts.PartStartEvent):
                    self._note(event.part)
                elif isinstance(event, parts.PartDeltaEvent):
                    self._note(event.delta)
            return stream.get()

    def _check_model(self, served: str) -> None:
        profile = self._turn.profile
        if not is_same_model(profile.model, served):
            message = (
                f"{profile.provider} answered with {served} when asked for {profile.model}. "
                "Make that model available, or name the other in the profile."
            )
            raise Refusal("MODEL_MISMATCH", message)

    def _note(self, piece: object) -> None:
        fields = ("content", "content_delta", "args", "args_delta")
        if not (content := next(filter(None, (getattr(piece, field, None) for field in fields)), None)):
            return
        self._events.append(Output(len(str(content).encode(errors="replace"))))
        if isinstance(piece, parts.ThinkingPart | parts.ThinkingPartDelta):
            self._events.append(TextDelta(content, reasoning=True))
        elif isinstance(piece, parts.TextPart | parts.TextPartDelta) and self._turn.schema is None:
            self._events.append(TextDelta(content))
