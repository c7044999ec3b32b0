"""Keeps a task's line in step with its worktree and, for a mirrored task, with the person's checkout.

Each folder remembers the tree that it last held. What differs from that is merged into the line, and the
line's tip is then written back where the folder still holds what was read.
"""

import os
from collections.abc import Callable, Container, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

from msgspec.structs import replace

from rolemux.gitstore import task_worktrees
from rolemux.gitstore.changes import Change, afters, diff
from rolemux.gitstore.checkout import check_out, is_submodule
from rolemux.gitstore.committing import operation_under_way
from rolemux.gitstore.keeping import save_files
from rolemux.gitstore.lines import unresolved
from rolemux.gitstore.local_record import Line, Mirror, read_local
from rolemux.gitstore.merging import Merged, merge
from rolemux.gitstore.revisions import are_own_commits
from rolemux.gitstore.snapshots import Found, Status, read_status, snapshot
from rolemux.gitstore.trees import Entry, TreeReader, Versions, edit_tree, tree_of, versions_in
from rolemux.process.locks import FileLock
from rolemux.process.worktree_mark import borrowed, is_linked
from rolemux.tasks.approval import approved_task
from rolemux.tasks.family import Family, tree_owner
from rolemux.tasks.scope import Scope
from rolemux.tasks.task import Task
from rolemux.tree.head_moves import start_after_move
from rolemux.tree.line import Author, add_commit, is_readable, save_line, shares_of_others
from rolemux.tree.neighbours import cut_short_author, scope_of_busy_units
from rolemux.tree.place import checkout_of, require_commit
from rolemux.tree.restoring import restore_line
from rolemux.tree.set_aside import SetAside, find_set_aside
from rolemux.tree.withheld import withheld
from rolemux.workspace.workspace import Workspace


@contextmanager
def syncing(workspace: Workspace, task: Task, *, alone: bool = False) -> Iterator["Sync"]:
    """Locks the task's line, which a plan's units share, and saves it afterwards unless there is an error."""
    with FileLock(workspace.repo.local_dir / "locks" / f"{tree_owner(task)}.line"):
        sync = Sync(workspace, workspace.family(task.id).with_member(task), task, alone=alone)
        yield sync
        sync.save()


