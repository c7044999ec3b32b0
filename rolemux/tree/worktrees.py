"""A task's own worktree: where it lies, how the recorded change gets into it, and when it may go."""

import hashlib
import os
import re
import shlex
import time
from collections.abc import Iterable
from itertools import count
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from rolemux.errors import RoleMuxError
from rolemux.gitstore import task_worktrees
from rolemux.gitstore.changes import Change, Layer, change_since
from rolemux.gitstore.checkout import look_at, write_files
from rolemux.gitstore.local_record import Worktree, read_local, update_local, worktree_owner
from rolemux.gitstore.notes import read_notes
from rolemux.gitstore.patches import Versions, patched
from rolemux.gitstore.submodules import edited_submodules
from rolemux.gitstore.trees import Entry, TreeReader
from rolemux.gitstore.worktree import TreeState, observe
from rolemux.outcome import Advisory, Paths
from rolemux.process.worktree_mark import is_linked
from rolemux.tasks.approval import approvals_in, approved_task
from rolemux.tasks.family import Family
from rolemux.tasks.rebasing import base_commit_of
from rolemux.tasks.scope import WHOLE_REPOSITORY, Scope
from rolemux.tasks.task import ReviewKind
from rolemux.text import listed
from rolemux.tree.baselines import baselines_here
from rolemux.tree.files import baseline_of, set_baseline, stored_change
from rolemux.tree.stored import authors, recorded_versions, scope_of
from rolemux.tree.tree_watch import forget_first_look
from rolemux.workspace.workspace import Workspace

EVERYTHING = Scope(WHOLE_REPOSITORY)
# What checks leave behind in a project that has forgotten to ignore it.
_CACHE = re.compile(r"(^|/)(__pycache__|\.(pytest|mypy|ruff)_cache|[^/]+\.egg-info)/")


def commit_named(workspace: Workspace, revision: str | None, flag: str) -> str:
    if commit := workspace.repo.commit_id("HEAD" if revision is None else revision):
        return commit
    if revision is None:
        raise RoleMuxError("USAGE", "A worktree starts from a commit, and HEAD has none yet. Commit first.")
    message = f"{flag} {revision[:100]!r} names no commit. Give a branch, a tag or a commit id."
    raise RoleMuxError("USAGE", message)


def require_commit(workspace: Workspace, task_id: str, commit: str) -> None:
    if workspace.repo.commit_id(commit) is None:
        message = (
            f"{task_id} is based on commit {commit}, which this clone lacks. Run "
            f"`git fetch origin {commit}`, or have its author push a branch that holds it, and try again."
        )
        raise RoleMuxError("MISSING_BASE", message)


def worktrees_folder(workspace: Workspace) -> Path:
    """Outside the checkout, which test runners crawl, and outside .git, which some tools refuse to read."""
    config, checkout = workspace.config, workspace.checkout.repo
    config.require("worktree.root")
    root = (checkout.root / os.path.expanduser(config.values.worktree.root)).resolve()
    if root.is_relative_to(checkout.common_dir) or (
        root.is_relative_to(checkout.root) and checkout.root != Path.home().resolve()
    ):
        message = f"worktree.root is {root}, inside the repository. Set it to a folder outside."
        raise RoleMuxError("BAD_CONFIG", message)
    shared = checkout.common_dir
    name = shared.parent.name if shared.name == ".git" else shared.name
    return root / f"{name[:80]}-{hashlib.sha256(os.fsencode(shared)).hexdigest()[:6]}"


def trial_folder(workspace: Workspace, task_id: str) -> Path:
    """For a worktree that lasts for one command. A task's id holds no dot."""
    return worktrees_folder(workspace) / f"{task_id}.trial"


def worktree_of(workspace: Workspace, owner: str) -> Worktree:
    worktree = read_local(workspace.repo, owner).worktree
    assert worktree
    return worktree


def base_of(workspace: Workspace, owner: str) -> str:
    """The commit that the owner's worktree is to be on."""
    return base_commit_of(workspace.family(owner), owner) or worktree_of(workspace, owner).commit


def began_on(workspace: Workspace, family: Family) -> str:
    """The commit that any task's change is based on. HEAD stands in where only another clone knows that."""
    if worktree_owner(workspace.repo, family.root):
        return base_of(workspace, family.root.id)
    heads = (layer.state.head for task in authors(family) for layer in baseline_of(workspace, task))
    known = [head for head in heads if head and workspace.repo.commit_id(head)]
    return base_commit_of(family, family.root.id) or (
        known[0] if known else commit_named(workspace, None, "")
    )


