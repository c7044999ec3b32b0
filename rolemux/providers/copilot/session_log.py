"""The file in which Copilot records a session. Only there does it tell of history that it has dropped."""

from contextlib import suppress

from rolemux.providers.agent_process import json_object, records_with
from rolemux.providers.copilot.home import copilot_home


class SessionLog:
    """What is recorded from now on. It reads as empty when the file cannot be found."""

    def __init__(self, session: str) -> None:
        self._file = copilot_home() / "session-state" / session / "events.jsonl"
        self._offset = 0
        with suppress(OSError):
            self._offset = self._file.stat().st_size

    def has_message_with(self, mark: str) -> bool:
        """Whenever it was recorded. The file also logs what a hook has only just printed."""
        for record in records_with(mark, self._file):
            match record:
                case {"type": "user.message"}:
                    return True
                case {"type": "tool.execution_complete", "data": {"result": {"content": str(text)}}}:
                    return mark in text
        return False

    def tells_of_compaction(self) -> bool:
        with suppress(OSError), self._file.open("rb") as file:
            file.seek(self._offset)
            for line in file:
                match json_object(line):
                    case {"type": "session.compaction_complete", "data": {"success": True}}:
                        return True
                    case {"type": "session.truncation"}:
                        return True
        return False
