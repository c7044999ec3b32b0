"""Moves a task's work: into the checkout, into a worktree, out of sight, or onto another commit."""

from collections.abc import Collection
from contextlib import suppress
from typing import NamedTuple

from msgspec.structs import replace

from rolemux.errors import RoleMuxError
from rolemux.gitstore.changes import Change, afters, befores, diff, read_change, reverse, write_snapshot
from rolemux.gitstore.checkout import InTheWay, check_out
from rolemux.gitstore.committing import require_git_at_rest
from rolemux.gitstore.keeping import save_files
from rolemux.gitstore.local_record import Line, Worktree, read_local
from rolemux.gitstore.merging import carry
from rolemux.gitstore.trees import Entry, edit_tree, tree_of, versions_in
from rolemux.outcome import Advisory, Paths
from rolemux.tasks.approval import approved_task
from rolemux.tasks.family import Family
from rolemux.tasks.task import Task
from rolemux.text import listed
from rolemux.tree.line import authors_of, committed_paths, history, is_readable, save_line, shares_of_others
from rolemux.tree.neighbours import forget_writer
from rolemux.tree.place import is_mirrored, require_commit
from rolemux.tree.recorded import began_on, recorded_change
from rolemux.tree.restoring import for_review, ground_of, mirrored_line, with_recorded_change, worktree_line
from rolemux.tree.sync import Sync, syncing
from rolemux.tree.withheld import withheld
from rolemux.tree.worktree import remove_worktree
from rolemux.workspace.workspace import Workspace


class Written(NamedTuple):
    paths: list[str]
    advisories: list[Advisory]


def bring_back(workspace: Workspace, task: Task, *, everything: bool) -> Written:
    """Restores the work that a stash, a reset or a switch has taken away.

    With `everything`, also what `undo` took out, and single files that the person has put back by hand.
    """
    with syncing(workspace, task, alone=everything) as sync:
        if sync.line.undone and not everything:
            return Written([], [])
        before = sync.line
        sync.take_both()
        if sync.conflicts and everything:
            sync.save()
            raise _conflict_with_the_checkout(sync.owner, sync.conflicts)
        paths = sorted(sync.set_aside.found if everything else sync.set_aside.kept)
        if not paths and not everything:
            sync.line = before  # The step that follows takes the edits in, and says what has become of them.
            return Written([], [])
        with_edits = sync.bring_back(paths)
        if sync.line.undone and not sync.change:
            paths += _make_again(sync, read_change(sync.repo, sync.line.undone))
        sync.line = replace(sync.line, undone=None)
        _write_visible(sync)
    message = (
        f"The change builds on uncommitted edits of yours, which came back with it: {listed(with_edits)}"
    )
    return Written(paths, [Advisory("ALREADY_MODIFIED", message)] if with_edits else [])


def apply_dropped_unit(workspace: Workspace, unit: Task) -> Written:
    """Makes the change of a unit that a revised plan has dropped, which is no part of the plan's own."""
    with syncing(workspace, unit, alone=True) as sync:
        sync.take_both()
        sync.bring_back(sync.set_aside.found)
        paths = _make_again(sync, read_change(sync.repo, unit.work.snapshot))
        _write_visible(sync)
    return Written(paths, [])


def _make_again(sync: Sync, change: Change) -> list[str]:
    merged = carry(sync.repo, change, sync.tip, history=sync.line.base, adjoining=True)
    if merged.conflicts:
        raise _edits_in_the_way(sync.owner, list(merged.conflicts))
    sync.commit(merged.tree, "implementer")
    return list(change)


def _write_visible(sync: Sync) -> None:
    """A mirrored task's own worktree catches up at its next step."""
    if sync.line.mirror:
        sync.write_checkout()
    elif sync.has_folder:
        sync.write_worktree()


def finish_mirror(workspace: Workspace, task: Task) -> list[Advisory]:
    """After an approval, writes the files that were held back, and removes a mirrored task's worktree."""
    if not is_mirrored(workspace, task):
        return []
    with syncing(workspace, task, alone=True) as sync:
        assert sync.line.mirror
        if diff(sync.repo, sync.line.mirror.files, sync.tip, sync.scope):
            sync.take_both()
            with suppress(InTheWay):  # `commit` says what is in the way.
                sync.write_checkout()
        owner = sync.owner
    return remove_worktree(workspace, owner)


