"""`verify`: whether each commit of a range holds only what a person approved."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property, partial

from msgspec import Struct

from rolemux.errors import EXIT_FAILED, RoleMuxError
from rolemux.gitstore.commits import Commit, commits_in, default_range, is_ancestor, own_change
from rolemux.gitstore.notes import add_notes, has_notes, note_reader, read_notes
from rolemux.gitstore.repository import Repository
from rolemux.outcome import Advisory, Outcome
from rolemux.tasks.approval import Approval, approvals_in, approved_task, path_in
from rolemux.tasks.family import Family
from rolemux.tasks.task import Task
from rolemux.text import counted, listed
from rolemux.workspace.matching import Evidence, Matcher, Source, source_of
from rolemux.workspace.proofs import approval_record
from rolemux.workspace.workspace import Workspace, timestamp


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
        self._note_on = note_reader(workspace.repo)
        self._of_task: dict[str, Approval] = {}
        self._of_path: dict[str, Source] = {}

    def noted_on(self, commit: Commit) -> list[Approval]:
        return approvals_in(self._note_on(commit.id))

    def sources(self, commit: Commit) -> list[Source]:
        """The cheapest first."""
        return [source_of(self.noted_on(commit)), lambda key: self._all_notes(key), self._in_tasks]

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
                for path in task.changed_files:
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


class _Uses:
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

    def add(self, commit: Commit, found: Evidence) -> None:
        for path, cover in found.covers.items():
            self._commits |= {(approval.key, path): commit.id for approval in cover.approvals}


def verify(workspace: Workspace, revisions: str | None, *, annotate: bool = False) -> Outcome[Verified]:
    repo, known, uses = workspace.repo, _Approvals(workspace), _Uses(workspace.repo)
    revisions = default_range(repo) if revisions is None else revisions
    checked: list[tuple[Commit, Evidence]] = []
    for commit in commits_in(repo, revisions):
        matcher = Matcher(repo, own_change(repo, commit), timestamp(commit.time))
        found = matcher.evidence(known.sources(commit), partial(uses.is_free, commit))
        uses.add(commit, found)
        checked.append((commit, found))
    if not checked:
        message = f"{revisions} holds no commits, so nothing was verified. A range is written OLD..NEW."
        return Outcome(Verified(revisions, [], [])).advising(Advisory("EMPTY_RANGE", message))
    notes = {
        commit.id: [each.line() for each in found.approvals if each not in known.noted_on(commit)]
        for commit, found in checked
        if annotate and not found.unapproved
    }
    if notes := {commit: lines for commit, lines in notes.items() if lines}:
        add_notes(repo, notes)
    rows = [_row(commit, found) for commit, found in checked]
    outcome = Outcome(Verified(revisions, rows, list(notes)))
    if failed := [row.commit[:12] for row in rows if not row.verified]:
        outcome = outcome.failing(_unverified(failed, has_notes(repo)))
    return outcome.advising(*_left_out(checked))


def _row(commit: Commit, found: Evidence) -> CheckedCommit:
    if found.unapproved:
        return CheckedCommit(commit.id, commit.subject, verified=False, unapproved=found.unapproved)
    if found.covers:
        how = "exact" if {cover.match for cover in found.covers.values()} == {"exact"} else "same_patch"
    else:
        how = "merge" if len(commit.parents) > 1 else "empty"
    tasks = [each.task for each in found.approvals]
    return CheckedCommit(commit.id, commit.subject, verified=True, match=how, tasks=tasks)


def _unverified(commits: list[str], any_notes: bool) -> RoleMuxError:
    advice = (
        "Have the change reviewed with `rolemux review --base REV`, and commit exactly what is approved."
        if any_notes
        else "This clone has no notes. Whoever made the commits runs `rolemux push`; then run `rolemux pull`."
    )
    message = f"No approval covers {counted(len(commits), 'commit')}: {listed(commits)}. {advice}"
    return RoleMuxError("UNVERIFIED", message, exit_code=EXIT_FAILED)


def _left_out(checked: list[tuple[Commit, Evidence]]) -> Iterator[Advisory]:
    """Each file was approved, but only together with the others."""
    passed = [found for _, found in checked if not found.unapproved]
    present = {path for found in passed for path in found.covers}
    approved = {
        each.task: {proof.path for proof in each.files} for found in passed for each in found.approvals
    }
    for task_id, paths in approved.items():
        if missing := sorted(paths - present):
            yield Advisory("PARTIAL", f"Approved with {task_id}, but not in these commits: {listed(missing)}")
