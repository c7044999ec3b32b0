"""Finds the open tasks. A task is open until it is committed, delivered or abandoned."""

from functools import cached_property

from msgspec import Struct

from rolemux.gitstore.finished import survey
from rolemux.gitstore.git import run_git
from rolemux.gitstore.memos import read_memo, write_memo
from rolemux.gitstore.notes import NOTES
from rolemux.outcome import Advisory, Outcome
from rolemux.tasks.family import Family, focus
from rolemux.tasks.followed import as_followed
from rolemux.tasks.standing import Standing, State, standing_of, state_of
from rolemux.tasks.task import FINAL
from rolemux.workspace.workspace import Workspace


class _Commits(Struct):
    """The memo of which approvals have reached a commit. Each is a gate's id and the time of its decision."""

    committed: dict[str, str] = {}
    waiting: dict[str, str] = {}
    tips: str = ""
    """HEAD, the branches and the notes as they were when those in `waiting` had no commit."""


class OpenTasks:
    """One look at the repository's tasks, which reads no task that has ended."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self.survey = survey(workspace.repo)

    def unfinished(self, unreadable: list[Advisory]) -> list[Family]:
        """The tasks that have yet to pass their last gate."""
        families = self._families(self.survey.unfinished, unreadable)
        return [family for family in families if _is_unfinished(family)]

    def families(self, unreadable: list[Advisory]) -> list[Family]:
        """All the open tasks, with those whose pull request is still being followed."""
        completed = sorted({*self.ready_to_commit, *self.survey.being_followed})
        return self.unfinished(unreadable) + self._families(completed, unreadable)

    @cached_property
    def ready_to_commit(self) -> set[str]:
        """The approved tasks whose change is in no commit, and that no follow-up has taken over."""
        return self.uncommitted - self.survey.followed_by.keys()

    def with_state(self, family: Family, outcome: Outcome[Standing]) -> Outcome[Standing]:
        """The standing of a completed task, with what has become of its change."""
        if outcome.about.phase != "completed":
            return outcome
        return as_followed(family, self._with_its_commit(family, outcome))

    def _with_its_commit(self, family: Family, outcome: Outcome[Standing]) -> Outcome[Standing]:
        chain = [family.root.id]
        while chain[-1] in self.uncommitted:
            later = self.survey.followed_by.get(chain[-1])
            if later is None or later in chain:
                break
            chain.append(later)
        last = chain[-1]
        state: State = "ready to commit" if last in self.uncommitted else "committed"
        if last == family.root.id:
            return outcome.with_fields(state=state)
        if last in self.survey.unfinished:
            state = state_of(standing_of(self._workspace.family(last), last))
        return outcome.with_fields(state=state, continued_in=last)

    def _families(self, names: list[str], unreadable: list[Advisory]) -> list[Family]:
        return list(self._workspace.families(unreadable, *names)) if names else []

    @cached_property
    def uncommitted(self) -> set[str]:
        """The approved tasks whose own change is in no commit and no pull request."""
        repo, approved = self._workspace.repo, self.survey.approved
        if not approved:
            return set()
        memo = read_memo(repo, "commits.json", _Commits) or _Commits()
        waiting = {name: gate for name, gate in approved.items() if memo.committed.get(name) != gate}
        if not waiting:
            return set()
        tips = self._tips()
        unknown = [name for name in waiting if memo.tips != tips or memo.waiting.get(name) != waiting[name]]
        if unknown:
            # This loads the merge and the diffs, which `status` is otherwise quicker without.
            from rolemux.engine.committed import committed_among

            for name in committed_among(self._workspace, self._families(unknown, [])):
                waiting.pop(name, None)
            committed = {name: gate for name, gate in approved.items() if name not in waiting}
            write_memo(repo, "commits.json", _Commits(committed, waiting, tips))
        return set(waiting)

    def _tips(self) -> str:
        repo = self._workspace.checkout.repo
        listing = run_git(repo.root, "for-each-ref", "--format=%(objectname)", "refs/heads", NOTES).stdout
        return f"{repo.commit_id('HEAD')}\n{listing.decode()}"


def _is_unfinished(family: Family) -> bool:
    return family.root.phase not in FINAL and focus(family, family.root).phase not in FINAL
