"""A task's line while one command works on it, with what that command has found."""

from collections.abc import Collection
from pathlib import Path

from msgspec.structs import replace

from rolemux.gitstore.changes import Change, diff
from rolemux.gitstore.keeping import SAVED, save_files
from rolemux.gitstore.local_record import Line, read_local
from rolemux.gitstore.merging import Merged, merge
from rolemux.gitstore.snapshots import Found, Status
from rolemux.gitstore.trees import Entry, Versions, edit_tree, tree_of, versions_in
from rolemux.outcome import Advisory
from rolemux.tasks.family import Family, tree_owner
from rolemux.tasks.scope import Scope
from rolemux.tasks.task import Task
from rolemux.text import listed
from rolemux.tree.line import Author, add_commit, is_readable, save_line, shares_of_others
from rolemux.tree.neighbours import cut_short_author, scope_of_busy_units
from rolemux.tree.place import checkout_of, require_commit
from rolemux.tree.restoring import restore_line
from rolemux.tree.set_aside import Folder, SetAside, find_set_aside
from rolemux.tree.untracked_secrets import secret_files_among
from rolemux.workspace.workspace import Workspace


def saved_advisories(owner: str, paths: Collection[str]) -> list[Advisory]:
    if not paths:
        return []
    message = (
        f"The task rewrote files that held uncommitted edits of yours: {listed(sorted(paths), 50)}. "
        f"To see them as they were: git log -p {SAVED}{owner}"
    )
    return [Advisory("WORK_SAVED", message)]


class OpenLine:
    """What the worktree's side and the checkout's side share. Only the `save` methods store anything."""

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
        self._moved: Change = {}
        self.is_undoing = False
        """Then work that is missing already stays in the change, and `apply` brings it back with the rest."""
        self.set_aside = SetAside()
        self.conflicts: list[str] = []
        """Paths in which the checkout conflicts with the task's work, so that nothing was taken in."""
        self.too_large: dict[str, Path] = {}
        """Files of the scope that were not read, each with the folder that holds it."""
        self.brought_in: list[str] = []
        """The scoped files that a switch, a merge, a pull or a reset has changed."""
        self.overwritten: dict[str, Entry] = {}
        """Versions of the person's that give way, and that have yet to be saved."""
        self.saved: set[str] = set()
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
    def visible_folder(self) -> Path:
        """Where the person sees the task's files."""
        return self.checkout.repo.root if self.line.mirror else self.folder

    @property
    def advisories(self) -> list[Advisory]:
        return saved_advisories(self.owner, self.saved)

    def save_overwritten(self) -> None:
        if self.overwritten:
            save_files(
                self.repo,
                self.owner,
                self.overwritten,
                "Files before the task rewrote them",
                self.visible_folder,
            )
            self.saved.update(self.overwritten)
            self.overwritten = {}

    def save(self) -> None:
        self.save_overwritten()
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

    def merge_work(self, old: str, new: str, tip: str, *, adjoining: bool = True) -> Merged:
        """Makes the work between `old` and `tip` to the tree `new`.

        For the change, a file that was moved out of the scope is deleted. So an edit of it in `new` is a
        conflict, and does not follow it to where no commit will have it.
        """
        repo, scope = self.repo, self.scope
        outside = {
            path: after
            for path, (before, after) in diff(repo, old, tip).items()
            if before is None and not scope.covers(path)
        }
        if any(before for before, _ in diff(repo, new, edit_tree(repo, new, outside)).values()):
            outside = {}  # One of them is in the way of something there, which the merge has to report.
        merged = merge(repo, old, new, edit_tree(repo, tip, dict.fromkeys(outside)), adjoining=adjoining)
        return merged._replace(tree=edit_tree(repo, merged.tree, outside))

    def move_start(self, new: str, *, adjoining: bool) -> Merged:
        """Moves every start onto the tree `new`, and returns the tip as it would be there."""
        repo, old = self.repo, self.line.start
        starts = {}
        for name, tree in self.line.unit_starts.items():
            moved = merge(repo, old, new, tree, adjoining=adjoining)
            starts[name] = edit_tree(repo, moved.tree, versions_in(repo, new, moved.conflicts))
        merged = self.merge_work(old, new, self.tip, adjoining=adjoining)
        work = diff(repo, old, self.tip)
        moved_work = diff(repo, new, merged.tree)
        renamed = self.line.renamed
        if any(
            self.scope.covers(path) for path in work if path not in moved_work or path in merged.conflicts
        ):
            renamed += tuple(sorted({*moved_work, *merged.conflicts} - {*work, *merged.displaced}))
        self.line = replace(self.line, start=new, unit_starts=starts, renamed=renamed)
        return merged

    @property
    def was_cut_short(self) -> bool:
        return self._cut_short is not None

    def _writable(self, files: Versions, *, is_visible: bool = True) -> dict[str, Entry | None]:
        """Work is set aside only where the person sees it. Roles and checks must have the line's files."""
        held = self.set_aside.kept if is_visible else ()
        return {path: new for path, new in files.items() if path not in held and not self._busy.covers(path)}

    def _find_set_aside(self, last: str, found: str, head: str | None) -> SetAside:
        if self.family.root.is_review:
            return SetAside()
        folder = Folder(last, found, head, self._moved, is_undone=self.is_undoing or bool(self.line.undone))
        return find_set_aside(self.repo, self.family, self.task, self.line, self.scope, folder)

    def _take_out_unstaged(self, staged: Collection[str], status: Status) -> Versions:
        """Takes those of the person's `staged` secrets out of the change that they have since unstaged."""
        repo = self.repo
        if not (untracked := status.untracked.intersection(staged)):
            return {}
        committed = versions_in(repo, tree_of(repo, status.head), untracked)
        change = diff(repo, self.line.start, self.tip)
        new = {path: change[path] for path in untracked & change.keys() if not committed[path]}
        shares = shares_of_others(repo, self.line, new)
        gone = dict.fromkeys(path for path, share in shares.items() if share == "all" and not new[path][0])
        self.commit(edit_tree(repo, self.tip, gone), "person")
        return gone

    def _staged_secrets(self, folder: Path, status: Status) -> tuple[str, ...]:
        indexed = [path for path, entry in (status.staged | status.edited).items() if entry]
        committed = versions_in(self.repo, tree_of(self.repo, status.head), indexed)
        return tuple(sorted(secret_files_among(folder, (path for path in indexed if not committed[path]))))

    def _note_too_large(self, found: Found, folder: Path) -> None:
        self.too_large.update((path, folder) for path in found.too_large if self.scope.covers(path))