class Sync:
    """One pass over a task's folders. Only `save` and the `write_` methods change anything."""

    def __init__(self, workspace: Workspace, family: Family, task: Task, *, alone: bool = False) -> None:
        """`alone` is for a caller that has claimed the whole family, so that no unit can be at work."""
        self.family, self.task, self.owner = family, task, tree_owner(task)
        self._stored = read_local(workspace.repo, self.owner).line
        assert self._stored
        self.checkout = checkout_of(workspace, self._stored)
        self.repo = workspace.repo
        self.line = self._stored
        if not is_readable(self.repo, self.line):
            self.line = self._restored(workspace, self.line)
        self._entries = tuple(dict.fromkeys(entry for each in family.members for entry in each.scope))
        self._ignores_case = self.repo.ignores_case
        self._busy = Scope(()) if alone else scope_of_busy_units(workspace, family, task)
        self._cut_short = cut_short_author(workspace, family.members if alone else [task])
        self._moved: Container[str] = ()
        self.set_aside = SetAside()
        self.conflicts: list[str] = []
        """Paths in which the checkout conflicts with the task's work, so that nothing was taken in."""
        self.too_large: dict[str, Path] = {}
        """Files of the scope that were not read, each with the folder that holds it."""
        self.brought_in: list[str] = []
        """The scoped files that a switch, a merge, a pull or a reset has changed."""
        self.worktree_status: Status | None = None
        self.checkout_status: Status | None = None

    def _restored(self, workspace: Workspace, stub: Line) -> Line:
        if stub.base and not stub.mirror:
            require_commit(self.checkout, self.owner, stub.base)
        units = [read_local(self.repo, unit.id).line for unit in self.family.started_units]
        return restore_line(workspace, self.family, stub, [each for each in units if each])

    @property
    def tip(self) -> str:
        """The tree of the line's last commit."""
        return self.repo.tree_id(self.line.tip)

    @property
    def start(self) -> str:
        """The tree that this task's change is measured from."""
        return self.line.unit_starts.get(self.task.id, self.line.start)

    @property
    def scope(self) -> Scope:
        """All that any member of the family may change."""
        return Scope((*self._entries, *self.line.renamed), self._ignores_case)

    @property
    def change(self) -> Change:
        entries = self._entries if self.task.is_plan else self.task.scope
        scope = Scope((*entries, *self.line.renamed, *self.line.conflicts), self._ignores_case)
        return diff(self.repo, self.start, self.tip, scope)

    @property
    def folder(self) -> Path:
        return Path(self.line.worktree.path)

    @property
    def has_folder(self) -> bool:
        worktree = self.line.worktree
        if worktree.stage == "absent":
            return False
        task_worktrees.repair(self.checkout.repo, self.folder, self.owner)
        return is_linked(self.repo.common_dir, worktree.path)

    def save(self) -> None:
        save_line(self.repo, self.owner, self.line, self._stored)
        self._stored = self.line

    def commit(self, tree: str, author: Author) -> None:
        self.line = add_commit(self.repo, self.line, tree, author)

    def note_worktree(self, **changes: object) -> None:
        self.line = replace(self.line, worktree=replace(self.line.worktree, **changes))

    def note_mirror(self, **changes: object) -> None:
        assert self.line.mirror
        self.line = replace(self.line, mirror=replace(self.line.mirror, **changes))

    def edit_starts(self, files: Versions) -> None:
        """Makes these versions part of what every change is measured from."""
        starts = {name: edit_tree(self.repo, tree, files) for name, tree in self.line.unit_starts.items()}
        self.line = replace(self.line, start=edit_tree(self.repo, self.line.start, files), unit_starts=starts)

    def move_start(self, new: str, *, adjoining: bool) -> Merged:
        """Moves every start onto the tree `new`, and returns the tip as it would be there."""
        repo, old = self.repo, self.line.start
        starts = {}
        for name, tree in self.line.unit_starts.items():
            moved = merge(repo, old, new, tree, adjoining=adjoining)
            starts[name] = edit_tree(repo, moved.tree, versions_in(repo, new, moved.conflicts))
        merged = merge(repo, old, new, self.tip, adjoining=adjoining)
        work = diff(repo, old, self.tip)
        moved_work = diff(repo, new, merged.tree)
        renamed = self.line.renamed
        if any(
            self.scope.covers(path) for path in work if path not in moved_work or path in merged.conflicts
        ):
            renamed += tuple(sorted({*moved_work, *merged.conflicts} - {*work, *merged.displaced}))
        self.line = replace(self.line, start=new, unit_starts=starts, renamed=renamed)
        return merged

    def read_worktree(self, skip: Callable[[str], bool] = lambda path: False) -> Found:
        """A snapshot of the worktree, without what was borrowed or what another unit is working on."""
        last, reader = self.line.worktree.files, TreeReader(self.repo)
        lent = Scope(tuple(borrowed(self.folder)))
        status = self.worktree_status = read_status(self.repo, self.folder)

        def is_skipped(path: str) -> bool:
            if skip(path) or self._busy.covers(path):
                return True
            if self.line.mirror and is_submodule(reader.file(last, path)):
                return True
            if path not in status.untracked or reader.file(last, path):
                return False
            # The checkout may have a repository of its own there, of which the worktree has no files.
            folders = (reader.file(last, str(folder)) for folder in PurePosixPath(path).parents)
            return lent.covers(path) or is_submodule(*folders)

        return snapshot(self.repo, self.folder, status, last, start=self.line.start, skip=is_skipped)

    def take_both(self, *, resolve: bool = False) -> None:
        """Takes in both folders, for a command that runs between steps."""
        self.take_worktree()
        self.take_checkout(during_a_step=False, resolve=resolve)

    @property
    def was_cut_short(self) -> bool:
        return self._cut_short is not None

    def _usual_author(self) -> Author:
        """Who has written in the worktree if no role was expected to. Nobody enters a mirrored task's."""
        if self.line.mirror:
            return "check" if self._cut_short in (None, "person") else self._cut_short
        return "person" if self._cut_short in (None, "person") else "unknown"

    def take_worktree(self, author: Author | None = None, *, scope_only: bool = False) -> None:
        """Commits what has changed in the worktree."""
        author = author or self._usual_author()
        if self.line.worktree.stage not in ("ready", "stale") or not self.has_folder:
            return
        found = self.read_worktree(lambda path: scope_only and not self.scope.covers(path))
        self._note_too_large(found, self.folder)
        files = found.tree
        last = self._without_set_up(self.line.worktree.files)
        if author == "person":
            self.set_aside = self._find_set_aside(last, self._without_set_up(files), found.status.head)
            files = edit_tree(self.repo, files, versions_in(self.repo, last, self.set_aside.kept))
        self.commit(merge(self.repo, last, self.tip, self._without_set_up(files)).tree, author)
        self.note_worktree(files=files)

    def _without_set_up(self, tree: str) -> str:
        set_up = self.line.worktree.set_up
        found = versions_in(self.repo, tree, set_up)
        untouched = {path: before for path, (before, after) in set_up.items() if found[path] == after}
        return edit_tree(self.repo, tree, untouched)

    def write_worktree(self, tree: str | None = None) -> None:
        """Brings the worktree to the line's tip, or to `tree`."""
        worktree = self.line.worktree
        wanted = afters(diff(self.repo, self._without_set_up(worktree.files), tree or self.tip))
        wanted = self._writable(wanted)
        if wanted or worktree.head != self.line.base:
            self.save()  # Or after a kill, what is written here would pass for a role's work.
        old = versions_in(self.repo, worktree.files, wanted)
        check_out(self.repo, self.folder, {path: (old[path], new) for path, new in wanted.items()})
        if self.line.base and worktree.head != self.line.base:
            task_worktrees.move_head(self.folder, self.line.base)
        self.note_worktree(files=edit_tree(self.repo, worktree.files, wanted), head=self.line.base)

    def _writable(self, files: Versions) -> dict[str, Entry | None]:
        held = self.set_aside.kept
        return {path: new for path, new in files.items() if path not in held and not self._busy.covers(path)}

    def take_checkout(self, *, during_a_step: bool, resolve: bool = False, scope_only: bool = False) -> None:
        """Merges a move of HEAD and the person's edits into the line.

        A conflict leaves the line as it was, unless it is to be resolved: then the files get markers.
        """
        mirror = self.line.mirror
        if mirror is None or operation_under_way(self.checkout.repo):
            return
        status = self.checkout_status = read_status(self.repo, self.checkout.repo.root)
        has_moved = status.head != self.line.base
        if has_moved and self._busy.entries:
            return  # The files would move under a unit that is at work.
        found = self._read_checkout(mirror, status, during_a_step, scope_only and not has_moved)
        before = self.line
        conflicts = self._follow_head(found) if has_moved else {}
        conflicts |= self._take_edits(found)
        self.note_mirror(branch=status.branch)
        if conflicts and not resolve:
            self.line, self.conflicts = before, sorted(conflicts)
            self.set_aside = SetAside()
        elif conflicts:
            theirs = {
                path: entry for path, entry in versions_in(self.repo, found.tree, conflicts).items() if entry
            }
            save_files(self.repo, self.owner, theirs, "The checkout's side of a conflict")
            self.line = replace(self.line, conflicts=self.line.conflicts | conflicts)
        self.note_mirror(conflicts=tuple(self.conflicts))

    def _read_checkout(self, mirror: Mirror, status: Status, during_a_step: bool, scope_only: bool) -> Found:
        reader, tip = TreeReader(self.repo), self.tip
        left_out = set()
        for path in status.untracked:
            is_new = not reader.file(mirror.files, path) and not reader.file(tip, path)
            if is_new and (path in mirror.left_out or (during_a_step and self.scope.covers(path))):
                left_out.add(path)
        self.note_mirror(left_out=tuple(sorted(left_out)))

        def is_skipped(path: str) -> bool:
            return path in left_out or self._busy.covers(path) or (scope_only and not self.scope.covers(path))

        found = snapshot(
            self.repo, self.checkout.repo.root, status, mirror.files, start=self.line.start, skip=is_skipped
        )
        self._note_too_large(found, self.checkout.repo.root)
        return found

    def _follow_head(self, found: Found) -> dict[str, int]:
        """Moves the start along with HEAD. A review is of everything since its base, however that came."""
        repo, line = self.repo, self.line
        assert line.mirror
        self.line = replace(line, base=found.status.head)
        if self.family.root.is_review:
            return {}
        is_own = found.status.branch == line.mirror.branch and are_own_commits(self.checkout.repo, line.base)
        # Once it is approved, a change takes in no more of the person's commits.
        staying = self.scope if is_own and not approved_task(self.family) else Scope(())
        start = start_after_move(repo, line, found, staying)
        self._moved = diff(repo, tree_of(repo, line.base), tree_of(repo, found.status.head))
        self.brought_in = [] if is_own else list(diff(repo, line.start, start, self.scope))
        work = diff(repo, line.start, self.tip)
        persons = shares_of_others(repo, line, work)
        unmirrored = diff(repo, line.mirror.files, self.tip)
        merged = self.move_start(start, adjoining=True)
        mirrored = merge(repo, line.start, start, line.mirror.files, adjoining=True)
        on_disk = versions_in(repo, found.tree, {*merged.conflicts, *mirrored.conflicts})
        committed = versions_in(repo, tree_of(repo, found.status.head), on_disk)
        settled = {}
        for path in merged.conflicts:
            is_resolved_by_hand = on_disk[path] != committed[path] and path not in unmirrored
            if is_resolved_by_hand or not self.scope.covers(path) or persons.get(path) == "all":
                settled[path] = on_disk[path]
        self.commit(edit_tree(repo, merged.tree, versions_in(repo, start, settled)), "git")
        self.commit(edit_tree(repo, self.tip, settled), "unknown")
        self.note_mirror(files=edit_tree(repo, mirrored.tree, on_disk))
        return {path: count for path, count in merged.conflicts.items() if path not in settled}

    def _take_edits(self, found: Found) -> dict[str, int]:
        repo = self.repo
        assert self.line.mirror
        last = self.line.mirror.files
        self.set_aside = self._find_set_aside(last, found.tree, found.status.head)
        files = edit_tree(repo, found.tree, versions_in(repo, last, self.set_aside.kept))
        self.edit_starts(self.set_aside.earlier_edits)
        merged = merge(repo, last, files, self.tip, adjoining=True)
        # What a role wrote outside the scope is no part of the change, so there the person's version stands.
        outside = [path for path in merged.conflicts if not self.scope.covers(path)]
        self.commit(edit_tree(repo, merged.tree, versions_in(repo, files, outside)), "person")
        self.note_mirror(files=files)
        return {path: count for path, count in merged.conflicts.items() if path not in outside}

    def _find_set_aside(self, last: str, found: str, head: str | None) -> SetAside:
        if self.family.root.is_review:
            return SetAside()
        return find_set_aside(
            self.repo, self.family, self.task, self.line, self.scope, last, found, head, self._moved
        )

    def _note_too_large(self, found: Found, folder: Path) -> None:
        self.too_large.update((path, folder) for path in found.too_large if self.scope.covers(path))

    def write_checkout(self) -> None:
        """Mirrors the change: all of it, or nothing if the checkout has something in the way."""
        mirror = self.line.mirror
        if mirror is None or self.conflicts or self.checkout_status is None:
            return
        if self.checkout_status.head != self.line.base:
            return
        change = diff(self.repo, mirror.files, self.tip, self.scope)
        wanted = self._writable(afters(change))
        for path in self.held_back(wanted):
            del wanted[path]
        # A file that the task has only had git ignore is still there, and may be the person's.
        steps = {path: change[path] for path, new in wanted.items() if new or not self._is_ignored_now(path)}
        check_out(self.repo, self.checkout.repo.root, steps)
        self.note_mirror(files=edit_tree(self.repo, mirror.files, wanted))
        if any(os.path.basename(path) == ".gitignore" for path in steps):
            # What is no longer ignored would look like a new file of the person's, and join the change.
            untracked = (
                read_status(self.repo, self.checkout.repo.root).untracked - self.checkout_status.untracked
            )
            self.note_mirror(left_out=tuple(sorted({*mirror.left_out, *untracked} - wanted.keys())))

    def _is_ignored_now(self, path: str) -> bool:
        file = self.folder / path
        return bool(self.line.worktree.path) and file.is_file() and file.resolve() == file

    def held_back(self, files: Versions) -> set[str]:
        """The files that may not reach the checkout yet: unapproved settings, and conflict markers."""
        if not files or approved_task(self.family):
            return set()
        starts = versions_in(self.repo, self.line.start, files)
        changed = {path: (starts[path], new) for path, new in files.items() if new != starts[path]}
        conflicts = self.line.conflicts | self.task.work.conflicts
        return withheld(self.checkout.repo, changed) | set(unresolved(self.repo, changed, conflicts))

    def bring_back(self, paths: Iterable[str]) -> list[str]:
        """Has the next write restore work that was set aside.

        Returns the files in which the person's earlier edits come back too, since the work builds on them.
        """
        repo, found = self.repo, {path: self.set_aside.found[path] for path in paths}
        start = self.line.start
        tip = edit_tree(repo, self.tip, {path: self.set_aside.work[path] for path in found})
        merged = merge(repo, start, edit_tree(repo, start, found), tip, adjoining=True)
        starts = [versions_in(repo, each, found) for each in (start, self.start)]
        lost = [path for path in found if all(found[path] != each[path] for each in starts)]
        moved = {path: found[path] for path in lost if path not in merged.conflicts}
        self.edit_starts(moved)
        self.commit(tip, "implementer")
        self.commit(edit_tree(repo, tip, versions_in(repo, merged.tree, moved)), "git")
        self._accept(found)
        return [path for path in lost if path not in moved]

    def let_go(self) -> None:
        """Takes work that was set aside out of the change, so that the implementer starts again."""
        found = dict(self.set_aside.found)
        self.commit(edit_tree(self.repo, self.tip, found), "person")
        self._accept(found)

    def _accept(self, found: Versions) -> None:
        """Notes that the person's folder holds these versions."""
        if self.line.mirror:
            self.note_mirror(files=edit_tree(self.repo, self.line.mirror.files, found))
        else:
            self.note_worktree(files=edit_tree(self.repo, self.line.worktree.files, found))
        self.set_aside = self.set_aside.without(found)
