"""A session's messages, saved after every step so that a killed turn can go on."""

import re
import uuid
from collections.abc import Sequence
from pathlib import Path

from pydantic_ai.messages import (
    BinaryImage,
    ModelMessage,
    ModelMessagesTypeAdapter,
    ModelRequest,
    ModelRequestPart,
    ModelResponse,
    ToolCallPart,
    ToolReturnPart,
    UserContent,
    UserPromptPart,
)

from rolemux.config.disk import replace_text
from rolemux.process.folders import make_folder
from rolemux.providers.api.failures import Refusal
from rolemux.providers.protocol import Image

_SESSION_ID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_SHORTEST_KEY = 12
_INTERRUPTED = (
    "The turn was interrupted. This call may or may not have taken effect: look before you repeat it."
)


class Transcript:
    def __init__(self, folder: Path, session: str | None, key: str, *, saved: bool = True) -> None:
        self.id = str(uuid.uuid4()) if session is None else session
        self._file = folder / f"{self.id}.json"
        self._key, self._saved = key, saved
        self.messages: list[ModelMessage] = [] if session is None else self._load()

    def _load(self) -> list[ModelMessage]:
        try:
            # An id may come from a pulled task, so it is checked before it is part of a path.
            if _SESSION_ID.fullmatch(self.id):
                return ModelMessagesTypeAdapter.validate_json(self._file.read_bytes())
        except (FileNotFoundError, ValueError):
            pass
        raise Refusal("SESSION_LOST", "This checkout has no readable history of the session to resume.")

    def ask(self, text: str, images: Sequence[Image] = ()) -> None:
        """Settles the calls that an interrupted turn left open. A prompt still unanswered is not repeated."""
        pictures = [BinaryImage(each.file.read_bytes(), media_type=each.media_type) for each in images]
        prompt: str | list[UserContent] = [text, *pictures] if pictures else text
        pending = self._open_request().parts
        answered = {part.tool_call_id for part in pending if isinstance(part, ToolReturnPart)}
        response = self.messages[-2] if len(self.messages) > 1 else None
        for call in response.tool_calls if isinstance(response, ModelResponse) else ():
            if call.tool_call_id not in answered:
                self._append(ToolReturnPart(call.tool_name, _INTERRUPTED, call.tool_call_id))
        if not any(isinstance(part, UserPromptPart) and part.content == prompt for part in pending[-1:]):
            self._append(UserPromptPart(prompt))
        self._save()

    def add_response(self, response: ModelResponse) -> None:
        if response.parts:  # APIs refuse a history with an empty message in it.
            self.messages.append(response)
            self._save()

    def add_result(self, call: ToolCallPart, result: str, *, failed: bool = False) -> None:
        part = ToolReturnPart(call.tool_name, result, call.tool_call_id)
        part.outcome = "failed" if failed else "success"
        self._append(part)
        self._save()

    def _open_request(self) -> ModelRequest:
        if not self.messages or not isinstance(last := self.messages[-1], ModelRequest):
            self.messages.append(last := ModelRequest([]))
        return last

    def _append(self, part: ModelRequestPart) -> None:
        request = self._open_request()
        request.parts = [*request.parts, part]

    def _save(self) -> None:
        if not self._saved:
            return
        text = ModelMessagesTypeAdapter.dump_json(self.messages).decode()
        if len(self._key) >= _SHORTEST_KEY:
            text = text.replace(self._key, "$API_KEY")
        make_folder(self._file.parent.parent)
        self._file.parent.mkdir(mode=0o700, exist_ok=True)
        replace_text(self._file, text, durable=False)
