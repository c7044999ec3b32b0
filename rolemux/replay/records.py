"""A replay as it is stored. No I/O."""

from typing import Literal

from msgspec import Struct

from rolemux.tasks.roles import Profile
from rolemux.tasks.usage import Usage, total

Reason = Literal[
    "no_parent",
    "no_tests",
    "no_code",
    "too_large",
    "passes_before",
    "fails_after",
    "timed_out",
    "flaky",
    "no_fair_request",
]
REASONS: dict[Reason, str] = {
    "no_parent": "no parent in this clone",
    "no_tests": "no change to a test",
    "no_code": "no change to the code",
    "too_large": "a change that is too large, or moves a submodule",
    "passes_before": "no test that fails before and passes after",
    "fails_after": "tests that do not run with today's checks and dependencies",
    "timed_out": "tests that ran out of time",
    "flaky": "tests whose results differed between two runs",
    "no_fair_request": "no fair request from the planner",
}


class PastTask(Struct, frozen=True, kw_only=True):
    """A commit that has tests which fail on its parent and pass on it."""

    commit: str
    parent: str
    subject: str
    hidden_tests: tuple[str, ...]
    """The tests that only the commit makes pass."""
    old_tests: tuple[str, ...]
    """The tests that pass before and after it."""
    checks: tuple[str, ...]
    """The checks that pass on the parent. Any other would keep every attempt from its review."""


class Suite(Struct, frozen=True, kw_only=True):
    """How the repository's tests are run."""

    checks: tuple[str, ...]
    """As a task stores them, without their keys."""
    naming: tuple[str, ...]
    """The checks that name each test with its result."""
    seconds: int
    """The time limit of one run."""


class Request(Struct, frozen=True, omit_defaults=True, kw_only=True):
    """The text that every implementer gets for a task."""

    text: str = ""
    has_failed: bool = False
    """Every try gave away some of the answer, or the planner's limits ran out. The task is left out."""
    usage: Usage = Usage()

    @property
    def is_settled(self) -> bool:
        return bool(self.text) or self.has_failed


class Attempt(Struct, frozen=True, omit_defaults=True, kw_only=True):
    """One implementer's work on one task."""

    stage: Literal["open", "ended", "scored"] = "open"
    """Once it has ended, no role works on it again, and so its repository may take the hidden tests."""
    solved: bool = False
    solved_first_draft: bool = False
    ending: str = ""
    """Why it stopped, unless the reviewer approved it."""
    usage: Usage = Usage()
    first_draft_usage: Usage = Usage()
    """The part of `usage` that came before the first review."""
    is_priced: bool = False
    """Every model that spent tokens on it has reported their cost."""


class Replay(Struct, kw_only=True):
    id: str
    suite: Suite
    tasks: list[PastTask]
    tasks_wanted: int
    left_out: dict[Reason, int]
    implementers: list[Profile] = []
    reviewer: Profile | None = None
    """The one that was named, if any, in place of the configured one."""
    requests: dict[str, Request] = {}
    """By commit."""
    attempts: dict[str, dict[str, Attempt]] = {}
    """By commit, and then by the implementer's provider/model."""

    def request(self, task: PastTask) -> Request:
        return self.requests.get(task.commit, Request())

    def attempt(self, task: PastTask, implementer: Profile) -> Attempt:
        return self.attempts.get(task.commit, {}).get(implementer.label, Attempt())

    @property
    def fair_tasks(self) -> list[PastTask]:
        return [task for task in self.tasks if not self.request(task).has_failed]

    def unscored(self, task: PastTask) -> list[Profile]:
        """The implementers whose attempt at the task is still to be finished."""
        if self.request(task).has_failed:
            return []
        return [each for each in self.implementers if self.attempt(task, each).stage != "scored"]

    @property
    def attempts_left(self) -> int:
        return sum(len(self.unscored(task)) for task in self.tasks)

    @property
    def usage(self) -> Usage:
        usages = [request.usage for request in self.requests.values()]
        for attempts in self.attempts.values():
            usages += [attempt.usage for attempt in attempts.values()]
        return total(usages)