def move_into_checkout(checkout: Workspace, family: Family) -> Written:
    """Gives a family from elsewhere, or from a worktree, a line that is mirrored here.

    The files come first, so that a repeat finishes a move that was cut short.
    """
    repo, root = checkout.repo, family.root
    require_git_at_rest(repo)
    change = recorded_change(repo, family, root)
    line = mirrored_line(checkout, root.id)
    assert line.mirror
    found, head = line.mirror.files, tree_of(repo, line.base)
    start = edit_tree(repo, found, befores(_drafts_in(checkout, family, found, head)))
    line, merged = with_recorded_change(repo, replace(line, start=start, first=start), family)
    if paths := list(merged.conflicts):
        if versions_in(repo, start, paths) != versions_in(repo, head, paths):
            raise _edits_in_the_way(root.id, paths)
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


def _edits_in_the_way(name: str, paths: list[str]) -> RoleMuxError:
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


def _conflict_with_the_checkout(name: str, paths: list[str]) -> RoleMuxError:
    message = (
        f"The change of {name} conflicts with your checkout, so no file changed: {listed(paths, 50)}. Take "
        f"your side back and apply again, or have the implementer merge the two: `rolemux rebase {name}`."
    )
    return RoleMuxError("CONFLICT", message, result=Paths(paths))


class Undoing(NamedTuple):
    steps: Change
    mixed: list[str]
    """Those of the steps that also take out somebody else's lines."""
    spared: list[str]
    """Changed files that only the person has written."""


def plan_undo(sync: Sync) -> Undoing:
    """What `undo` would write. Refuses if the files were edited or committed since they were recorded."""
    repo, task = sync.repo, sync.task
    sync.take_both()
    recorded = sync.change if sync.was_cut_short else recorded_change(repo, sync.family, task)
    if sync.line.mirror and (paths := committed_paths(repo, recorded, sync.line.base)):
        message = (
            f"Some of the work of {task.id} has been committed, so nothing was changed: {listed(paths)}. "
            "To take a commit back, use `git revert`."
        )
        raise RoleMuxError("HEAD_MOVED", message)
    change = diff(
        repo, sync.start, carry(repo, recorded, sync.start, history=sync.line.base, adjoining=True).tree
    )
    if task.unit:  # A later unit may have built on it.
        change = recorded
    shares = shares_of_others(repo, sync.line, change)
    earlier = {path for each in sync.family.members for path in each.work.already_modified}
    spared = [path for path in change if shares.get(path) == "all" or path in earlier]
    work = {path: sides for path, sides in change.items() if path not in {*spared, *sync.set_aside.found}}
    visible = sync.line.mirror.files if sync.line.mirror else sync.tip
    found = versions_in(repo, visible, work)
    edited = [path for path, sides in work.items() if found[path] not in sides or path in sync.conflicts]
    if edited:
        message = (
            f"Edited since the last snapshot of {task.id}, so nothing was changed: {listed(edited, 50)}. "
            "Take those edits back, or have the task record them with its next step, then undo again."
        )
        raise RoleMuxError("LOCAL_EDITS", message, result=Paths(edited))
    steps = {path: sides for path, sides in reverse(work).items() if found[path] == sides[0]}
    return Undoing(steps, [path for path in steps if path in shares], spared)


def take_out(sync: Sync, steps: Change) -> str | None:
    """Takes the work out of the person's sight, as a stash would. Returns the ref that saves the files."""
    repo = sync.repo
    lost = {path: entry for path, entry in befores(steps).items() if entry}
    saved_as = save_files(repo, sync.task.id, lost, "The files before undo") if lost else None
    if steps:
        sync.line = replace(sync.line, undone=write_snapshot(repo, reverse(steps)))
        sync.save()
    check_out(repo, sync.checkout.repo.root if sync.line.mirror else sync.folder, steps)
    return saved_as


