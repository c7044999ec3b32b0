"""Lands an approved change: merges it onto a commit, and commits that in the person's checkout."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import NamedTuple

from rolemux.errors import RoleMuxError
from rolemux.gitstore.changes import Change, afters, befores, diff, read_change
from rolemux.gitstore.checkout import InTheWay, check_out, is_submodule, require_no_large_file
from rolemux.gitstore.commits import is_ancestor
from rolemux.gitstore.committing import stage, staged
from rolemux.gitstore.diffs import renames
from rolemux.gitstore.keeping import save_files
from rolemux.gitstore.lines import Lines, added_and_removed, lines_of
from rolemux.gitstore.local_record import read_local
from rolemux.gitstore.merging import carry
from rolemux.gitstore.repository import Repository
from rolemux.gitstore.snapshots import hashed_files, read_status
from rolemux.gitstore.trees import EMPTY_TREE, Entry, TreeReader, Versions, edit_tree, tree_of, versions_in
from rolemux.outcome import Paths
from rolemux.tasks.family import tree_owner
from rolemux.tasks.task import Task
from rolemux.text import listed
from rolemux.tree.line import TASKS_OWN, Commit, committed_paths, drafts_of, history, is_readable, is_telling
from rolemux.tree.place import is_mirrored
from rolemux.tree.sync import syncing
from rolemux.workspace.workspace import Workspace


class Landing(NamedTuple):
    """An approved change as it would be on top of one commit."""

    parent: str | None
    tree: str
    change: Change
    conflicts: list[str]


class ApprovedChange:
    """A task's approved change, with what this clone knows of its earlier drafts."""

    def __init__(self, workspace: Workspace, task: Task) -> None:
        self._repo, self._task, self._name = workspace.repo, task, tree_owner(task)
        self.change = read_change(self._repo, task.work.snapshot)
        self._line = read_local(self._repo, self._name).line
        self._tasks, self._scope = workspace.tasks, workspace.scope(task)
        self._began_on = (
            self._repo.commit_id(self._line.began_on) if self._line and self._line.began_on else None
        )
        self._is_mirrored = is_mirrored(workspace, task)
        self._drafts: dict[str, list[Entry | None]] = {}
        if self._line and is_readable(self._repo, self._line):
            self._drafts = drafts_of(self._repo, self._line)

    def onto(self, commit: str | None, *, adjoining: bool) -> Landing:
        repo, tree = self._repo, tree_of(self._repo, commit)
        there = versions_in(repo, tree, self.change)
        begun = [path for path in self.change if self._is_partly_committed(path, there[path])]
        # A review takes in whatever HEAD brings, so an older branch's file would pass for a draft.
        if begun and self._task.is_review and commit and self._has_left_its_base(commit):
            begun = []
        rest = {path: sides for path, sides in self.change.items() if path not in begun}
        merged = carry(repo, rest, tree, history=commit, adjoining=adjoining)
        landed = edit_tree(repo, merged.tree, {path: self.change[path][1] for path in begun})
        conflicts = merged.conflicts or beyond_review(repo, diff(repo, tree, merged.tree), rest)
        return Landing(commit, landed, diff(repo, tree, landed), sorted(conflicts))

    def _has_left_its_base(self, commit: str | None) -> bool:
        return self._began_on is not None and not is_ancestor(self._repo, self._began_on, commit)

    def drafts_left_in(self, landing: Landing) -> list[str]:
        """The files in which `landing` keeps an edit that the person committed, and the change has dropped.

        The change is measured from before such a draft, so no patch shows that the edit is still there.
        """
        repo, line = self._repo, self._line
        if not (line and line.mirror and line.base != self._began_on and is_readable(repo, line)):
            return []
        if self._has_left_its_base(line.base):
            return []
        head = tree_of(repo, line.base)
        since = diff(repo, tree_of(repo, self._began_on), head, self._scope)
        differing = diff(repo, repo.tree_id(line.tip), landing.tree)
        if since.keys().isdisjoint(differing):
            return []
        # The start has what a pull brought, and the person's earlier edits. It lacks only drafts.
        merged = carry(repo, since, line.start, adjoining=True)
        drafts = {*merged.conflicts, *diff(repo, line.start, merged.tree)}
        drafted, undone = added_and_removed(repo, diff(repo, line.start, head).values())
        left = []
        for path in sorted(drafts.intersection(since, differing)):
            came, went = added_and_removed(repo, [since[path]])
            extra, lacking = added_and_removed(repo, [differing[path]])
            if any(map(is_telling, (came & drafted & extra) + (went & undone & lacking))):
                left.append(path)
        return left

    def _is_a_draft(self, path: str, committed: Entry | None) -> bool:
        """Whether the person has committed the file as it was at some earlier point of the task."""
        if committed in self.change[path] or committed not in self._drafts.get(path, ()):
            return False
        return committed != self._as_at_first(path)

    def _as_at_first(self, path: str) -> Entry | None:
        """The file in the commit that the task began on."""
        return versions_in(self._repo, tree_of(self._repo, self._began_on), [path])[path]

    def _is_partly_committed(self, path: str, committed: Entry | None) -> bool:
        """Whether the person has committed an earlier draft of the file, so that the commit holds the rest.

        Then only approved lines may come, and only the change's own earlier lines may go.
        """
        if not self._is_a_draft(path, committed):
            return False
        repo, (before, after), first = self._repo, self.change[path], self._as_at_first(path)
        added, removed = added_and_removed(repo, [(committed, after)])
        may_add, may_remove = added_and_removed(repo, [(before, after)])
        came, went = added_and_removed(repo, [(first, committed)])
        if self._task.is_review:
            came &= self._lines_in_review(path)
        elif path in self._task.work.edited_between_turns:  # Its earlier lines may be the person's.
            came.clear()
        # Lines that came with a rename are the project's, and go only if the approved change removes them.
        _, moved = added_and_removed(repo, ((self._as_at_first(each), None) for each in self.change))
        came = (came - moved) + (came & added_and_removed(repo, self.change.values())[1])
        return added <= may_add + (went & lines_of(repo, before)) and removed <= may_remove + came

    def _lines_in_review(self, path: str) -> Lines:
        """The file's lines that a review was started on, that its fixes wrote, or that a round has shown.

        Any other came with a later commit, and nobody would see it go.
        """
        lines = Lines()
        for commit in self._history:
            if path in commit.change and (commit.author in TASKS_OWN or commit is self._history[-1]):
                lines |= added_and_removed(self._repo, [commit.change[path]])[0]
        for tree in self._reviewed_trees:
            lines |= lines_of(self._repo, TreeReader(self._repo).file(tree, path))
        return lines

    @cached_property
    def _history(self) -> list[Commit]:
        assert self._line
        return list(history(self._repo, self._line))

    @cached_property
    def _reviewed_trees(self) -> set[str]:
        """The changed files as each round saw them."""
        snapshots = {state.review.snapshot for state in self._tasks.states(self._task.id)}
        return {each.after for each in snapshots if each and each.after in self._repo.lib}

    def is_partly_in(self, commit: str | None) -> bool:
        """Whether the person has committed some of a mirrored task's work by hand."""
        there = versions_in(self._repo, tree_of(self._repo, commit), self.change)
        has_a_draft = any(self._is_a_draft(path, entry) for path, entry in there.items())
        with_work = committed_paths(self._repo, self.change, commit)
        has_work = any(there[path] != self._as_at_first(path) for path in with_work)
        return self._is_mirrored and (has_a_draft or has_work)

    def builds_on_uncommitted_edits(self, paths: list[str]) -> bool:
        """Whether the change found any of these files otherwise than the commit that it now stands on."""
        if not (self._line and self._is_mirrored):
            return False
        first = versions_in(self._repo, tree_of(self._repo, self._line.base), paths)
        now = versions_in(self._repo, tree_of(self._repo, self._repo.commit_id("HEAD")), paths)
        return any(first[path] == now[path] != self.change[path][0] for path in paths if path in self.change)

    def checked_but_lacking(self, landing: Landing) -> list[str]:
        """The files with uncommitted edits beside which the checks last passed, and which `landing` lacks."""
        checked = self._task.checks.runs[-1].tree if self._task.checks.runs else None
        if not (checked and checked in self._repo.lib and self._line):
            return []
        uncommitted = diff(self._repo, tree_of(self._repo, self._line.base), checked)
        return [
            path
            for path in diff(self._repo, landing.tree, checked)
            if path in uncommitted and (path not in self.change or self.builds_on_uncommitted_edits([path]))
        ]

    def steps_in_checkout(self, change: Change) -> Change:
        """What to write so that the checkout has `change`, with the person's uncommitted edits on top."""
        repo = self._repo
        require_no_large_file(repo, repo.root, change)
        on_disk = hashed_files(repo, repo.root, befores(change))
        lacking = {path: sides for path, sides in change.items() if not self._is_shown(path, on_disk[path])}
        if to_delete := [path for path, (_, new) in lacking.items() if on_disk[path] and not new]:
            for path, entry in staged(repo, to_delete).items():
                if entry is None:  # After `git rm --cached`, the file is the person's to keep.
                    del lacking[path]
        merged, conflicts = _carry_to_files(repo, lacking, on_disk)
        if conflicts:
            message = (
                f"Nothing was committed. Your uncommitted edits overlap the change in "
                f"{listed(conflicts, 50)}. Commit them or move them away first, or run "
                f"`rolemux commit {self._name} --branch NAME`."
            )
            raise RoleMuxError("LOCAL_EDITS", message, result=Paths(conflicts))
        return {path: (on_disk[path], new) for path, new in merged.items() if on_disk[path] != new}

    def _is_shown(self, path: str, on_disk: Entry | None) -> bool:
        """Whether the mirror has put the change into this file already.

        A new file may also hold edits that followed a rename, and two new files do not merge.
        """
        if path not in self.change or not self._is_mirrored:
            return False
        before, after = self.change[path]
        if before is None and on_disk and self._line and is_readable(self._repo, self._line):
            return on_disk in (after, TreeReader(self._repo).file(self._line.tip, path))
        return on_disk == after

    def index_after(self, change: Change) -> tuple[Versions, list[str]]:
        """The entries that keep what the person has staged on top of the new commit, and any conflicts."""
        index, files = staged(self._repo, change), {}
        moved_away = {old for old, new in change.values() if new is None}
        for path, (old, new) in change.items():
            if index[path] in (old, new):
                files[path] = new
            elif path in self.change and index[path] in (*self.change[path], *self._drafts.get(path, ())):
                files[path] = self.change[path][1]
            elif old is None and index[path] in moved_away:  # `git mv` stages the old content.
                files[path] = new
        rest = {path: sides for path, sides in change.items() if path not in files}
        merged, unclear = _carry_to_files(self._repo, rest, index, adjoining=False)
        # Only the approved change knows the order of its lines and of staged ones right beside them.
        beside = {path: self.change.get(path, change[path]) for path in unclear}
        again, conflicts = _carry_to_files(self._repo, beside, index)
        files = merged | again | files
        return {
            path: new for path, new in files.items() if new != index[path] and path not in conflicts
        }, conflicts

    def update_index(self, change: Change) -> None:
        stage(self._repo, self.index_after(change)[0])


