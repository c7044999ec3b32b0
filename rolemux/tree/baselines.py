"""The baselines of tasks whose change has just been written into a working tree."""

import time
from collections.abc import Sequence

from msgspec.structs import replace

from rolemux.gitstore.changes import Change, Layer, read_change
from rolemux.gitstore.patches import Versions, patched
from rolemux.gitstore.trees import Entry
from rolemux.tasks.task import Task, UnitKind
from rolemux.tree.files import baseline_now
from rolemux.workspace.workspace import Workspace


def baselines_here(
    workspace: Workspace, tasks: Sequence[Task], change: Change, bases: Versions
) -> dict[str, Layer]:
    """Each task's is the tree as it is now, less that task's change and the changes of those after it."""
    layers: dict[str, Layer] = {}
    earlier: dict[str, Entry | None] = {}
    now = time.time()
    for age, task in enumerate(reversed(tasks)):
        if isinstance(task.kind, UnitKind):
            earlier |= _starts(workspace, task, change, bases)
        scope, layer = workspace.scope(task), baseline_now(workspace, task)
        starts = earlier if isinstance(task.kind, UnitKind) else bases
        dirty = layer.state.dirty | {path: entry for path, entry in starts.items() if scope.covers(path)}
        # Integration compares each path with the oldest layer that covers it.
        layers[task.id] = replace(layer, state=replace(layer.state, dirty=dirty), taken_at=now - age / 1000)
    return layers


def _starts(workspace: Workspace, unit: Task, change: Change, bases: Versions) -> dict[str, Entry | None]:
    """What the unit began with, carried onto the bases here."""
    starts = {path: before for path, (before, _) in read_change(workspace.repo, unit.work.snapshot).items()}
    moved = {path: (change[path][0], start) for path, start in starts.items() if path in change}
    untouched = {path: bases[path] for path, (first, start) in moved.items() if first == start}
    written = {path: sides for path, sides in moved.items() if path not in untouched}
    return starts | untouched | patched(workspace.repo, written, bases).files
