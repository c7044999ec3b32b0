"""Builds a task's worktree."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from rolemux.errors import RoleMuxError
from rolemux.gitstore import refs, task_worktrees
from rolemux.gitstore.changes import afters, befores, diff
from rolemux.gitstore.trees import edit_tree, tree_of, write_tree
from rolemux.outcome import Advisory
from rolemux.tasks.task import Task
from rolemux.tree.neighbours import scope_of_busy_units
from rolemux.tree.persons_work import save_versions
from rolemux.tree.place import line_here, require_commit
from rolemux.tree.removal import give_up_folder
from rolemux.tree.step_times import BetweenSteps, note_step_progress, note_step_start
from rolemux.tree.sync import Sync
from rolemux.workspace.workspace import Workspace


def worktrees_folder(workspace: Workspace) -> Path:
    """Outside the checkout, which test runners crawl, and outside .git, which some tools refuse to read."""
    config, checkout = workspace.config, workspace.checkout.repo
    config.require("worktree.root")
    root = (checkout.root / os.path.expanduser(config.values.worktree.root)).resolve()
    is_in_the_checkout = root.is_relative_to(checkout.root) and checkout.root != Path.home().resolve()
    if is_in_the_checkout or root.is_relative_to(checkout.common_dir):
        message = f"worktree.root is {root}, inside the repository. Set it to a folder outside."
        raise RoleMuxError("BAD_CONFIG", message)
    shared = checkout.common_dir
    name = shared.parent.name if shared.name == ".git" else shared.name
    return root / f"{name[:80]}-{hashlib.sha256(os.fsencode(shared)).hexdigest()[:6]}"


def make_worktree(sync: Sync) -> None:
    """Adds the worktree with the base's files, unless it is there. Its set-up is still to come.

    Whatever runs in a worktree begins here, so what has appeared in it until now is the person's.
    """
    repo, line, has_folder = sync.repo, sync.line, sync.has_folder
    is_at_rest = not scope_of_busy_units(sync.checkout, sync.family, sync.task).entries
    if has_folder and line.mirror is None and is_at_rest:
        BetweenSteps(sync.checkout, sync.family, sync.folder).remember_ignored_files()
    note_step_start(sync.checkout, sync.task.id)
    if has_folder:
        return
    if line.base:
        require_commit(sync.checkout, sync.owner, line.base)
    if line.worktree.path:
        _announce(sync, give_up_folder(sync))
    folder = _free_folder(sync.checkout, line.worktree.name)
    sync.note_worktree(path=str(folder), stage="absent", set_up={}, staged=())
    sync.save()
    if line.mirror is None:
        sync.checkout.announce(sync.owner, f"Make the worktree {folder}")
    add_worktree(sync.checkout, folder, line.base, sync.owner)
    sync.note_worktree(stage="bare", head=line.base, files=tree_of(repo, line.base))
    note_step_progress(sync.checkout, sync.task.id)


def _free_folder(checkout: Workspace, name: str) -> Path:
    """The name of a folder beside the checkout stays free, for the link through which `../name` resolves."""
    parent = worktrees_folder(checkout)
    names = (f"{name}.{number}" if number > 1 else name for number in count(1))
    places = (parent, checkout.repo.root.parent)
    return parent / next(each for each in names if not any(os.path.lexists(at / each) for at in places))


def _announce(sync: Sync, advisories: list[Advisory]) -> None:
    for advisory in advisories:
        sync.checkout.announce(sync.owner, advisory.message)


def add_worktree(checkout: Workspace, folder: Path, commit: str | None, name: str) -> None:
    # The repository may be private to its owner, and so must its copies be.
    folder.parent.mkdir(parents=True, exist_ok=True)
    folder.parent.chmod(0o700)
    commit = commit or refs.write_commit(checkout.repo, write_tree(checkout.repo, {}).id, "No commit yet", [])
    task_worktrees.add(checkout.repo, folder, commit, name)


@contextmanager
def setting_up(sync: Sync, *, runs_commands: bool) -> Iterator[None]:
    """Around a worktree's set-up, which must not see the task's change: that is a model's, and unapproved.

    Each stage is saved, so that the next command finishes what a kill cut short.
    """
    try:
        with _in_stages(sync, runs_commands=runs_commands):
            yield
    finally:
        note_step_progress(sync.checkout, sync.task.id)


@contextmanager
def _in_stages(sync: Sync, *, runs_commands: bool) -> Iterator[None]:
    if sync.line.worktree.stage == "setting_up":
        # After a kill, nobody can tell what the set-up wrote from what the person has written since.
        written = diff(sync.repo, sync.line.worktree.files, sync.read_worktree().tree)
        if sync.line.mirror is None:
            _announce(sync, save_versions(sync, afters(written), "What changed after a set-up was cut short"))
        _note_set_up(sync)
    if sync.line.worktree.stage == "stale":
        sync.take_both()  # The person may have mended the cause.
    if not runs_commands:
        sync.write_worktree()
        yield
        sync.note_worktree(stage="ready")
        return
    has_begun = any(task.work.baseline_fixed for task in sync.family.members)
    change = diff(sync.repo, sync.line.start, sync.tip, sync.scope) if has_begun else {}
    sync.write_worktree(edit_tree(sync.repo, sync.tip, befores(change)))
    sync.note_worktree(stage="setting_up")
    sync.save()
    try:
        yield
    finally:
        _note_set_up(sync)
        sync.note_worktree(stage="stale")
        sync.save()
    sync.write_worktree()
    sync.note_worktree(stage="ready")


def _note_set_up(sync: Sync) -> None:
    worktree, found = sync.line.worktree, sync.read_worktree().tree
    set_up = dict(worktree.set_up)
    for path, (before, after) in diff(sync.repo, worktree.files, found).items():
        set_up[path] = (set_up[path][0] if path in set_up else before, after)
    sync.note_worktree(files=found, set_up=set_up)


def require_worktree_settings(workspace: Workspace, task: Task) -> None:
    """Refuses before anything changes, if the settings for building a worktree are wrong or not trusted."""
    line = line_here(workspace, task)
    if line is None or line.worktree.stage != "ready":
        worktrees_folder(workspace)
        if line is None or line.worktree.prepared:
            workspace.config.require("worktree.setup")
