"""Reads a Chat Completions stream as servers other than OpenAI's mean it."""

import json
from collections.abc import AsyncIterator

from openai.types.chat import ChatCompletionChunk
from openai.types.chat.chat_completion_chunk import ChoiceDeltaToolCall
from pydantic_ai.models.ollama import OllamaModel
from pydantic_ai.models.openai import OpenAIChatModel, OpenAIStreamedResponse
from pydantic_ai.profiles.openai import OpenAIModelProfile

# A server that counts in several chunks gives its total so far in each.
RUNNING_TOTALS = OpenAIModelProfile(openai_chat_streaming_repeats_usage_totals=True)


class _Calls:
    """Numbers the tool calls of one reply. Some servers give them all the index 0, or none."""

    def __init__(self) -> None:
        self._started: list[ChoiceDeltaToolCall] = []
        self._latest_at: dict[int | None, int] = {}

    def repair(self, piece: ChoiceDeltaToolCall) -> None:
        function = piece.function
        if function and isinstance(arguments := getattr(function, "arguments", None), dict):
            function.arguments = json.dumps(arguments)
        if self._starts_a_call(piece):
            self._latest_at[piece.index] = len(self._started)
            self._started.append(piece)
        elif function and function.name == _name(self._started[self._latest_at[piece.index]]):
            function.name = None  # The library would append it to itself.
        piece.index = self._latest_at[piece.index]

    def _starts_a_call(self, piece: ChoiceDeltaToolCall) -> bool:
        if piece.index not in self._latest_at:
            return True
        if not (piece.function and piece.function.name):
            return False
        if piece.id:
            return piece.id != self._started[self._latest_at[piece.index]].id
        return piece.index is None


def _name(piece: ChoiceDeltaToolCall) -> str | None:
    return piece.function.name if piece.function else None


class _Stream(OpenAIStreamedResponse):
    async def validate_chunks(self) -> AsyncIterator[ChatCompletionChunk]:
        calls = _Calls()
        async for chunk in super().validate_chunks():
            if chunk.choices and chunk.choices[0].delta:
                for piece in chunk.choices[0].delta.tool_calls or ():
                    calls.repair(piece)
            yield chunk


class ChatModel(OpenAIChatModel):
    @property
    def streamed_response_cls(self) -> type[OpenAIStreamedResponse]:
        return _Stream


class OllamaChatModel(ChatModel, OllamaModel):
    pass
