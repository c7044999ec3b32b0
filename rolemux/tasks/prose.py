"""Reaches every text in a task, wherever in the record it lies."""

from collections.abc import Callable, Iterator
from typing import Any

from msgspec import Struct, structs

from rolemux.tasks.task import Task

# The fields that hold sentences, as opposed to ids, paths and commands.
_PROSE = {
    *("text", "question", "message", "summary", "title", "description", "caveats"),
    *("feedback", "discussion", "notes", "dispute", "reasons"),
}


def texts_in(value: object) -> Iterator[str]:
    waiting = [value]
    while waiting:
        value = waiting.pop()
        if isinstance(value, str):
            yield value
        elif isinstance(value, (tuple, list)):
            waiting += reversed(value)
        elif isinstance(value, Struct):
            waiting.append(structs.astuple(value))
        elif isinstance(value, dict):
            waiting += reversed(value.values())


def with_new_prose_filtered(old: Task, new: Task, filtered: Callable[[str], str]) -> Task:
    """Prose that `old` has stays as it is, since gates and trust hold digests of it."""
    stored = set(texts_in(old))

    def visit(value: Any, field: str) -> Any:
        if isinstance(value, str):
            return filtered(value) if field in _PROSE and value not in stored else value
        if isinstance(value, Struct):
            fields = {name: visit(each, name) for name, each in structs.asdict(value).items()}
            return structs.replace(value, **fields)
        if isinstance(value, dict):
            return {name: visit(each, field) for name, each in value.items()}
        if isinstance(value, tuple):
            return tuple(visit(each, field) for each in value)
        return value

    task: Task = visit(new, "")
    return task
