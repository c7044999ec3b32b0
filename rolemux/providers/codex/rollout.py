"""Follows the file in which Codex records a thread. Only there does it report each request and its tokens."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from rolemux.providers.agent_process import Json, json_object


class Rollout:
    """Reads as empty when the file cannot be found, as with a Codex that runs in a container."""

    def __init__(self, home: Path, thread: str | None) -> None:
        self._sessions = home / "sessions"
        self.thread = thread
        self._path: Path | None = None
        self._offset = 0

    def provider_id(self) -> str | None:
        """The model provider with which the thread began."""
        provider: str | None = json_object(next(self._lines(), b"")).get("payload", {}).get("model_provider")
        return provider

    def settings(self) -> Json | None:
        """What the thread last ran with."""
        records = (json_object(line) for line in self._lines() if b'"thread_settings_applied"' in line)
        settings = [record.get("payload", {}).get("thread_settings") for record in records]
        return next(filter(None, reversed(settings)), None)

    def skip_earlier_turns(self) -> None:
        with suppress(OSError):
            if path := self._find():
                self._offset = path.stat().st_size

    def new_records(self) -> Iterator[Json]:
        with suppress(OSError):
            if path := self._find():
                with path.open("rb") as file:
                    file.seek(self._offset)
                    written = file.read()
                whole = written[: written.rfind(b"\n") + 1]
                self._offset += len(whole)
                return map(json_object, whole.splitlines())
        return iter(())

    def _lines(self) -> Iterator[bytes]:
        with suppress(OSError):
            if path := self._find():
                with path.open("rb") as file:
                    yield from file

    def _find(self) -> Path | None:
        if self.thread and not self._path:
            days = sorted(self._sessions.glob("*/*/*"), reverse=True)
            self._path = next((path for day in days for path in day.glob(f"*-{self.thread}.jsonl")), None)
        return self._path
