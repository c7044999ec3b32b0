"""The mirror: takes the person's edits and moves of HEAD into a task's line, and shows them its change."""

import os
from collections.abc import Container

from msgspec.structs import replace

from rolemux.gitstore.changes import afters, diff
from rolemux.gitstore.checkout import check_out
from rolemux.gitstore.committing import operation_under_way
from rolemux.gitstore.lines import unresolved
from rolemux.gitstore.local_record import Mirror
from rolemux.gitstore.merging import merge
from rolemux.gitstore.revisions import are_own_commits
from rolemux.gitstore.snapshots import Found, Status, hashed_files, oversized, read_status, snapshot
from rolemux.gitstore.trees import TreeReader, Versions, edit_tree, tree_of, versions_in
from rolemux.tasks import limits
from rolemux.tasks.approval import approved_task
from rolemux.tasks.scope import Scope
from rolemux.tree.head_moves import start_after_move
from rolemux.tree.line import persons_losses, shares_of_others
from rolemux.tree.open_line import OpenLine
from rolemux.tree.other_tasks import are_commits_of_tasks, work_of_other_tasks
from rolemux.tree.set_aside import SetAside
from rolemux.tree.untracked_secrets import secrets_among
from rolemux.tree.withheld import withheld

# They decide what git stores of the scope, so an edit of one counts wherever it is.
_GITS_RULES = (".gitignore", ".gitattributes")


