"""Takes in and mirrors a task's files around everything that one of its steps runs."""

import os
from pathlib import Path

from msgspec.structs import replace

from rolemux.errors import RoleMuxError
from rolemux.gitstore.changes import afters, befores, diff, reverse, write_snapshot
from rolemux.gitstore.checkout import InTheWay
from rolemux.gitstore.snapshots import edited_submodules, invisible
from rolemux.gitstore.trees import TreeReader, edit_tree
from rolemux.outcome import Advisory
from rolemux.tasks import seen_files
from rolemux.tasks.family import tree_owner
from rolemux.tasks.scope import Scope
from rolemux.tasks.seen_files import SeenFiles
from rolemux.tasks.task import Halt, Task
from rolemux.text import listed
from rolemux.tree.line import Author, persons_losses, shares_of_others
from rolemux.tree.neighbours import forget_writer, note_writer
from rolemux.tree.open_line import saved_advisories
from rolemux.tree.oversize import too_large_halt, within_limits
from rolemux.tree.recorded import recorded_change
from rolemux.tree.sync import Sync, syncing
from rolemux.workspace.privacy import portable_message
from rolemux.workspace.workspace import Workspace


class TreeWatch:
    """One step's view of the worktree at `root`. `workspace` is the person's checkout."""

    def __init__(self, workspace: Workspace, task_id: str, root: Path) -> None:
        self._workspace, self._task_id, self._root = workspace, task_id, root
        self._author: Author | None = None
        self._reported: set[str] = set()
        self._has_read = False
        self.tree = ""
        """All that the worktree held when it was last read."""
        self.is_set_aside = False
        self._restored: list[str] = []
        self._saved: set[str] = set()

    def advisories(self, task: Task) -> list[Advisory]:
        """Names the work that this step has brought back, and the person's files that it has saved."""
        advisories = saved_advisories(tree_owner(task), self._saved)
        if self._restored:
            advisories.append(
                Advisory("WORK_RESTORED", f"The task's work is back in {listed(self._restored)}.")
            )
        return advisories

    def report_write(self, path: str) -> str:
        """Notes a provider's write, and returns where it really landed, relative to the root."""
        landed = os.path.relpath(os.path.realpath(self._root / path.replace("\0", "")), self._root)
        self._reported.add(landed)
        return landed

    def expect(self, author: Author) -> None:
        """Says who writes in the worktree until it is next read."""
        self._author = author
        note_writer(self._workspace, self._task_id, author)

    def read_files(self, task: Task) -> SeenFiles:
        """Commits what has changed, mirrors it, and returns the task's change as it now is."""
        author, self._author = self._author, None
        with syncing(self._workspace, task) as sync:
            seen = self._read_files(sync, author)
        self._has_read = True
        self._saved |= sync.saved
        note_writer(self._workspace, task.id, "person")
        return seen

    def _read_files(self, sync: Sync, author: Author | None) -> SeenFiles:
        task, repo, scope = sync.task, sync.repo, self._workspace.scope(sync.task)
        # Between the steps of one command, the person has had no turn of their own.
        is_first = sync.owner not in self._workspace.trees_seen
        self._workspace.trees_seen.add(sync.owner)
        before, head = sync.tip, sync.line.base
        sync.take_worktree(author)
        reported, self._reported = self._reported, set()
        written = {path for path in reported if not path.startswith("../")}
        if self._has_read or sync.was_cut_short:
            written.update(diff(repo, before, sync.tip))
        was_told = bool(sync.line.mirror and sync.line.mirror.conflicts) and not task.is_plan
        sync.take_checkout(during_a_step=not is_first or sync.was_cut_short, resolve=is_first and was_told)
        if not task.is_plan and not task.work.baseline_fixed:
            _begin(sync)
        halt = self._settle_set_aside(sync) if is_first else None
        if sync.conflicts:
            halt = seen_files.conflict(sync.conflicts)
        elif self._has_read and sync.brought_in:
            halt = seen_files.head_moved(head, sync.line.base, sync.brought_in)
        change, over = within_limits(repo, sync.change, recorded_change(repo, sync.family, task))
        too_large = too_large_halt(dict.fromkeys(over, self._root) | sync.too_large)
        sync.write_worktree()
        halt = too_large or self._mirror(sync) or halt
        self.tree, self.is_set_aside = sync.tip, bool(sync.set_aside.kept)
        if halt:
            halt = replace(halt, message=portable_message(self._workspace, halt.message))
        seen = SeenFiles(out_of_scope=tuple(path for path in written if not scope.covers(path)), halt=halt)
        if task.is_plan:
            return replace(seen, halt=None)
        return replace(
            seen,
            snapshot=write_snapshot(repo, change),
            changed_files=tuple(change),
            shares={} if task.is_review else shares_of_others(repo, sync.line, change),
            unseen=self._unseen(sync, scope, reported),
            added_to_scope=tuple(path for path in change if not scope.covers(path)),
            conflicts=sync.line.conflicts,
        )

    def _settle_set_aside(self, sync: Sync) -> Halt | None:
        """Before a command's first step: stops if all the work is gone, and else brings back what is."""
        if not sync.set_aside.is_all or sync.task.is_plan:
            paths = sorted(sync.set_aside.kept)
            try:
                sync.bring_back(paths)
            except InTheWay as obstacle:
                return Halt("failed", obstacle.code, obstacle.message)
            self._restored = paths
            if self._restored:
                sync.line = replace(sync.line, undone=None)
        elif sync.line.undone and sync.task.phase == "implementing":
            sync.let_go()
        else:
            return seen_files.WORK_MISSING
        return None

    def _mirror(self, sync: Sync) -> Halt | None:
        try:
            sync.write_checkout()
        except InTheWay as obstacle:
            return Halt("failed", obstacle.code, f"The change is safe, but not mirrored. {obstacle.message}")
        return None

    def _unseen(self, sync: Sync, scope: Scope, reported: set[str]) -> tuple[str, ...]:
        unseen = set(edited_submodules(self._root))
        if sync.line.mirror:
            unseen.update(edited_submodules(sync.checkout.repo.root))
        if sync.worktree_status:
            if sync.line.mirror:
                new = sync.worktree_status.untracked
                unseen.update(path for path in new if (self._root / path / ".git").exists())
            unseen.update(invisible(self._root, sync.worktree_status, filter(scope.covers, reported)))
        reader = TreeReader(sync.repo)
        for path in reported:
            if (self._root / path).is_file() and not reader.file(sync.line.worktree.files, path):
                unseen.add(path)
        return tuple(filter(scope.covers, unseen - sync.too_large.keys()))

    def forget_conflicts(self, task: Task) -> None:
        """For when the task's record knows of them."""
        with syncing(self._workspace, task) as sync:
            sync.line = replace(sync.line, conflicts={})

    def put(self, task: Task, tree: str) -> None:
        """Replaces the task's change with that of `tree`, as the implementer's work."""
        with syncing(self._workspace, task) as sync:
            repo = sync.repo
            sync.overwritten |= persons_losses(repo, sync.line, reverse(sync.change))
            sync.commit(edit_tree(repo, sync.tip, befores(sync.change)), "git")
            sync.commit(edit_tree(repo, sync.tip, afters(diff(repo, sync.line.start, tree))), "implementer")
            sync.write_worktree()
        self._saved |= sync.saved

    def finish(self) -> None:
        forget_writer(self._workspace, self._task_id)


