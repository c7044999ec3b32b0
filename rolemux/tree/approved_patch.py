"""The approved patch on another version of its files, and the check that a commit holds nothing else."""

from collections import Counter
from collections.abc import Iterable

from rolemux.gitstore.changes import Change, read_change
from rolemux.gitstore.commits import is_ancestor
from rolemux.gitstore.local_record import read_local
from rolemux.gitstore.notes import read_notes
from rolemux.gitstore.patches import Patched, Versions, patched
from rolemux.gitstore.repository import Repository
from rolemux.gitstore.trees import SUBMODULE, Entry, TreeReader, read_blob
from rolemux.tasks.approval import Approval, approvals_in
from rolemux.tasks.task import Task
from rolemux.tree.stored import Recorded, drafts
from rolemux.workspace.workspace import Workspace

Lines = Counter[bytes]


class ApprovedPatch:
    def __init__(self, workspace: Workspace, task: Task, recorded: Recorded, committed: Versions) -> None:
        """`committed` has the files of the commit that the patch is to go onto."""
        self._repo, self._committed = workspace.repo, committed
        self.change = read_change(workspace.repo, task.work.snapshot)
        self._begun = self._partly_committed(task, recorded)

    def applied(self) -> Patched:
        onto = {
            path: before if path in self._begun else self._committed[path]
            for path, (before, _) in self.change.items()
        }
        return patched(self._repo, self.change, onto, adjoining=True)

    def beyond_approval(self, change: Change) -> list[str]:
        """The files in which `change` adds or removes a line that the approved patch does not."""
        if foreign := [path for path in change if path not in self.change]:
            return foreign
        carried = [path for path in self.change if change.get(path) != self.change[path]]
        # Together, since a file's lines may have moved to its new name.
        made = [change[path] for path in carried if path in change and path not in self._begun]
        approved = [self.change[path] for path in carried if path not in self._begun]
        (added, removed), (may_add, may_remove) = (_net(self._repo, each) for each in (made, approved))
        if added <= may_add and removed <= may_remove:
            return []
        return [path for path in carried if path in change]

    def _partly_committed(self, task: Task, recorded: Recorded) -> set[str]:
        """The files of which a person has committed an earlier state of this very change.

        There the commit holds the rest: approved lines come, and only the change's own earlier lines go.
        """
        repo, reader, local = self._repo, TreeReader(self._repo), read_local(self._repo, task.id)
        begun = set()
        for path, (before, after) in self.change.items():
            now = self._committed[path]
            if now in (before, after) or not local.baseline:
                continue
            first = reader.file(local.baseline[0].state.tree, path)
            reviewed_commit = [reader.file(local.reviewed_head, path)] if local.reviewed_head else []
            if now == first or now not in (*drafts(recorded, path), *reviewed_commit):
                continue
            (added, removed), (may_add, may_remove) = (
                _net(repo, [(now, after)]),
                _net(repo, [(before, after)]),
            )
            came, went = _net(repo, [(first, now)])
            if path in task.work.edited_between_turns:  # Its earlier lines may be the person's.
                came.clear()
            if added <= may_add + (went & _lines(repo, before)) and removed <= may_remove + came:
                begun.add(path)
        return begun


def _net(repo: Repository, versions: Iterable[tuple[Entry | None, Entry | None]]) -> tuple[Lines, Lines]:
    """The lines that come and go. Unlike a diff's, they do not depend on how the two sides are aligned."""
    old, new = Counter[bytes](), Counter[bytes]()
    for before, after in versions:
        old += _lines(repo, before)
        new += _lines(repo, after)
    return new - old, old - new


def _lines(repo: Repository, entry: Entry | None) -> Lines:
    if entry is None:
        return Counter[bytes]()
    return Counter([entry.id.encode()] if entry.mode == SUBMODULE else read_blob(repo, entry.id).splitlines())


def noted_commit(repo: Repository, approval: Approval, head: str | None) -> str | None:
    """The commit of that approval, if `head` has it."""
    for commit_id, lines in read_notes(repo).items():
        gates = [(each.task, each.gate) for each in approvals_in(lines)]
        if (approval.task, approval.gate) in gates and is_ancestor(repo, commit_id, head):
            return commit_id
    return None