def _carry_to_files(
    repo: Repository, change: Change, files: Versions, *, adjoining: bool = True
) -> tuple[dict[str, Entry | None], list[str]]:
    onto = edit_tree(repo, EMPTY_TREE, {path: files[path] for path in change})
    merged = carry(repo, change, onto, adjoining=adjoining)
    return versions_in(repo, merged.tree, change), [path for path in merged.conflicts if path in change]


def beyond_review(repo: Repository, made: Change, approved: Change) -> set[str]:
    """The files in which a merge has added or removed a line that `approved` did not show."""
    unseen = set()
    # A reviewer sees no line of a file that only moved, so the other side must have had it.
    for new, old in renames(repo, approved).items():
        if old not in made and new in made and made[new][0] is None:
            unseen.update([old, new])
    carried = [path for path in made if made[path] != approved.get(path)]
    if not carried:
        return unseen
    # Together, since a file's lines may have moved to its new name.
    added, removed = added_and_removed(repo, (made[path] for path in carried))
    may_add, may_remove = added_and_removed(
        repo, (sides for path, sides in approved.items() if made.get(path) != sides)
    )
    return unseen if added <= may_add and removed <= may_remove else unseen.union(carried)


@contextmanager
def files_updated(repo: Repository, task_id: str, change: Change, steps: Change) -> Iterator[Change]:
    """Writes `steps` before the commit of `change`, so that its hooks see the files.

    Without a commit, the checkout is put back as it was. What a hook made of the files is then saved, and is
    in the dictionary that this yields.
    """
    head, found = repo.commit_id("HEAD"), hashed_files(repo, repo.root, befores(change))
    rewritten: dict[str, tuple[Entry | None, Entry | None]] = {}
    check_out(repo, repo.root, steps)
    try:
        yield rewritten
    except BaseException:
        if repo.commit_id("HEAD") == head:
            written = found | afters(steps)
            rewritten.update(rewritten_files(repo, written))
            if versions := {path: new for path, new in afters(rewritten).items() if new}:
                save_files(repo, task_id, versions, "As a refused commit left them", repo.root)
            left = written | afters(rewritten)
            with suppress(InTheWay):
                check_out(repo, repo.root, {path: (left[path], found[path]) for path in found})
        raise


def edits_beside(repo: Repository, change: Change) -> set[str]:
    """The files of the checkout that hold uncommitted edits other than `change`, which it has already."""
    status = read_status(repo, repo.root)
    others = {*status.staged, *status.edited}.difference(change)
    return others.union(rewritten_files(repo, afters(change)))


def rewritten_files(repo: Repository, written: Versions) -> Change:
    """What has become of files since they were written."""
    on_disk = hashed_files(repo, repo.root, written)
    return {
        path: (entry, on_disk[path])
        for path, entry in written.items()
        if on_disk[path] != entry and not is_submodule(entry)
    }


def add_for_review(workspace: Workspace, task: Task, rewritten: Change) -> bool:
    """Adds a hook's edits to the task's files, where `retry` finds them. False if they do not apply there."""
    if not rewritten or workspace.is_elsewhere(task):
        return False
    with syncing(workspace, task, alone=True) as sync:
        sync.take_both()
        merged = carry(sync.repo, rewritten, sync.tip, adjoining=True)
        if merged.conflicts or not all(map(sync.scope.covers, rewritten)):
            return False
        sync.commit(merged.tree, "generator")
        if sync.has_folder:
            sync.write_worktree()
    return True
