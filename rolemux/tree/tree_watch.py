"""Compares the working tree around everything that an operation runs."""

import json
import os
import time
from collections.abc import Sequence

import msgspec
from msgspec.structs import replace

from rolemux.config.disk import replace_text
from rolemux.gitstore.changes import (
    Layer,
    baseline_paths,
    change_since,
    delta,
    no_longer_ignored,
    write_snapshot,
)
from rolemux.gitstore.head_moves import brought_in, edits_left_behind
from rolemux.gitstore.local_record import read_local, update_local
from rolemux.gitstore.submodules import edited_submodules
from rolemux.gitstore.worktree import TreeState, changed_outside, invisible, observe
from rolemux.tasks.looks import WORK_MISSING, Look, Writer, head_moved, with_look
from rolemux.tasks.task import Halt, ReviewKind, Task, with_work
from rolemux.tree.files import (
    baseline_of,
    baseline_on_head,
    recorded_change,
    remember_undone,
    set_baseline,
)
from rolemux.tree.missing import missing_from, tasks_own
from rolemux.tree.neighbours import Neighbours
from rolemux.tree.oversize import within_limits
from rolemux.workspace.workspace import Workspace

_FIRST_LOOK = "first-look.json"


def forget_first_look(workspace: Workspace, task_id: str) -> None:
    """What a killed turn saw means nothing once the task has been in another checkout."""
    (workspace.folder(task_id) / _FIRST_LOOK).unlink(missing_ok=True)


class TreeWatch:
    def __init__(self, workspace: Workspace, task: Task, neighbours: Neighbours) -> None:
        self._workspace = workspace
        self._task = task
        self._neighbours = neighbours
        self._scope = workspace.scope(task)
        self._baseline = baseline_of(workspace, task)
        self._reported: set[str] = set()
        # The first look is kept on disk, so that a retry still sees what a killed turn did outside its scope.
        self._first_look_file = workspace.folder(task.id) / _FIRST_LOOK
        self._last = self._left_by_a_kill()
        self._after_a_kill = self._last is not None
        self._change = recorded_change(workspace, task)
        self._writer: Writer = "either" if self._after_a_kill else "others"
        self._has_looked = False

    def _left_by_a_kill(self) -> Layer | None:
        try:
            return msgspec.convert(json.loads(self._first_look_file.read_bytes()), Layer)
        except (FileNotFoundError, ValueError):
            return None

    def report_write(self, path: str) -> str:
        """Notes a provider's write, and returns where it really landed, relative to the root."""
        root = self._workspace.repo.root
        landed = os.path.relpath(os.path.realpath(root / path.replace("\0", "")), root)
        self._reported.add(landed)
        return landed

    def expect(self, writer: Writer) -> None:
        """Says who may change scoped files before the next look. Otherwise it is not the task."""
        self._writer = writer

    def look(self) -> Look:
        """The task's change now, and what else changed since the last look."""
        repo, started = self._workspace.repo, time.time()
        is_baseline = not (self._task.work.baseline_fixed or self._task.is_plan)
        known = () if is_baseline else baseline_paths(self._baseline)
        state = observe(repo, self._scope, everywhere=True, as_baseline=is_baseline, also=known)
        before, self._last = self._last, Layer(self._task.scope, state, started)
        if before is None:
            replace_text(self._first_look_file, json.dumps(msgspec.to_builtins(self._last)), durable=False)
        outside = self._changed_outside(before, self._last) if before else set()
        reported, self._reported = self._reported, set()
        outside |= {path for path in reported if not self._scope.covers(path) and not path.startswith("../")}
        if self._task.is_plan:
            return Look(out_of_scope=tuple(outside))
        if is_baseline:
            self._baseline = (self._last,)
            set_baseline(self._workspace, self._task, *self._baseline)
            self._task = with_work(self._task, baseline_fixed=True)
        unseen = invisible(repo, state, filter(self._scope.covers, reported))
        unseen.update(edited_submodules(repo, self._scope))
        look = self._at_the_change(state)
        is_first, self._has_looked = not self._has_looked, True
        if before and not is_first and not isinstance(self._task.kind, ReviewKind):
            look = replace(look, halt=self._moved_head(before.state, state) or look.halt)
        return replace(look, out_of_scope=tuple(outside), unseen=tuple(unseen))

    def remember_checked(self) -> None:
        """The last look is what the checks saw."""
        dirty = self._last.state.dirty if self._last else {}
        beside = {path: entry for path, entry in dirty.items() if path not in self._change}
        update_local(self._workspace.repo, self._task.id, lambda old: replace(old, checked_beside=beside))

    def _at_the_change(self, now: TreeState) -> Look:
        workspace, repo = self._workspace, self._workspace.repo
        writer, self._writer = self._writer, "others"
        baseline = baseline_on_head(workspace, self._task, self._baseline, now)
        if writer != "task" and self._is_missing(baseline, now):
            return Look(halt=WORK_MISSING)
        change, halt = within_limits(repo, change_since(repo, baseline, now), self._change)
        snapshot = write_snapshot(repo, change)
        if self._change and not change:
            remember_undone(workspace, self._task, write_snapshot(repo, self._change))
        elif change and not self._change:
            remember_undone(workspace, self._task, None)
        earlier, self._change = self._change, change
        yours = tuple(no_longer_ignored(baseline, change))
        # These files are as they were, so what their starting point has lost or gained is now in the change.
        rebased = {
            path
            for path in earlier.keys() & change.keys()
            if earlier[path][0] != change[path][0] and earlier[path][1] == change[path][1]
        }
        look = Look(
            snapshot=snapshot,
            changed_files=tuple(change),
            touched=tuple(delta(earlier, change)),
            changed_before=frozenset(earlier),
            writer=writer,
            users_own=yours,
            taken_in=tuple((edits_left_behind(repo, self._baseline, now) & change.keys()) | rebased),
            halt=halt,
        )
        self._task = with_look(self._task, look)
        return look

    def _is_missing(self, baseline: Sequence[Layer], now: TreeState) -> bool:
        """After `undo`, an implementer that is due starts again."""
        work = tasks_own(self._task, self._change)
        if not work or len(missing_from(self._workspace, self._task, work, baseline, now)) < len(work):
            return False
        starts_again = self._task.phase == "implementing" and not self._has_looked
        return not (starts_again and read_local(self._workspace.repo, self._task.id).undone)

    def _moved_head(self, before: TreeState, now: TreeState) -> Halt | None:
        changes = brought_in(self._workspace.repo, self._scope, before.head, now)
        paths = {path for change in changes for path in change}
        return head_moved(before.head, now.head, paths) if paths else None

    def _changed_outside(self, before: Layer, after: Layer) -> set[str]:
        changed = changed_outside(self._workspace.repo, self._scope, before.state, after.state)
        if not changed:
            return changed
        others = self._neighbours.scope_of_others(
            self._task, before.taken_at, after_a_kill=self._after_a_kill
        )
        return {path for path in changed if not others.covers(path)}

    def finish(self) -> None:
        self._first_look_file.unlink(missing_ok=True)
