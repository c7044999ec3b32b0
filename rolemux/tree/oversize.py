"""Keeps what is too large out of a task's record, so that no limit can strike after an approval."""

import json
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

from rolemux.gitstore.changes import Change, fetch_missing
from rolemux.gitstore.repository import Repository
from rolemux.gitstore.snapshots import top_folder
from rolemux.gitstore.trees import size_of_file
from rolemux.tasks import limits
from rolemux.tasks.task import Halt
from rolemux.text import listed


def _limits() -> str:
    return (
        f"A changed file may have {limits.FILE_BYTES >> 20} MiB and lie {limits.DEEPEST_PATH} folders "
        f"deep. A change may have {limits.CHANGED_FILES:,} files, or {limits.CHANGED_NAMES_BYTES >> 20} "
        "MiB of names."
    )


def within_limits(repo: Repository, change: Change, recorded: Change) -> tuple[Change, list[str]]:
    """As much of `change` as may be recorded, and the files that are over a limit."""
    if _has_too_many(change):
        known = {path: sides for path, sides in change.items() if sides[0] or path in recorded}
        fitting = recorded if _has_too_many(known) else within_limits(repo, known, recorded)[0]
        return fitting, [path for path in change if change[path] != fitting.get(path)]
    fitting, over = dict(change), []
    # What was recorded passed then.
    news = {path: sides for path, sides in change.items() if recorded.get(path) != sides}
    fetch_missing(repo, [entry for sides in news.values() for entry in sides])
    for path, sides in news.items():
        if any(size_of_file(repo, entry) > limits.FILE_BYTES for entry in sides):
            over.append(path)
            del fitting[path]
            if path in recorded:
                fitting[path] = recorded[path]
    return fitting, over


def _has_too_many(change: Change) -> bool:
    return len(change) > limits.CHANGED_FILES or len(json.dumps(list(change))) > limits.CHANGED_NAMES_BYTES


def too_large_halt(files: Mapping[str, Path]) -> Halt | None:
    """The stop for files that are over a limit, each given with the folder that holds it."""
    if not files:
        return None
    names = listed(files)
    if len(files) > 8:
        crowds = Counter(map(top_folder, files)).most_common(3)
        names = f"{len(files):,} files, most of them in {listed(f'{name} ({n:,})' for name, n in crowds)}"
    folders = " and ".join(sorted({f"{folder}/" for folder in files.values()}))
    way_on = "Delete, ignore or restore those files there, or track large ones with Git LFS; then retry."
    return Halt("failed", "CHANGE_TOO_LARGE", f"{_limits()} Over a limit, in {folders}: {names}. {way_on}")