class CheckoutSide(OpenLine):
    """The line, as it meets the person's checkout. For a `--worktree` task, it takes and writes nothing."""

    def take_checkout(self, *, during_a_step: bool, resolve: bool = False) -> None:
        """Merges a move of HEAD and the person's edits in the scope into the line.

        A conflict leaves the line as it was, unless it is to be resolved: then the files get markers.
        """
        mirror = self.line.mirror
        if mirror is None or operation_under_way(self.checkout.repo):
            return
        status = self.checkout_status = read_status(self.repo, self.checkout.repo.root)
        has_moved = status.head != self.line.base
        if has_moved and self._busy.entries:
            return  # The files would move under a unit that is at work.
        files = edit_tree(self.repo, mirror.files, self._take_out_unstaged(mirror.staged, status))
        mirror = replace(mirror, files=files, staged=self._staged_secrets(self.checkout.repo.root, status))
        self.line = replace(self.line, mirror=mirror)
        found = self._read_checkout(mirror, status, during_a_step)
        before = self.line
        conflicts = self._follow_head(found) if has_moved else {}
        conflicts |= self._take_edits(found)
        self.note_mirror(branch=status.branch)
        if conflicts and not resolve:
            self.line, self.conflicts = before, sorted(conflicts)
            self.set_aside = SetAside()
        elif conflicts:
            # A file that the task has deleted gets no markers, so the person's version comes back whole.
            tasks_side = versions_in(self.repo, self.tip, conflicts)
            deleted = [path for path in conflicts if tasks_side[path] is None]
            self.commit(edit_tree(self.repo, self.tip, versions_in(self.repo, found.tree, deleted)), "person")
            self.line = replace(self.line, conflicts=self.line.conflicts | conflicts)
        self.note_mirror(conflicts=tuple(self.conflicts))

    def _read_checkout(self, mirror: Mirror, status: Status, during_a_step: bool) -> Found:
        repo, scope = self.repo, self.scope
        left_out = self._left_out(mirror, status, during_a_step)
        self.note_mirror(left_out=tuple(sorted(left_out)))
        moved = diff(repo, tree_of(repo, self.line.base), tree_of(repo, status.head))
        takes_all = not during_a_step and self._takes_edits_outside_the_scope()

        def is_skipped(path: str) -> bool:
            if path in left_out or self._busy.covers(path):
                return True
            return not (
                takes_all or scope.covers(path) or path in moved or os.path.basename(path) in _GITS_RULES
            )

        root = self.checkout.repo.root
        found = snapshot(repo, root, status, mirror.files, start=self.line.start, skip=is_skipped)
        self._note_too_large(found, root)
        return self._without_other_tasks(mirror, found, moved)

    def _without_other_tasks(self, mirror: Mirror, found: Found, moved: Container[str]) -> Found:
        """The checkout, less what other tasks have since written to files that this one leaves alone."""
        if self.family.root.is_review or not any(each.work.baseline_fixed for each in self.family.members):
            return found
        repo, arrived = self.repo, afters(diff(self.repo, mirror.files, found.tree))
        own = diff(repo, self.line.start, self.tip) if arrived else {}
        files = {path: entry for path, entry in arrived.items() if path not in own and path not in moved}
        if not files:
            return found
        theirs = work_of_other_tasks(repo, self.owner, replace(self.line, base=found.status.head), files)
        return found._replace(tree=edit_tree(repo, found.tree, versions_in(repo, mirror.files, theirs)))

    def _takes_edits_outside_the_scope(self) -> bool:
        """Only until the work begins, and when the person may have mended why a check or the set-up failed.

        At any other time, what they break beside the task must not fail its checks.
        """
        if not any(each.work.baseline_fixed for each in self.family.members):
            return True
        return self.line.worktree.stage == "stale" or not all(run.passed for run in self.task.checks.runs)

    def _left_out(self, mirror: Mirror, status: Status, during_a_step: bool) -> set[str]:
        """The person's new files that stay out of the change, until they add them to git."""
        reader, tip = TreeReader(self.repo), self.tip
        head = tree_of(self.repo, status.head)
        # One that is not there now stays out too, since it may come back from a stash.
        left_out = set(mirror.left_out)
        if during_a_step:
            untracked = set(filter(self.scope.covers, status.untracked))
            left_out.update(untracked - self._only_moved(mirror, status, untracked - left_out))
        added = {*status.staged, *status.edited} - status.untracked
        for path in list(left_out):
            if path in added or any(reader.file(tree, path) for tree in (mirror.files, tip, head)):
                left_out.remove(path)
        # A secret stays out even if a role has written a file of that name, or the two would be merged.
        others = status.untracked - left_out
        new = [path for path in others if not (reader.file(mirror.files, path) or reader.file(head, path))]
        return left_out | secrets_among(self.checkout.repo.root, new)

    def _only_moved(self, mirror: Mirror, status: Status, untracked: set[str]) -> set[str]:
        """Those of `untracked` that are a file of the scope under a new name, and so no new file."""
        repo, root, reader = self.repo, self.checkout.repo.root, TreeReader(self.repo)
        new = {path for path in untracked if not reader.file(mirror.files, path)}
        if not new or len(new) > limits.CHANGED_FILES:
            return set()
        known = {*status.edited, *diff(repo, tree_of(repo, status.head), mirror.files)}
        gone = [path for path in known if self.scope.covers(path) and not os.path.lexists(root / path)]
        versions = set(filter(None, versions_in(repo, mirror.files, gone).values()))
        if not versions:
            return set()
        hashed = hashed_files(repo, root, dict.fromkeys(new.difference(oversized(root, new))))
        return {path for path, entry in hashed.items() if entry in versions}

    def _follow_head(self, found: Found) -> dict[str, int]:
        """Moves the start along with HEAD. A review is of everything since its base, however that came."""
        repo, line = self.repo, self.line
        assert line.mirror
        self.line = replace(line, base=found.status.head)
        if self.family.root.is_review:
            return {}
        is_own = found.status.branch == line.mirror.branch and are_own_commits(self.checkout.repo, line.base)
        # Once it is approved, a change takes in no more of the person's commits.
        takes_commits = is_own and not approved_task(self.family)
        if takes_commits and not self.family.root.follows:
            takes_commits = not are_commits_of_tasks(repo, line.base, found.status.head)
        staying = self.scope if takes_commits else Scope(())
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
        # Where the move has deleted a file, all its old lines join the change, and no role has chosen that.
        starts = versions_in(repo, start, merged.conflicts)
        revived = versions_in(repo, merged.tree, [path for path, entry in starts.items() if entry is None])
        self.commit(edit_tree(repo, merged.tree, versions_in(repo, start, revived | settled)), "git")
        own = {path: entry for path, entry in settled.items() if persons.get(path) == "all"}
        self.commit(edit_tree(repo, self.tip, own), "person")
        self.commit(edit_tree(repo, self.tip, revived | settled), "unknown")
        # An edit on top of the new HEAD has yet to be taken in, even if the file is in conflict already.
        edited = [path for path in on_disk if path not in settled and on_disk[path] != committed[path]]
        # The move's edit of a renamed file follows it in the line, and has yet to do so on the disk.
        renamed = [path for path in diff(repo, line.mirror.files, mirrored.tree) if path not in self._moved]
        shown = versions_in(repo, line.mirror.files, renamed) | on_disk | versions_in(repo, start, edited)
        self.note_mirror(files=edit_tree(repo, mirrored.tree, shown))
        return {path: count for path, count in merged.conflicts.items() if path not in settled}

    def _take_edits(self, found: Found) -> dict[str, int]:
        repo = self.repo
        assert self.line.mirror
        last = self.line.mirror.files
        self.set_aside = self._find_set_aside(last, found.tree, found.status.head)
        moved_away = self.set_aside.kept.intersection([*self._moved, *self.line.mirror.moved_away])
        self.note_mirror(moved_away=tuple(sorted(moved_away)))
        files = edit_tree(repo, found.tree, versions_in(repo, last, self.set_aside.kept))
        self.edit_starts(self.set_aside.earlier_edits)
        # These are no draft of the change, so they are not recorded as the person's.
        self.commit(edit_tree(repo, self.tip, self.set_aside.earlier_edits), "git")
        last = edit_tree(repo, last, self.set_aside.earlier_edits)
        merged = self.merge_work(last, files, self.tip)
        # What a role wrote outside the scope is no part of the change, so there the person's version stands.
        outside = [path for path in merged.conflicts if not self.scope.covers(path)]
        self.commit(edit_tree(repo, merged.tree, versions_in(repo, files, outside)), "person")
        self.note_mirror(files=files)
        return {path: count for path, count in merged.conflicts.items() if path not in outside}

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
        self.overwritten |= persons_losses(self.repo, self.line, steps)
        self.save_overwritten()
        check_out(self.repo, self.checkout.repo.root, steps)
        self.note_mirror(files=edit_tree(self.repo, mirror.files, wanted))
        if any(os.path.basename(path) == ".gitignore" for path in steps):
            # What is no longer ignored would look like a new file of the person's, and join the change.
            untracked = (
                read_status(self.repo, self.checkout.repo.root).untracked - self.checkout_status.untracked
            )
            self.note_mirror(left_out=tuple(sorted({*mirror.left_out, *untracked} - wanted.keys())))

    def _is_ignored_now(self, path: str) -> bool:
        """Whether the worktree has the file, and git did not see it there. It may also just lag behind."""
        worktree, file = self.line.worktree, self.folder / path
        is_there = bool(worktree.path) and file.is_file() and file.resolve() == file
        return is_there and not (worktree.files and TreeReader(self.repo).file(worktree.files, path))

    def held_back(self, files: Versions) -> set[str]:
        """The files that may not reach the checkout yet: unapproved settings, and conflict markers."""
        if not files:
            return set()
        starts = versions_in(self.repo, self.line.start, files)
        changed = {path: (starts[path], new) for path, new in files.items() if new != starts[path]}
        conflicts = self.line.conflicts | self.task.work.conflicts
        marked = set(unresolved(self.repo, changed, conflicts))
        return marked if approved_task(self.family) else marked | withheld(self.checkout.repo, changed)
