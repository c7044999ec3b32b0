"""The approvals that a clone knows of, and which of them a range has used."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

from rolemux.gitstore.commits import Commit, is_ancestor
from rolemux.gitstore.notes import note_reader, read_notes
from rolemux.gitstore.repository import Repository
from rolemux.proof.matching import Evidence, Source, source_of
from rolemux.proof.proofs import approval_record
from rolemux.proof.signatures import Signatures
from rolemux.tasks.approval import Approval, approvals_in, approved_task, path_in
from rolemux.tasks.family import Family
from rolemux.tasks.task import Task
from rolemux.workspace.workspace import Workspace


class KnownApprovals:
    """A rebase leaves a note behind on the old commit, so any note, signature or completed task counts."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self.signatures = Signatures(workspace.repo)
        self._note_on = note_reader(workspace.repo)
        self._of_task: dict[str, Approval] = {}
        self._of_path: dict[str, Source] = {}

    def noted_on(self, commit: Commit) -> list[Approval]:
        return approvals_in(self._note_on(commit.id))

    def sources(self, commit: Commit) -> list[Source]:
        """The cheapest first."""
        return [source_of(self.noted_on(commit)), self.signatures.approvals, self._in_notes, self._in_tasks]

    def _in_notes(self, key: str) -> Sequence[Approval]:
        return self._all_notes(key)

    @cached_property
    def _all_notes(self) -> Source:
        notes = read_notes(self._workspace.repo).values()
        return source_of(approval for lines in notes for approval in approvals_in(lines))

    @cached_property
    def _completed(self) -> dict[str, list[tuple[Family, Task]]]:
        """By each path that they change."""
        found = defaultdict(list)
        for family in self._workspace.families(unreadable=[]):
            if task := approved_task(family):
                for path in task.work.changed_files:
                    found[path].append((family, task))
        return found

    def _in_tasks(self, key: str) -> Sequence[Approval]:
        path = path_in(key)
        if path not in self._of_path:
            self._of_path[path] = source_of(self._record(*each) for each in self._completed.get(path, ()))
        return self._of_path[path](key)

    def _record(self, family: Family, task: Task) -> Approval:
        if task.id not in self._of_task:
            self._of_task[task.id] = approval_record(self._workspace, family, task)
        return self._of_task[task.id]


class Uses:
    """Which commit of the range each approved file's change has passed in."""

    def __init__(self, repo: Repository) -> None:
        self._repo = repo
        self._commits: dict[tuple[tuple[str, str], str], str] = {}

    def is_free(self, commit: Commit, approval: Approval, path: str) -> bool:
        earlier = self._commits.get((approval.key, path))
        if earlier is None:
            return True
        # A merge shows once more the change that it brings in.
        return len(commit.parents) > 1 and not is_ancestor(self._repo, earlier, commit.parents[0])

    def has(self, approval: Approval, path: str) -> bool:
        return (approval.key, path) in self._commits

    def add(self, commit: Commit, found: Evidence) -> None:
        for path, cover in found.covers.items():
            self._commits |= {(approval.key, path): commit.id for approval in cover.approvals}
