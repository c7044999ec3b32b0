"""Which commits of a range have used which approvals."""

from collections import defaultdict
from collections.abc import Iterable

from rolemux.gitstore.commits import is_ancestor
from rolemux.gitstore.repository import Repository
from rolemux.tasks.approval import Approval


class Uses:
    """The commits in which each approved file's change has passed. It passes once in a line of history."""

    def __init__(self, repo: Repository) -> None:
        self._repo = repo
        self._commits: dict[tuple[str, ...], list[str]] = defaultdict(list)
        self._behind: dict[tuple[str, str], bool] = {}

    def add(self, commit: str, path: str, approvals: Iterable[Approval]) -> None:
        for approval in approvals:
            for mark in _marks(approval, path):
                self._commits[mark].append(commit)

    def has(self, approval: Approval, path: str) -> bool:
        return any(mark in self._commits for mark in _marks(approval, path))

    def is_free(self, approval: Approval, path: str, on: str) -> bool:
        """Whether the commit `on` and its ancestors have left this file's approval unused."""
        for mark in _marks(approval, path):
            if any(self.is_behind(commit, on) for commit in self._commits.get(mark, ())):
                return False
        return True

    def is_behind(self, commit: str, other: str) -> bool:
        """Whether `commit` is `other` or an ancestor of it."""
        if (commit, other) not in self._behind:
            self._behind[commit, other] = is_ancestor(self._repo, commit, other)
        return self._behind[commit, other]


def _marks(approval: Approval, path: str) -> list[tuple[str, ...]]:
    """Two people who decide one gate apart do so at different times, yet it is one approval."""
    marks: list[tuple[str, ...]] = [(path, "decided", *approval.key)]
    if approval.opened_at:
        marks.append((path, "opened", approval.task, approval.gate_id, approval.opened_at))
    return marks
