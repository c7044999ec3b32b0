"""Carries each refusal to its turn's events, by way of a file, since a hook decides in another process."""

import json
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

from rolemux.providers.protocol import Events, Failed, Refused, Reply, ToolResult

_FILE = "refusals.jsonl"


def note_refusal(scratch: str | Path, what: object, reason: str | None) -> None:
    """Does nothing for a call that was allowed, which has no `reason`."""
    if reason and scratch:
        # The call is refused all the same.
        with suppress(OSError), Path(scratch, _FILE).open("ab", buffering=0) as file:
            file.write(json.dumps([str(what), reason]).encode() + b"\n")


def with_refusals(scratch: Path, events: Events) -> Events:
    """Each refusal comes before the result that tells the model of it."""
    file, told = scratch / _FILE, 0
    file.unlink(missing_ok=True)

    def news() -> Iterator[Refused]:
        nonlocal told
        lines = file.read_bytes().split(b"\n")[told:-1] if file.exists() else []
        told += len(lines)
        return (Refused(*json.loads(line)) for line in lines)

    with closing(events):
        for event in events:
            if isinstance(event, ToolResult | Reply | Failed):
                yield from news()
            yield event
    yield from news()
