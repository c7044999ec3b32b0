"""Keeps what is too large out of a task's record, so that no limit can strike after an approval."""

import json
from collections import Counter
from typing import NamedTuple

from rolemux.gitstore.changes import Change, fetch_missing
from rolemux.gitstore.repository import Repository
from rolemux.gitstore.trees import size_of_file
from rolemux.tasks import limits
from rolemux.tasks.task import Halt
from rolemux.text import listed


class Fitting(NamedTuple):
    change: Change
    halt: Halt | None = None


def within_limits(repo: Repository, change: Change, recorded: Change) -> Fitting:
    """As much of `change` as may be recorded, and the halt if that is not all of it."""
    if _has_too_many(change):
        known = {path: sides for path, sides in change.items() if sides[0] or path in recorded}
        crowded = [f"{name} ({n:,})" for name, n in Counter(map(_top, change)).most_common(3)]
        halt = _halt(
            f"The change has {len(change):,} files, most of them in {listed(crowded)}. The limit is "
            f"{limits.CHANGED_FILES:,} files, or {limits.CHANGED_NAMES_BYTES >> 20} MiB of names."
        )
        return Fitting(
            recorded if _has_too_many(known) else within_limits(repo, known, recorded).change, halt
        )
    # What was recorded passed then.
    news = {path: sides for path, sides in change.items() if recorded.get(path) != sides}
    fetch_missing(repo, [entry for sides in news.values() for entry in sides if entry])
    over = [
        path
        for path, sides in news.items()
        if path.count("/") > limits.DEEPEST_PATH
        or any(size_of_file(repo, entry) > limits.FILE_BYTES for entry in sides)
    ]
    if not over:
        return Fitting(change)
    left_out = set(over) - recorded.keys()
    kept = {**change, **{path: recorded[path] for path in over if path in recorded}}
    halt = _halt(
        f"A changed file may have {limits.FILE_BYTES >> 20} MiB and lie {limits.DEEPEST_PATH} folders deep. "
        f"Over that limit: {listed(over)}."
    )
    return Fitting({path: sides for path, sides in kept.items() if path not in left_out}, halt)


def _has_too_many(change: Change) -> bool:
    return len(change) > limits.CHANGED_FILES or len(json.dumps(list(change))) > limits.CHANGED_NAMES_BYTES


def _top(path: str) -> str:
    return "/".join(path.split("/")[:-1][:2]) or "."


def _halt(cause: str) -> Halt:
    way_on = "Delete, ignore or restore those files, or track large ones with Git LFS; then retry."
    return Halt("failed", "CHANGE_TOO_LARGE", f"{cause} {way_on}")