def move_onto(sync: Sync, commit: str) -> None:
    """Moves the line onto `commit`, with markers where it conflicts. A mirrored one follows the checkout."""
    if sync.line.mirror:
        require_git_at_rest(sync.checkout.repo)
        sync.take_both(resolve=True)
        sync.bring_back(sync.set_aside.kept)
        sync.write_checkout()
        return
    repo, line = sync.repo, sync.line
    ground = ground_of(sync.checkout, sync.family.root, commit)
    if (commit, ground) == (line.base, line.start):
        return
    sync.take_worktree()
    sync.bring_back(sync.set_aside.kept)
    # Edits from before the implementer began are no part of the change, but move with the rest.
    old_ground = sync.line.first
    early = diff(repo, old_ground, sync.line.start)
    start = carry(repo, early, ground, history=commit)
    own = diff(repo, old_ground, sync.tip)
    merged = sync.move_start(start.tree, adjoining=False)
    outside = [path for path in {*merged.conflicts, *start.conflicts} if not sync.scope.covers(path)]
    below = [path for path in own if any(path.startswith(f"{name}/") for name in merged.displaced)]
    in_the_way = [path for path in (*outside, *below) if not sync.scope.covers(path)]
    _require_none_of_the_persons(sync, own, [*in_the_way, *start.conflicts])
    if paths := merged.displaced:
        message = (
            f"Of {sync.owner} and {commit[:12]}, one has a file and the other a folder at "
            f"{listed(paths, 50)}, so nothing was changed. Rename one of the two, and rebase again."
        )
        raise RoleMuxError("CONFLICT", message, result=Paths(paths))
    sync.commit(edit_tree(repo, merged.tree, versions_in(repo, start.tree, outside)), "git")
    conflicts = {path: count for path, count in merged.conflicts.items() if path not in outside}
    sync.line = replace(
        sync.line, base=commit, began_on=commit, first=ground, conflicts=line.conflicts | conflicts
    )
    if sync.line.worktree.stage == "ready":
        sync.note_worktree(stage="stale")


def _require_none_of_the_persons(sync: Sync, own: Change, paths: Collection[str]) -> None:
    authors = authors_of(sync.repo, sync.line, {path: own[path] for path in paths if path in own})
    if edited := sorted(path for path in authors if not authors[path].isdisjoint(["person", "unknown"])):
        message = (
            f"Your edits in {sync.folder} are no part of the change, and conflict with the new base, so "
            f"nothing was changed: {listed(edited, 50)}. Copy them elsewhere, restore those files there, and "
            "rebase again."
        )
        raise RoleMuxError("LOCAL_EDITS", message, result=Paths(edited))


def take_back(workspace: Workspace, task: Task, paths: list[str]) -> None:
    """Restores files that a role wrote in a mirrored task's worktree, where the person cannot."""
    with syncing(workspace, task) as sync:
        if sync.line.mirror:
            theirs = versions_in(sync.repo, sync.line.mirror.files, paths)
            sync.commit(edit_tree(sync.repo, sync.tip, theirs), "git")


def allow_a_large_copy(workspace: Workspace, task: Task) -> None:
    with syncing(workspace, task) as sync:
        sync.note_worktree(may_be_large=True)


def note_unit_start(workspace: Workspace, plan: Task, unit_id: str) -> None:
    """Measures a new unit from the files as they are, so that work finished by hand can be adopted."""
    with syncing(workspace, plan) as sync:
        sync.line = replace(sync.line, unit_starts={unit_id: sync.tip, **sync.line.unit_starts})


def line_for_a_follow_up(workspace: Workspace, last: Task, name: str) -> Line:
    """A copy of the line of a task whose change is not committed, for the task `name` that takes it over."""
    with syncing(workspace, last, alone=True) as sync:
        sync.take_worktree()
        worktree = Worktree(sync.line.worktree.name if sync.line.mirror else name)
        worktree = replace(worktree, may_be_large=sync.line.worktree.may_be_large)
        return replace(sync.line, worktree=worktree, unit_starts={}, undone=None)