def note_worktree(workspace: Workspace, owner: str, **changes: Any) -> Worktree:
    worktree = replace(worktree_of(workspace, owner), **changes)
    update_local(workspace.repo, owner, lambda old: replace(old, worktree=worktree))
    return worktree


def check_out(workspace: Workspace, owner: str, commit: str) -> Worktree:
    """For the holder of the owner's claim. Afterwards the worktree exists, and is at `commit`."""
    worktree = worktree_of(workspace, owner)
    if not _exists(workspace, owner, worktree):
        checkout = workspace.checkout_at(Path(worktree.checkout))
        folder = _free_folder(checkout, owner, worktree)
        anew = {"stage": "absent", "set_up_files": {}, "set_up_failed": False}
        note_worktree(workspace, owner, path=str(folder), commit=commit, **anew)
        workspace.announce(owner, f"Make the worktree {folder}")
        task_worktrees.add(checkout.repo, folder, commit, owner)
        return note_worktree(workspace, owner, stage="bare")
    if worktree.stage != "moving" and worktree.commit == commit:
        return worktree
    if worktree.stage != "moving":
        require_movable(workspace, owner, commit)
    note_worktree(workspace, owner, stage="moving")
    recorded = recorded_versions(workspace, workspace.family(owner).members)
    task_worktrees.move(Path(worktree.path), commit, [*recorded, *worktree.set_up_files])
    return note_worktree(workspace, owner, stage="bare", commit=commit, set_up_files={})


def _exists(workspace: Workspace, owner: str, worktree: Worktree) -> bool:
    if worktree.stage == "absent":
        return False
    task_worktrees.repair(workspace.checkout.repo, Path(worktree.path), owner)
    return is_linked(workspace.repo.common_dir, worktree.path)


def _free_folder(workspace: Workspace, owner: str, worktree: Worktree) -> Path:
    """The same as before if it can be, since a provider finds its session by the folder."""
    # A folder that was whole, and that git no longer knows, may hold somebody's work.
    if worktree.path and (worktree.stage == "absent" or not os.path.lexists(worktree.path)):
        task_worktrees.remove(workspace.repo, Path(worktree.path))
    parent = worktrees_folder(workspace)
    folders = (parent / (f"{owner}.{number}" if number > 1 else owner) for number in count(1))
    return next(folder for folder in folders if not os.path.lexists(folder))


def versions_at(workspace: Workspace, commit: str, paths: Iterable[str]) -> dict[str, Entry | None]:
    reader, tree = TreeReader(workspace.repo), workspace.repo.tree_id(commit)
    return {path: reader.file(tree, path) for path in paths}


def restore_change(inside: Workspace, family: Family, worktree: Worktree) -> None:
    """Writes the family's recorded change over the base, and takes the baselines from there."""
    tasks, change = authors(family), stored_change(inside, family, family.root)
    if not (change or worktree.set_up_files or _has_new_baselines(inside, family, worktree)):
        return
    bases = versions_at(inside, worktree.commit, change)
    bases |= {path: old for path, (old, _) in change.items() if worktree.set_up_files.get(path, ()) == old}
    files = patched(inside.repo, change, bases, adjoining=True).files
    now = look_at(inside.repo, scope_of(inside, tasks), files)
    steps = {path: (now.on_disk[path], new) for path, new in files.items() if now.on_disk[path] != new}
    _require_replaceable(inside, steps, now.committed, worktree.set_up_files)
    write_files(inside.repo, steps)
    for task_id, layer in baselines_here(inside, tasks, change, bases).items():
        task = family.member(task_id)
        forget_first_look(inside, task_id)
        if not isinstance(task.kind, ReviewKind) or not baseline_of(inside, task):
            set_baseline(inside, task, layer)


def _has_new_baselines(inside: Workspace, family: Family, worktree: Worktree) -> bool:
    """Taking one reads the whole tree, which a task that has only just begun can do without."""
    baselines = (baseline_of(inside, task) for task in authors(family))
    return any(not baseline or baseline[0].state.head != worktree.commit for baseline in baselines)


def _require_replaceable(inside: Workspace, steps: Change, committed: Versions, set_up: Versions) -> None:
    edited = [
        path for path, (found, _) in steps.items() if found not in (None, committed[path], set_up.get(path))
    ]
    if edited:
        message = (
            f"The task's change would overwrite edits in {inside.repo.root}: {listed(edited, 50)}. "
            "Move them away, and run the command again."
        )
        raise RoleMuxError("LOCAL_EDITS", message, result=Paths(edited))


