"""`verify`: whether each commit of a range holds only what a person approved."""

from collections.abc import Iterator
from functools import cached_property

from msgspec import Struct

from rolemux.errors import EXIT_FAILED, RoleMuxError
from rolemux.gitstore.changes import Change
from rolemux.gitstore.commits import Commit, commits_in, default_range, own_change
from rolemux.gitstore.notes import add_notes, read_notes
from rolemux.outcome import Advisory, Outcome
from rolemux.tasks.approval import Approval, approvals_in, approved_task
from rolemux.tasks.family import Family
from rolemux.tasks.task import Task
from rolemux.text import counted, listed
from rolemux.workspace.proofs import Evidence, approval_record, evidence
from rolemux.workspace.workspace import Workspace


class CheckedCommit(Struct, frozen=True):
    commit: str
    subject: str
    verified: bool
    match: str | None = None
    tasks: list[str] = []
    unapproved: list[str] = []


class Verified(Struct, frozen=True):
    range: str
    commits: list[CheckedCommit]
    annotated: list[str]


class _Approvals:
    """A rebase leaves a note behind on the old commit, so any note counts, and so does a completed task."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self.notes = {commit: approvals_in(lines) for commit, lines in read_notes(workspace.repo).items()}
        self._of_tasks: dict[str, Approval] = {}

    @cached_property
    def _completed(self) -> list[tuple[Family, Task]]:
        found = self._workspace.families(unreadable=[])
        return [(family, task) for family in found if (task := approved_task(family))]

    def about(self, commit_id: str, change: Change) -> Iterator[Approval]:
        yield from self.notes.get(commit_id, ())
        for approval in (each for note in self.notes.values() for each in note):
            if any(proof.path in change for proof in approval.files):
                yield approval
        for family, task in self._completed:
            if not change.keys().isdisjoint(task.changed_files):
                if task.id not in self._of_tasks:
                    self._of_tasks[task.id] = approval_record(self._workspace, family, task)
                yield self._of_tasks[task.id]


def verify(workspace: Workspace, revisions: str | None, *, annotate: bool = False) -> Outcome[Verified]:
    repo, known = workspace.repo, _Approvals(workspace)
    revisions = default_range(repo) if revisions is None else revisions
    checked: list[tuple[Commit, Evidence]] = []
    for commit in commits_in(repo, revisions):
        change = own_change(repo, commit)
        checked.append((commit, evidence(repo, change, known.about(commit.id, change))))
    notes = {
        commit.id: [each.line() for each in found.approvals if each not in known.notes.get(commit.id, ())]
        for commit, found in checked
        if annotate and not found.unapproved
    }
    if notes := {commit: lines for commit, lines in notes.items() if lines}:
        add_notes(repo, notes)
    rows = [_row(commit, found) for commit, found in checked]
    outcome = Outcome(Verified(revisions, rows, list(notes)))
    if failed := [row.commit[:12] for row in rows if not row.verified]:
        outcome = outcome.failing(_unverified(failed, bool(known.notes)))
    return outcome.advising(*_left_out(checked))


def _row(commit: Commit, found: Evidence) -> CheckedCommit:
    if found.unapproved:
        return CheckedCommit(commit.id, commit.subject, verified=False, unapproved=found.unapproved)
    if found.matches:
        how = "exact" if set(found.matches.values()) == {"exact"} else "same_patch"
    else:
        how = "merge" if len(commit.parents) > 1 else "empty"
    tasks = [each.task for each in found.approvals]
    return CheckedCommit(commit.id, commit.subject, verified=True, match=how, tasks=tasks)


def _unverified(commits: list[str], has_notes: bool) -> RoleMuxError:
    advice = (
        "Have the change reviewed with `rolemux review --base REV`, and commit exactly what is approved."
        if has_notes
        else "This clone has no notes: if others made the commits, run `rolemux pull` first."
    )
    message = f"No approval covers {counted(len(commits), 'commit')}: {listed(commits)}. {advice}"
    return RoleMuxError("UNVERIFIED", message, exit_code=EXIT_FAILED)


def _left_out(checked: list[tuple[Commit, Evidence]]) -> Iterator[Advisory]:
    """Each file was approved, but only together with the others."""
    passed = [found for _, found in checked if not found.unapproved]
    present = {path for found in passed for path in found.matches}
    approved = {
        each.task: {proof.path for proof in each.files} for found in passed for each in found.approvals
    }
    for task_id, paths in approved.items():
        if missing := sorted(paths - present):
            yield Advisory("PARTIAL", f"Approved with {task_id}, but not in these commits: {listed(missing)}")