def _begin(sync: Sync) -> None:
    """Fixes the start of a change, when its implementer first starts.

    Earlier edits in the checkout are the person's own. Those in a worktree can land only with the change.
    """
    repo, task = sync.repo, sync.task
    if task.id != sync.owner:
        sync.line = replace(sync.line, unit_starts={**sync.line.unit_starts, task.id: sync.tip})
    line = sync.line
    if line.mirror is None:
        return
    if task.id == sync.owner:
        sync.line = replace(line, start=sync.tip)
        return
    begun = [each for each in sync.family.members if each.work.baseline_fixed]
    of_others = Scope(tuple(entry for each in begun for entry in each.scope), repo.ignores_case)
    earlier = diff(repo, line.start, sync.tip, Scope(task.scope, repo.ignores_case))
    shares = shares_of_others(repo, line, earlier)
    persons = {path: new for path, new in afters(earlier).items() if shares.get(path) == "all"}
    start = edit_tree(
        repo, line.start, {path: new for path, new in persons.items() if not of_others.covers(path)}
    )
    sync.line = replace(line, start=start)


def adopt_files(workspace: Workspace, task: Task) -> SeenFiles:
    """Takes in files that a person has finished by hand, outside any step."""
    with syncing(workspace, task) as sync:
        sync.take_both()
        change, over = within_limits(sync.repo, sync.change, {})
        halt = too_large_halt(dict.fromkeys(over, sync.folder) | sync.too_large)
        if sync.conflicts:
            halt = seen_files.conflict(sync.conflicts)
        if halt:
            raise RoleMuxError(halt.code, halt.message)
        if not change or sync.set_aside.is_all:
            message = f"Nothing in the scope of {task.id} has changed. Edit the files, then adopt them."
            raise RoleMuxError("WRONG_PHASE", message)
        shares = shares_of_others(sync.repo, sync.line, change)
    forget_writer(workspace, task.id)
    return SeenFiles(snapshot=write_snapshot(sync.repo, change), changed_files=tuple(change), shares=shares)
