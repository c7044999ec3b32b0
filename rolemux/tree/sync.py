"""Keeps a task's line in step with its worktree and, for a mirrored task, with the person's checkout.

Each folder remembers the tree that it last held. What differs from that is merged into the line, and the
line's tip is then written back where the folder still holds what was read.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from rolemux.gitstore.changes import diff
from rolemux.gitstore.checkout import InTheWay
from rolemux.gitstore.merging import carry
from rolemux.gitstore.trees import Versions, edit_tree, tree_of, versions_in
from rolemux.outcome import Paths
from rolemux.process.locks import FileLock
from rolemux.tasks.family import tree_owner
from rolemux.tasks.task import Task
from rolemux.text import listed
from rolemux.tree.checkout_side import CheckoutSide
from rolemux.tree.line import persons_losses
from rolemux.tree.worktree_side import WorktreeSide
from rolemux.workspace.workspace import Workspace


@contextmanager
def syncing(workspace: Workspace, task: Task, *, alone: bool = False) -> Iterator["Sync"]:
    """Locks the task's line, which a plan's units share, and saves it afterwards unless there is an error."""
    with FileLock(workspace.repo.local_dir / "locks" / f"{tree_owner(task)}.line"):
        sync = Sync(workspace, workspace.family(task.id).with_member(task), task, alone=alone)
        yield sync
        sync.save()


class Sync(WorktreeSide, CheckoutSide):
    """One pass over a task's folders. Only `save` and the `write_` methods change anything."""

    def take_both(self, *, resolve: bool = False) -> None:
        """Takes in both folders, for a command that runs between steps."""
        self.take_worktree()
        self.take_checkout(during_a_step=False, resolve=resolve)

    def bring_back(self, paths: Iterable[str]) -> list[str]:
        """Has the next write restore work that was set aside.

        Returns the files in which the person's earlier edits come back too, since the work builds on them.
        """
        repo, found = self.repo, {path: self.set_aside.found[path] for path in paths}
        start = self.line.start
        tip = edit_tree(repo, self.tip, {path: self.set_aside.work[path] for path in found})
        starts = [versions_in(repo, each, found) for each in (start, self.start)]
        lost = {path: entry for path, entry in found.items() if all(entry != each[path] for each in starts)}
        # git brings back a renamed file's old name. The earlier edits are still there, under the new one.
        committed = versions_in(repo, tree_of(repo, self.line.base), lost)
        moved = {
            path: new for path, new in lost.items() if self.set_aside.work[path] or new != committed[path]
        }
        edits = {path: (committed[path], moved[path]) for path in moved if not self.set_aside.work[path]}
        edited = carry(repo, edits, start, adjoining=True)
        moved |= versions_in(repo, edited.tree, edits.keys() - edited.conflicts.keys())
        merged = self.merge_work(start, edit_tree(repo, start, moved), tip)
        if merged.conflicts:
            moved = {path: entry for path, entry in moved.items() if path not in merged.conflicts}
            merged = self.merge_work(start, edit_tree(repo, start, moved), tip)
        self._require_no_new_edits({path: found[path] for path in lost if path not in moved})
        # What the person has written in a worktree has no other home, so it joins the change.
        typed = [] if self.line.mirror else [path for path in moved if moved[path] != committed[path]]
        self.edit_starts({path: entry for path, entry in moved.items() if path not in typed})
        self.commit(tip, "implementer")
        self.commit(edit_tree(repo, tip, versions_in(repo, merged.tree, typed)), "person")
        self.commit(merged.tree, "git")
        if self.line.mirror is None:  # The checkout's side saves what it overwrites.
            steps = diff(repo, edit_tree(repo, self.tip, found), self.tip)
            self.overwritten |= persons_losses(repo, self.line, steps)
        self._accept(found)
        return [path for path in lost if path not in moved]

    def _require_no_new_edits(self, in_conflict: Versions) -> None:
        committed = versions_in(self.repo, tree_of(self.repo, self.line.base), in_conflict)
        paths = [path for path, entry in in_conflict.items() if entry not in (None, committed[path])]
        if paths:
            way_on = f"Commit or stash them, then run `rolemux apply {self.owner}`"
            if self.line.mirror is None:  # There a commit is an edit too.
                way_on = f"Move your versions out of {self.folder}, then run the command again"
            message = (
                f"You have edited {listed(paths, 50)} since the task's work was put away, and the two do not "
                f"merge, so nothing was changed. {way_on}."
            )
            raise InTheWay("LOCAL_EDITS", message, result=Paths(paths))

    def let_go(self) -> None:
        """Takes work that was set aside out of the change, so that the implementer starts again."""
        found = dict(self.set_aside.found)
        self.commit(edit_tree(self.repo, self.tip, found), "person")
        self._accept(found)

    def _accept(self, found: Versions) -> None:
        """Notes that the person's folder holds these versions."""
        if self.line.mirror:
            moved_away = tuple(path for path in self.line.mirror.moved_away if path not in found)
            self.note_mirror(files=edit_tree(self.repo, self.line.mirror.files, found), moved_away=moved_away)
        else:
            self.note_worktree(files=edit_tree(self.repo, self.line.worktree.files, found))
        self.set_aside = self.set_aside.without(found)
