"""A family's change as its record holds it, and where that change lands on the files of this checkout."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from rolemux.gitstore.changes import Change, read_change
from rolemux.gitstore.checkout import Files, changing_files
from rolemux.gitstore.inspection import inspected_states
from rolemux.gitstore.local_record import lives_here
from rolemux.gitstore.patches import patched, renames
from rolemux.gitstore.trees import Entry
from rolemux.tasks.family import Family
from rolemux.tasks.scope import Scope
from rolemux.tasks.task import Task
from rolemux.workspace.workspace import Workspace

# For each path, every version that some snapshot holds, the "before" first. Writing over one loses nothing.
Recorded = dict[str, list[Entry | None]]


class Landing(NamedTuple):
    bases: dict[str, Entry | None]
    """What each file's patch goes onto: its stored "before", or else HEAD's version."""
    files: dict[str, Entry | None]
    conflicts: list[str]


@contextmanager
def holding_family(workspace: Workspace, task_id: str) -> Iterator[Family]:
    with workspace.claiming(workspace.family(task_id).members), changing_files(workspace.repo):
        yield workspace.family(task_id)


def scope_of(workspace: Workspace, tasks: Iterable[Task]) -> Scope:
    entries = dict.fromkeys(entry for task in tasks for entry in task.scope)
    return Scope(tuple(entries), workspace.repo.ignores_case)


def users_own(tasks: Iterable[Task]) -> set[str]:
    """Changed paths whose "after" holds work of the user's that no "before" does."""
    return {path for task in tasks for path in task.work.already_modified}


def recorded_versions(workspace: Workspace, tasks: Iterable[Task]) -> Recorded:
    """It inspects what it reads, since a plain `git fetch` can bring anything under a task's name."""
    versions: Recorded = {}
    for task in tasks:
        tip, is_ours = workspace.tasks.tip(task.id) or "", lives_here(workspace.repo, task)
        states = inspected_states(workspace.repo, task.id, tip, any_size=is_ours)
        for snapshot in dict.fromkeys(state.work.snapshot for state in reversed(states)):
            for path, sides in read_change(workspace.repo, snapshot).items():
                versions.setdefault(path, []).extend(sides)
    return versions


def drafts(recorded: Recorded, path: str) -> list[Entry | None]:
    """What the tasks made of a file, without the versions that they started from."""
    return recorded[path][1::2]


def authors(family: Family) -> list[Task]:
    """The members whose files make up the change, in the order in which they wrote."""
    units = sorted(family.started_units, key=lambda unit: unit.phase != "approved")
    return [*units, *filter(None, [family.integration])] if family.root.is_plan else [family.root]


def landing(workspace: Workspace, change: Change, recorded: Recorded, now: Files) -> Landing:
    """A file in a recorded version becomes the stored one. Any other gets the patch on HEAD's version."""
    others = {path for path in change if now.on_disk[path] not in recorded[path]}
    for pair in renames(workspace.repo, change).items() if others else ():
        others.update(pair if others.intersection(pair) else ())
    bases = {path: now.committed[path] if path in others else before for path, (before, _) in change.items()}
    return Landing(bases, *patched(workspace.repo, change, bases))
