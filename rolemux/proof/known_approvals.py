"""The approvals that a clone knows of."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

from rolemux.gitstore.commits import Commit
from rolemux.gitstore.notes import note_reader, read_notes
from rolemux.proof.matching import Source, source_of
from rolemux.proof.proofs import approval_record
from rolemux.proof.signatures import Signatures
from rolemux.tasks.approval import Approval, approvals_in, approved_task, path_in
from rolemux.tasks.family import Family
from rolemux.tasks.task import Task
from rolemux.workspace.workspace import Workspace


class KnownApprovals:
    """Every note, signature and completed task. All count, since a rebase leaves a note on the old commit."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self.signatures = Signatures(workspace.repo)
        self._note_on = note_reader(workspace.repo)
        self._of_task: dict[str, Source] = {}

    def noted_on(self, commit: Commit) -> list[Approval]:
        return approvals_in(self._note_on(commit.id))

    def sources(self, commit: Commit) -> list[Source]:
        """Where to look for the approvals of `commit`, the cheapest first."""
        return [source_of(self.noted_on(commit)), self.signatures.approvals, self._in_notes, self._in_tasks]

    def _in_notes(self, key: str) -> Sequence[Approval]:
        return self._all_notes(key)

    @cached_property
    def _all_notes(self) -> Source:
        approvals = []
        for lines in read_notes(self._workspace.repo).values():
            approvals += approvals_in(lines)
        return source_of(approvals)

    @cached_property
    def _completed(self) -> dict[str, list[tuple[Family, Task]]]:
        """The completed tasks by each path that they change, and all of them under the empty path."""
        found = defaultdict(list)
        for family in self._workspace.families(unreadable=[]):
            if task := approved_task(family):
                for path in ("", *task.work.changed_files):
                    found[path].append((family, task))
        return found

    def _in_tasks(self, key: str) -> Sequence[Approval]:
        found: list[Approval] = []
        for family, task in self._completed.get(path_in(key), ()):
            if task.id not in self._of_task:
                self._of_task[task.id] = source_of([approval_record(self._workspace, family, task)])
            found += self._of_task[task.id](key)
        return sorted(found, key=Approval.decided_at)
