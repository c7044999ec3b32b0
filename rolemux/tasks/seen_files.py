"""What a step has seen of a task's files, and what that changes in the task's record."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from rolemux.tasks import limits
from rolemux.tasks.scope import Scope
from rolemux.tasks.task import Halt, Share, Snapshot, Task, with_review, with_work
from rolemux.text import listed

WORK_MISSING = Halt(
    "review_needed", "REVIEW_NEEDED", "The task's work was not in the working tree, so it did not go on."
)


class SeenFiles(Struct, frozen=True, kw_only=True):
    """A task's files at one moment of a step."""

    snapshot: Snapshot | None = None
    """None for a plan, which has no change."""
    changed_files: tuple[str, ...] = ()
    shares: dict[str, Share] = {}
    """The changed files in which somebody other than the task had a hand."""
    added_to_scope: tuple[str, ...] = ()
    """Changed files that have come to lie outside the scope, as when the base renames one."""
    conflicts: dict[str, int] = {}
    """Files that have just got conflict markers."""
    out_of_scope: tuple[str, ...] = ()
    unseen: tuple[str, ...] = ()
    halt: Halt | None = None
    """Why the operation cannot go on with these files."""


def with_seen_files(task: Task, seen: SeenFiles) -> Task:
    if seen.snapshot:
        if seen.snapshot != task.work.snapshot:
            task = with_review(task, pending={})
        # Another clone's line may have known of a hand that this one does not.
        known = task.work.edited_between_turns
        mixed = {path: known[path] for path in seen.changed_files if known.get(path) == "part"}
        task = with_work(
            with_paths_in_scope(task, seen.added_to_scope),
            baseline_fixed=True,
            snapshot=seen.snapshot,
            changed_files=tuple(sorted(seen.changed_files)),
            edited_between_turns=seen.shares | mixed,
        )
    return with_out_of_scope(task, seen.out_of_scope, seen.unseen)


def with_paths_in_scope(task: Task, paths: Iterable[str]) -> Task:
    scope = Scope(task.scope)
    added = dict.fromkeys(path for path in paths if not scope.covers(path))
    task = with_work(task, out_of_scope=tuple(path for path in task.work.out_of_scope if path not in added))
    return replace(task, scope=(*task.scope, *added))


def with_out_of_scope(task: Task, out_of_scope: Iterable[str], unseen: Iterable[str] = ()) -> Task:
    return with_work(
        task,
        out_of_scope=_few({*task.work.out_of_scope, *out_of_scope}),
        unseen=tuple(sorted({*task.work.unseen, *unseen})),
    )


def _few(paths: set[str]) -> tuple[str, ...]:
    """Beyond the limit, the most crowded folder stands for all that is in it, until the list is short."""
    folders = tuple(path[:-2] for path in paths if path.endswith("/**"))
    paths = {path for path in paths if path.endswith("/**") or not path.startswith(folders)}
    while len(paths) > limits.OUT_OF_SCOPE_PATHS:
        crowds = Counter(path[: at.end()] for path in paths for at in re.finditer("/", path))
        most = max(crowds.values(), default=0)
        if most < 2 or most * limits.OUT_OF_SCOPE_PATHS < len(paths):  # Too scattered for that to help.
            return (*sorted(paths - {"**"})[: limits.OUT_OF_SCOPE_PATHS - 1], "**")
        folder = max((name for name, size in crowds.items() if size > max(most * 0.9, 1)), key=len)
        paths = {path for path in paths if not path.startswith(folder)} | {f"{folder}**"}
    return tuple(sorted(paths))


def edited_between_turns(tasks: Sequence[Task]) -> dict[str, Share]:
    """The files in which somebody else had a hand, for several tasks' changes taken as one."""
    written = set()
    for task in tasks:
        for path in task.work.changed_files:
            if task.work.edited_between_turns.get(path) != "all":
                written.add(path)
    shares: dict[str, Share] = {}
    for task in tasks:
        for path in task.work.edited_between_turns:
            shares[path] = "part" if path in written else "all"
    return shares


def head_moved(old: str | None, new: str | None, paths: Iterable[str]) -> Halt:
    was, now = ((commit or "no commit")[:12] for commit in (old, new))
    message = (
        f"HEAD moved from {was} to {now} while the task was at work, and git changed {listed(sorted(paths))} "
        "under it. That difference is not taken for the task's work, and nothing was lost."
    )
    return Halt("failed", "HEAD_MOVED", message)


def conflict(paths: Iterable[str]) -> Halt:
    message = (
        f"Your checkout and the task have both changed {listed(paths, 50)} in ways that do not merge, so "
        "nothing was written. Your version is in the checkout, and `rolemux diff` shows the task's."
    )
    return Halt("failed", "CONFLICT", message)
