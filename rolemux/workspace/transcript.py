"""What each role said and did, in one form for all providers. It is bounded, and stays on this machine."""

import os
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from rolemux.text import one_line, without_middle
from rolemux.workspace.privacy import harmless, without_local_paths
from rolemux.workspace.workspace import Workspace

Kind = Literal["turn", "words", "call", "result", "refusal", "reply", "failure", "told"]
# A task keeps two files of about this size: the one being written, and the one before it.
FILE_BYTES = 1024 * 1024
_MOST_CHARACTERS: dict[Kind, int] = {"result": 2000}
_MOST_OTHERWISE = 8000
_MOST_READ = 100_000


class TranscriptLine(Struct, frozen=True, order=True):
    nanoseconds: int
    task_id: str
    role: str
    kind: Kind
    text: str
    call: str = ""
    """For a result, the start of the call that it answers."""


def note(
    workspace: Workspace, task_id: str, role: str, kind: Kind, text: str, under: TranscriptLine | None = None
) -> TranscriptLine:
    """Adds a line. A result takes its place right `under` its call, whatever has been noted since.

    Keys go before the last cut, since half a key would no longer be known for one.
    """
    safe = without_local_paths(workspace, harmless(workspace, without_middle(text, _MOST_READ))).strip("\n")
    safe = without_middle(safe, _MOST_CHARACTERS.get(kind, _MOST_OTHERWISE))
    if under:
        line = TranscriptLine(under.nanoseconds + 1, task_id, role, kind, safe, one_line(under.text))
    else:
        line = TranscriptLine(time.time_ns(), task_id, role, kind, safe)
    workspace.overhear(line)
    earlier, current = _files(workspace, task_id)
    # A turn is worth more than its transcript, so a full disk does not end it here.
    with suppress(OSError):
        with open(current, "ab", buffering=0, opener=_private) as file:
            file.write(msgspec.json.encode(line) + b"\n")
            is_full = file.tell() > FILE_BYTES
        if is_full and current.stat().st_size > FILE_BYTES:
            current.replace(earlier)
    return line


def transcript(workspace: Workspace, task_ids: Iterable[str]) -> list[TranscriptLine]:
    """The oldest first."""
    return sorted(line for task_id in task_ids for file in _files(workspace, task_id) for line in _read(file))


def transcript_mark(workspace: Workspace, task_ids: Iterable[str]) -> list[tuple[int, int]]:
    """Changes whenever the transcript does, and is much quicker to get."""
    marks = []
    for file in (file for task_id in task_ids for file in _files(workspace, task_id)):
        with suppress(FileNotFoundError):
            found = file.stat()
            marks.append((found.st_ino, found.st_size))
    return marks


def _files(workspace: Workspace, task_id: str) -> tuple[Path, Path]:
    folder = workspace.folder(task_id)
    return folder / "transcript-earlier.jsonl", folder / "transcript.jsonl"


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


def _read(file: Path) -> Iterator[TranscriptLine]:
    with suppress(FileNotFoundError):
        for row in file.read_bytes().splitlines():
            with suppress(msgspec.DecodeError):  # The last one may be half written.
                yield msgspec.json.decode(row, type=TranscriptLine)
