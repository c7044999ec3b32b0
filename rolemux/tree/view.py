"""A task's files as they are now, for a command that only asks. Nothing is recorded or written."""

import os
from typing import NamedTuple

from rolemux.gitstore.changes import Change, diff
from rolemux.gitstore.diffs import commits_over
from rolemux.gitstore.merging import carry
from rolemux.gitstore.trees import tree_of
from rolemux.tasks.steps import depends_on_edits
from rolemux.tasks.task import Task
from rolemux.tree.line import is_readable
from rolemux.tree.place import home_of, line_here, require_here
from rolemux.tree.recorded import recorded_change
from rolemux.tree.sync import Sync
from rolemux.tree.withheld import withheld
from rolemux.workspace.workspace import Workspace


class View(NamedTuple):
    change: Change
    """With the person's edits taken in."""
    edited: list[str]
    """The files that are not as the task's record has them."""
    missing: list[str]
    """The task's files that a stash, a reset, a switch or `undo` has taken out of the person's sight."""
    conflicts: tuple[str, ...] = ()
    """Those of `edited` in which the task's work and the person's cannot be merged."""
    is_all_missing: bool = False
    is_undone: bool = False
    is_checked: bool = True
    """The rest of the scope is as the last checks saw it."""

    @property
    def is_stale(self) -> bool:
        """Whether a gate on the recorded change would show something other than these files."""
        return bool(self.edited or self.missing) or not self.is_checked


def view(workspace: Workspace, task: Task) -> View:
    """In another checkout, the files are taken to be as they were recorded."""
    repo, family = workspace.repo, workspace.family(task.id).with_member(task)
    recorded = recorded_change(repo, family, task)
    if task.is_plan or workspace.is_elsewhere(task):
        return View(recorded, [], [])
    sync = Sync(workspace, family, task)
    if sync.line.mirror is None or sync.was_cut_short:
        sync.take_worktree(scope_only=True)
    sync.take_checkout(during_a_step=sync.was_cut_short)
    change, expected = sync.change, recorded
    if task.phase == "completed" and change != recorded:
        # An approval stands when its change is merely carried onto another base.
        carried = carry(repo, recorded, sync.start, history=sync.line.base, adjoining=True)
        expected = diff(repo, sync.start, carried.tree)
    missing = sorted(filter(workspace.scope(task).covers, sync.set_aside.found))
    edited = {path for path in {*change, *expected} if change.get(path) != expected.get(path)}
    edited.update(sync.conflicts, sync.line.conflicts, sync.too_large)
    is_checked = True
    checked = task.checks.runs[-1].tree if task.checks.runs else None
    if checked and checked in repo.lib:
        is_checked = not diff(repo, checked, sync.tip, workspace.scope(task))
    is_undone = sync.line.undone is not None
    conflicts = (*sync.conflicts, *sync.line.conflicts)
    return View(change, sorted(edited), missing, conflicts, sync.set_aside.is_all, is_undone, is_checked)


def gate_is_stale(workspace: Workspace, task: Task) -> bool:
    return task.open_gate is not None and view(workspace, task).is_stale


def is_edited_for_a_step(workspace: Workspace, task: Task) -> bool:
    """Whether a person's edits have a say in what the next step does. Only then is git asked."""
    if task.open_gate:
        return view(workspace, task).is_stale
    return depends_on_edits(task) and bool(view(workspace, task).edited)


def waits_at_its_gate(workspace: Workspace, task: Task) -> bool:
    require_here(workspace, task)
    return task.open_gate is not None and not view(workspace, task).is_stale


class InTheCheckout(NamedTuple):
    """What a gate says of the folder in which the person sees a task's files."""

    commits: list[str]
    """Those that have touched the scope since the task began."""
    left_out: list[str]
    withheld: list[str]


def seen_in_the_checkout(workspace: Workspace, task: Task) -> InTheCheckout:
    line = line_here(workspace, task)
    if task.is_plan or line is None:
        return InTheCheckout([], [], [])
    if line.mirror is None:
        return InTheCheckout([], list(filter(workspace.scope(task).covers, line.worktree.left_out)), [])
    repo, scope = home_of(workspace, task).repo, workspace.scope(task)
    head, since = repo.commit_id("HEAD"), line.began_on and repo.commit_id(line.began_on)
    commits = []
    if not task.is_review and diff(repo, tree_of(repo, since), tree_of(repo, head), scope):
        commits = commits_over(repo, since, scope, head) or [f"from {since!s:.12} to {head!s:.12}"]
    held = []
    if is_readable(repo, line):
        held = sorted(withheld(repo, diff(repo, line.mirror.files, repo.tree_id(line.tip), scope)))
    left_out = [
        path for path in line.mirror.left_out if scope.covers(path) and os.path.lexists(repo.root / path)
    ]
    return InTheCheckout(commits, left_out, held)
