"""Moves a task into the checkout, or into a worktree of its own."""

from typing import NamedTuple

from msgspec.structs import replace

from rolemux.errors import RoleMuxError
from rolemux.gitstore.changes import Change, afters, befores, diff
from rolemux.gitstore.checkout import check_out
from rolemux.gitstore.committing import require_git_at_rest
from rolemux.gitstore.local_record import Line, read_local
from rolemux.gitstore.trees import Entry, edit_tree, tree_of, versions_in
from rolemux.outcome import Advisory, Paths
from rolemux.tasks.approval import approved_task
from rolemux.tasks.family import Family
from rolemux.tasks.task import Task
from rolemux.text import listed
from rolemux.tree.line import history, is_readable, save_line
from rolemux.tree.neighbours import forget_writer
from rolemux.tree.place import require_commit
from rolemux.tree.recorded import began_on, landed_through, recorded_change, task_beneath
from rolemux.tree.removal import remove_worktree
from rolemux.tree.restoring import for_review, mirrored_line, with_recorded_change, worktree_line
from rolemux.tree.withheld import withheld
from rolemux.workspace.workspace import Workspace


class Written(NamedTuple):
    paths: list[str]
    advisories: list[Advisory]


def move_into_checkout(checkout: Workspace, family: Family) -> Written:
    """Gives a family from elsewhere, or from a worktree, a line that is mirrored here.

    The files come first, so that a repeat finishes a move that was cut short.
    """
    repo, root = checkout.repo, family.root
    require_git_at_rest(repo)
    change = recorded_change(repo, family, root)
    line = mirrored_line(checkout, root.id, change)
    assert line.mirror
    found, head = line.mirror.files, tree_of(repo, line.base)
    _require_the_change_beneath(checkout, family, found, line.base)
    start = edit_tree(repo, found, befores(_drafts_in(checkout, family, found, head)))
    line, merged = with_recorded_change(repo, replace(line, start=start, first=start), family)
    if paths := list(merged.conflicts):
        if versions_in(repo, start, paths) != versions_in(repo, head, paths):
            raise edits_in_the_way(root.id, paths)
        raise _conflict_with_head(checkout, root, paths)
    steps = dict(diff(repo, found, merged.tree))
    for path in () if approved_task(family) else withheld(repo, steps):
        del steps[path]
    check_out(repo, repo.root, steps)
    advisories = remove_worktree(checkout, root.id)
    assert line.mirror
    line = replace(line, mirror=replace(line.mirror, files=edit_tree(repo, found, afters(steps))))
    _replace_line(checkout, family, line)
    result = versions_in(repo, merged.tree, change)
    if paths := [path for path, (_, after) in change.items() if result[path] != after]:
        message = f"The files differ from what the task began with, so its change was merged: {listed(paths)}"
        advisories.append(Advisory("MERGED", message))
    return Written(sorted(steps), advisories)


def _require_the_change_beneath(checkout: Workspace, family: Family, found: str, head: str | None) -> None:
    """Refuses a task that was started with `--from`, while the tree `found` lacks what it builds on."""
    beneath = task_beneath(checkout, family) if family.root.work.stacked_on else None
    if beneath is None or beneath.root.phase == "abandoned" or landed_through(checkout, beneath, head):
        return
    change = recorded_change(checkout.repo, beneath, beneath.root)
    there = versions_in(checkout.repo, found, change)
    if any(there[path] == before for path, (before, _) in change.items()):
        name = beneath.root.id
        message = (
            f"Nothing was changed. {family.root.id} builds on {name}, so that comes first: "
            f"`rolemux apply {name}`."
        )
        raise RoleMuxError("WRONG_PHASE", message)


def _drafts_in(checkout: Workspace, family: Family, found: str, head: str) -> Change:
    """The files of the checkout that hold the task's own work from earlier, each with what it started as."""
    repo = checkout.repo
    made = list(recorded_change(repo, family, family.root).items())
    old = read_local(repo, family.root.id).line
    if old and is_readable(repo, old):
        for commit in history(repo, old):
            if commit.author in ("implementer", "generator"):
                starts = versions_in(repo, old.start, commit.change)
                made += [(path, (starts[path], after)) for path, after in afters(commit.change).items()]
    paths = {path for path, _ in made}
    on_disk, committed = versions_in(repo, found, paths), versions_in(repo, head, paths)
    drafts: dict[str, tuple[Entry | None, Entry | None]] = {}
    for path, sides in made:
        if on_disk[path] == sides[1] != committed[path]:
            drafts.setdefault(path, sides)
    return drafts


def move_into_worktree(workspace: Workspace, family: Family) -> tuple[str, list[Advisory]]:
    """Gives a family a line of its own, and returns its base. The worktree is built when it is needed."""
    repo, root = workspace.repo, family.root
    commit = began_on(workspace, family)
    require_commit(workspace, root.id, commit)
    line = worktree_line(workspace, root, root.id, commit)
    if root.is_review:
        line = replace(line, worktree=replace(line.worktree, prepared=False))
        before = edit_tree(repo, line.start, befores(recorded_change(repo, family, root)))
        line = replace(for_review(repo, line, commit), start=before, first=before)
    line, merged = with_recorded_change(repo, line, family)
    if merged.conflicts:
        message = (
            f"The change of {root.id} does not apply to {commit[:12]} in {listed(merged.conflicts, 50)}, so "
            "no worktree was made. Switch to a commit that has what it builds on, then apply again."
        )
        raise RoleMuxError("CONFLICT", message, result=Paths(list(merged.conflicts)))
    advisories = remove_worktree(workspace, root.id)
    _replace_line(workspace, family, line)
    return commit, advisories


def _replace_line(workspace: Workspace, family: Family, line: Line) -> None:
    save_line(workspace.repo, family.root.id, line, None)
    for task in family.members:
        forget_writer(workspace, task.id)


def edits_in_the_way(name: str, paths: list[str]) -> RoleMuxError:
    message = (
        f"Applying {name} would overwrite your own edits, so nothing was changed: {listed(paths, 50)}. "
        "Commit or stash them, then apply again."
    )
    return RoleMuxError("LOCAL_EDITS", message, result=Paths(paths))


def _conflict_with_head(checkout: Workspace, root: Task, paths: list[str]) -> RoleMuxError:
    way_on = f"Run `rolemux rebase {root.id}` to have the implementer mend that, then apply again."
    if checkout.is_elsewhere(root):
        way_on = "Switch to the commit that it began on, then apply again."
    message = (
        f"The change of {root.id} conflicts with HEAD, so no file changed: {listed(paths, 50)}. {way_on}"
    )
    return RoleMuxError("CONFLICT", message, result=Paths(paths))
