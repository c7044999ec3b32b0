"""Where a person's messages wait for the turn that is running.

It is a folder, because a vendor's hook collects them from a process of its own. That process runs this file
after each tool call, so it imports nothing of RoleMux's.
"""

import json
import shlex
import shutil
import sys
from contextlib import suppress
from pathlib import Path

MESSAGES = "MESSAGES"
"""Stands for the messages in what a hook prints."""
# Codex cuts a hook's text that is much longer.
MOST_BYTES = 8000


class Mailbox:
    def __init__(self, scratch: Path) -> None:
        self._scratch = scratch
        self._folder = scratch / "mailbox"

    def post(self, number: int, message: str) -> None:
        self._folder.mkdir(mode=0o700, exist_ok=True)
        draft = self._folder / "draft"
        draft.write_bytes(message.encode(errors="replace"))
        draft.replace(self._file(number))

    def holds(self, number: int) -> bool:
        return self._file(number).exists()

    def collect(self) -> str:
        """Removes and returns the waiting messages, the oldest first. Each goes to one caller only."""
        messages, room = [], MOST_BYTES
        for file in sorted(self._folder.glob("*.message")):
            with suppress(FileNotFoundError):
                message = file.read_bytes()
                room -= len(message)
                if room < 0:
                    break
                file.unlink()
                messages.append(message.decode())
        return "\n\n".join(messages)

    def clear(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)

    def hook_command(self, answer: object) -> str:
        """A command line that prints `answer` as JSON with the messages in it, or nothing if none waits."""
        return shlex.join([sys.executable, "-I", "-S", __file__, str(self._scratch), json.dumps(answer)])

    def _file(self, number: int) -> Path:
        return self._folder / f"{number:06}.message"


if __name__ == "__main__":
    sys.stdin.buffer.read()
    if collected := Mailbox(Path(sys.argv[1])).collect():
        print(sys.argv[2].replace(json.dumps(MESSAGES), json.dumps(collected)))