def changed_since(inside: Workspace, commit: str) -> dict[str, Entry | None]:
    """Every file that git sees and that differs from `commit`, whether committed since or not."""
    base = Layer(WHOLE_REPOSITORY, TreeState(commit, inside.repo.tree_id(commit)), time.time())
    change = change_since(inside.repo, [base], observe(inside.repo, EVERYTHING))
    return {path: now for path, (_, now) in change.items()}


def unrecorded_work(workspace: Workspace, owner: str) -> list[str]:
    """The files in the worktree that neither its base, its set-up nor the task's record could bring back."""
    worktree = worktree_of(workspace, owner)
    if worktree.stage == "moving" or not _exists(workspace, owner, worktree):
        return []
    inside, family = workspace.at(Path(worktree.path)), workspace.family(owner)
    recorded = recorded_versions(inside, family.members)
    change = stored_change(inside, family, family.root)
    carried = patched(inside.repo, change, versions_at(inside, worktree.commit, change), adjoining=True).files
    found = {
        path
        for path, now in changed_since(inside, worktree.commit).items()
        if now not in (*recorded.get(path, ()), carried.get(path, ()), worktree.set_up_files.get(path, ()))
    }
    found = {path for path in found if not _CACHE.search(path)}
    unseen = (path for task in family.members for path in task.work.unseen)
    found.update(path for path in unseen if os.path.isfile(inside.repo.root / path))
    return sorted({*found, *edited_submodules(inside.repo, EVERYTHING)})


def require_movable(workspace: Workspace, owner: str, commit: str) -> None:
    """A move leaves untracked files where they are, unless the new base or the task's scope claims them."""
    worktree, paths = worktree_of(workspace, owner), unrecorded_work(workspace, owner)
    old, new = (versions_at(workspace, each, paths) for each in (worktree.commit, commit))
    members = workspace.family(owner).members
    scope, unseen = scope_of(workspace, members), {path for task in members for path in task.work.unseen}
    if lost := [
        path for path in paths if old[path] or new[path] or (scope.covers(path) and path not in unseen)
    ]:
        message = (
            f"{worktree.path} holds work that {owner} has not recorded, so nothing was changed: "
            f"{listed(lost, 50)}. Take those edits back, or have the task's next step record them."
        )
        raise RoleMuxError("LOCAL_EDITS", message, result=Paths(lost))


def commits_noted_for(workspace: Workspace, family: Family) -> list[str]:
    """Those that hold the family's approved change, on any branch."""
    if (task := approved_task(family)) is None:
        return []
    return [
        commit
        for commit, lines in read_notes(workspace.repo).items()
        for each in approvals_in(lines)
        if (each.task, each.gate.get("id")) == (family.root.id, task.gates[-1].id)
        and workspace.repo.commit_id(commit)
    ]


def awaits_landing(workspace: Workspace, family: Family) -> bool:
    """Whether an approved change is in the task's worktree, and in no commit."""
    task = approved_task(family)
    if task is None or not task.work.changed_files or not workspace.worktree_path(family.root):
        return False
    return not commits_noted_for(workspace, family)


def remove_worktree(workspace: Workspace, owner: str) -> list[Advisory]:
    """For the holder of the owner's claim. Says why, if the worktree has to stay."""
    worktree = read_local(workspace.repo, owner).worktree
    for folder in task_worktrees.folders_named(workspace.repo, f"{owner}.trial"):
        task_worktrees.remove(workspace.repo, folder)
    if worktree is None or not worktree.path:
        return []
    folder = Path(worktree.path)
    if paths := unrecorded_work(workspace, owner):
        message = (
            f"The worktree of {owner} stays, since it holds work that is not recorded: {listed(paths, 20)}. "
            f"Once you have what you want of it: git worktree remove --force {shlex.quote(worktree.path)}"
        )
        return [Advisory("WORKTREE_KEPT", message)]
    if Path.cwd().is_relative_to(folder):
        message = f"The worktree of {owner} stays, since you are in it. `rolemux prune` removes it later."
        return [Advisory("WORKTREE_KEPT", message)]
    if worktree.stage == "absent" or _exists(workspace, owner, worktree) or not os.path.lexists(folder):
        note_worktree(workspace, owner, stage="absent")
        task_worktrees.remove(workspace.repo, folder)
    note_worktree(workspace, owner, stage="absent", path="")
    return []
