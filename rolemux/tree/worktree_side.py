"""Takes what has changed in a task's worktree into its line, and writes the line back there."""

import os
from collections.abc import Callable
from pathlib import PurePosixPath

from rolemux.gitstore import task_worktrees
from rolemux.gitstore.changes import afters, diff
from rolemux.gitstore.checkout import check_out, is_submodule
from rolemux.gitstore.committing import staged
from rolemux.gitstore.merging import merge
from rolemux.gitstore.snapshots import Found, read_status, snapshot
from rolemux.gitstore.trees import TreeReader, Versions, edit_tree, versions_in
from rolemux.process.worktree_mark import borrowed, is_linked
from rolemux.tasks.scope import Scope
from rolemux.tree.line import Author, persons_losses
from rolemux.tree.open_line import OpenLine
from rolemux.tree.untracked_secrets import secrets_among


class WorktreeSide(OpenLine):
    """The line, as it meets the folder in which roles and commands work."""

    @property
    def has_folder(self) -> bool:
        worktree = self.line.worktree
        if worktree.stage == "absent":
            return False
        task_worktrees.repair(self.checkout.repo, self.folder, self.owner)
        return is_linked(self.repo.common_dir, worktree.path)

    def read_worktree(
        self, skip: Callable[[str], bool] = lambda path: False, *, is_persons: bool = False
    ) -> Found:
        """A snapshot of the worktree, without what was borrowed or what another unit is working on."""
        last, reader = self.line.worktree.files, TreeReader(self.repo)
        lent = Scope(tuple(borrowed(self.folder)))
        status = self.worktree_status = read_status(self.repo, self.folder)
        if is_persons:
            last = edit_tree(self.repo, last, self._take_out_unstaged(self.line.worktree.staged, status))
            self.note_worktree(files=last, staged=self._staged_secrets(self.folder, status))
            new = [path for path in status.untracked if not (reader.file(last, path) or lent.covers(path))]
            self.note_worktree(left_out=tuple(sorted(secrets_among(self.folder, new))))

        def is_skipped(path: str) -> bool:
            if skip(path) or self._busy.covers(path):
                return True
            if self.line.mirror and is_submodule(reader.file(last, path)):
                return True
            if path not in status.untracked or reader.file(last, path):
                return False
            if path in self.line.worktree.left_out:
                return True
            if self.line.mirror and (self.folder / path / ".git").exists():
                return True  # Its commit is nowhere else, so the checkout could not show it.
            # The checkout may have a repository of its own there, of which the worktree has no files.
            folders = (reader.file(last, str(folder)) for folder in PurePosixPath(path).parents)
            return lent.covers(path) or is_submodule(*folders)

        found = snapshot(self.repo, self.folder, status, last, start=self.line.start, skip=is_skipped)
        if tracked := self._ignored_but_tracked(last, found.tree):
            start = edit_tree(self.repo, self.line.start, tracked)
            found = snapshot(self.repo, self.folder, status, last, start=start, skip=is_skipped)
        return found

    def _ignored_but_tracked(self, last: str, now: str) -> Versions:
        """The files that git ignores here, and not in the checkout, since the person has added them there."""
        gone = [path for path, (_, new) in diff(self.repo, last, now).items() if new is None]
        ignored = [path for path in gone if os.path.lexists(self.folder / path)]
        if not (ignored and self.line.mirror):
            return {}
        return {path: entry for path, entry in staged(self.checkout.repo, ignored).items() if entry}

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
        found = self.read_worktree(
            lambda path: scope_only and not self.scope.covers(path), is_persons=author == "person"
        )
        self._note_too_large(found, self.folder)
        files = found.tree
        last = self._without_set_up(self.line.worktree.files)
        if author == "person":
            # What the person commits in the worktree is their edit, so its HEAD is not the measure.
            self.set_aside = self._find_set_aside(last, self._without_set_up(files), self.line.base)
            files = edit_tree(self.repo, files, versions_in(self.repo, last, self.set_aside.kept))
        elif self.line.mirror is None:
            self.overwritten |= persons_losses(self.repo, self.line, diff(self.repo, last, files))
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
        wanted = self._writable(wanted, is_visible=self.line.mirror is None)
        if wanted or worktree.head != self.line.base:
            self.save()  # Or after a kill, what is written here would pass for a role's work.
        old = versions_in(self.repo, worktree.files, wanted)
        check_out(self.repo, self.folder, {path: (old[path], new) for path, new in wanted.items()})
        if self.line.base and worktree.head != self.line.base:
            task_worktrees.move_head(self.folder, self.line.base)
            self.note_worktree(staged=())  # That unstages them, which the person did not ask for.
        self.note_worktree(files=edit_tree(self.repo, worktree.files, wanted), head=self.line.base)
