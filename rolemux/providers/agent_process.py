"""Runs an agent's program for one turn, and reads the JSON that agents write."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from rolemux.process.child import MAX_EVENT_BYTES, Child, EventTooLarge, Stopped
from rolemux.providers.protocol import Events, Failed, Output, Turn
from rolemux.text import decode_leniently

Json = dict[str, Any]


def run_agent(
    command: Sequence[str],
    turn: Turn,
    converse: Callable[[Child], Events],
    *,
    env: Mapping[str, str] | None = None,
    cwd: Path | None = None,
) -> Events:
    """The events of `converse`, which sends to the child and reads it. When either ends, so does the other.

    `env` is the whole environment: start from `worker_env()`. A stopped turn just ends.
    """
    started = False
    try:
        with Child(command, cwd=cwd or turn.root, env=env, scratch=turn.scratch, stop=turn.stop) as child:
            started = True
            yield from converse(child)
    except Stopped:
        return
    except EventTooLarge:
        yield Failed(
            "TOO_LARGE",
            f"{command[0]} sent one event of more than {MAX_EVENT_BYTES // 2**20} MiB. "
            "Retry, and narrow the task if it happens again.",
        )
    except OSError as error:
        if started:
            raise
        yield Failed(
            "PROVIDER_UNAVAILABLE",
            f"{command[0]} could not be started: {error}. Install it, or set `command` under "
            f"[providers.{turn.profile.provider}]; `rolemux doctor` checks it.",
        )


def json_lines(child: Child) -> Iterator[tuple[Output, Json]]:
    """For each line, the `Output` event to pass on and its JSON object: {} for a banner or a warning."""
    return ((Output(len(line)), json_object(line)) for line in child.lines())


def records_with(mark: str, file: Path) -> list[Json]:
    """The records of a file of JSON lines in which `mark` stands. A missing file has none."""
    with suppress(OSError), file.open("rb") as lines:
        return [json_object(line) for line in lines if mark.encode() in line]
    return []


def json_object(text: bytes | str) -> Json:
    """{} for anything but a JSON object."""
    try:
        # Not msgspec, which refuses the half surrogate pair that JavaScript leaves when it cuts text.
        value = json.loads(text if isinstance(text, str) else text.decode(errors="replace"))
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}


def text_in(content: object) -> str:
    """The words of a tool's result, which agents give as text, as a block of text, or as a list of those."""
    if isinstance(content, list):
        return "\n".join(filter(None, map(text_in, content)))
    if isinstance(content, dict):
        return text_in(content.get("text") or content.get("content") or content.get("message"))
    return content if isinstance(content, str) else ""


def json_file(path: Path) -> Json:
    """{} for a file that is missing or holds no JSON object."""
    with suppress(OSError):
        return json_object(decode_leniently(path.read_bytes()))
    return {}
