"""Compares the working tree around everything that an operation runs."""

import json
import os
import time

import msgspec
from msgspec.structs import replace

from rolemux.config.disk import replace_text
from rolemux.gitstore.changes import (
    Layer,
    baseline_paths,
    change_since,
    no_longer_ignored,
    write_snapshot,
)
from rolemux.gitstore.worktree import changed_outside, invisible, observe
from rolemux.tasks.authoring import Look
from rolemux.tasks.task import Task
from rolemux.workspace.files import baseline_of, set_baseline
from rolemux.workspace.neighbours import Neighbours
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

    def look(self) -> Look:
        """The task's change now, and what else changed since the last look."""
        repo, started = self._workspace.repo, time.time()
        is_baseline = not (self._task.baseline_fixed or self._task.is_plan)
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
            self._task = replace(self._task, baseline_fixed=True)
        unseen = invisible(repo, state, filter(self._scope.covers, reported))
        change = change_since(repo, self._baseline, state)
        snapshot = write_snapshot(repo, change)
        yours = no_longer_ignored(self._baseline, change)
        return Look(snapshot, tuple(change), tuple(yours), tuple(outside), tuple(unseen))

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
