"""What a look at the working tree changes in a task."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Literal

from msgspec import Struct

from rolemux.tasks import limits
from rolemux.tasks.task import Halt, ReviewKind, Share, Snapshot, Task, with_review, with_work
from rolemux.text import listed

# Who can have changed scoped files since the last look. After a kill or a check, it may be either.
Writer = Literal["task", "others", "either"]
WORK_MISSING = Halt(
    "review_needed", "REVIEW_NEEDED", "The task's work was not in the working tree, so it did not go on."
)


class Look(Struct, frozen=True, kw_only=True):
    snapshot: Snapshot | None = None
    """None for a plan, which has no change, and when the task's work is missing from the tree."""
    changed_files: tuple[str, ...] = ()
    touched: tuple[str, ...] = ()
    """The scoped files that differ from the last look."""
    changed_before: frozenset[str] = frozenset()
    writer: Writer = "others"
    taken_in: tuple[str, ...] = ()
    """Changed files whose edits from before the task have become part of the change, as HEAD moved."""
    users_own: tuple[str, ...] = ()
    out_of_scope: tuple[str, ...] = ()
    unseen: tuple[str, ...] = ()
    halt: Halt | None = None
    """Why the operation cannot go on with these files."""


def with_look(task: Task, look: Look) -> Task:
    if look.snapshot:
        if look.snapshot != task.work.snapshot:
            task = with_review(task, pending={})
        task = with_work(
            task,
            baseline_fixed=True,
            snapshot=look.snapshot,
            changed_files=tuple(sorted(look.changed_files)),
            edited_between_turns=_after_edits(task, look),
            already_modified=tuple(dict.fromkeys((*task.work.already_modified, *look.users_own))),
        )
    return with_out_of_scope(task, look.out_of_scope, look.unseen)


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
    """Of several tasks' changes taken as one."""
    written = {
        path
        for task in tasks
        for path in task.work.changed_files
        if task.work.edited_between_turns.get(path) != "all"
    }
    return {
        path: "part" if path in written else "all"
        for task in tasks
        for path in task.work.edited_between_turns
    }


def _after_edits(task: Task, look: Look) -> dict[str, Share]:
    """An entry never goes: a file that a stash takes out of the change can come back with the same edits."""
    edited = dict(task.work.edited_between_turns)
    if isinstance(task.kind, ReviewKind):
        return edited
    for path in look.touched:
        if look.writer == "task":
            if path in edited:
                edited[path] = "part"
        elif look.writer == "others" and path not in look.changed_before:
            edited.setdefault(path, "all")
        elif look.writer == "either" or path not in edited:
            edited[path] = "part"
    for path in look.taken_in:
        edited.setdefault(path, "part")
    return edited


def head_moved(old: str | None, new: str | None, paths: Iterable[str]) -> Halt:
    was, now = ((commit or "no commit")[:12] for commit in (old, new))
    message = (
        f"HEAD moved from {was} to {now} while the task was at work, and git changed {listed(sorted(paths))} "
        "under it. That difference is not taken for the task's work, and nothing was lost."
    )
    return Halt("failed", "HEAD_MOVED", message)
