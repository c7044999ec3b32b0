"""What a pull request's checks mean, and how often to ask for them. Nothing here does I/O."""

from collections.abc import Collection, Iterable, Sequence
from typing import Literal, NamedTuple

from msgspec import Struct

from rolemux.outcome import Problem
from rolemux.text import counted, listed, one_line

MOST_FIXES = 3
SETTLING_SECONDS = 30
"""After a push, one quick check can pass before the others have appeared."""
NO_CHECKS_SECONDS = 10 * 60
PATIENCE_SECONDS = 30 * 60
"""How long a failure or a comment waits for the remaining checks, so that one fix covers them all."""

_SHORTEST_PAUSE, _LONGEST_PAUSE = 5, 60
_REQUESTS_AN_HOUR, _REQUESTS_AT_ONCE = 100, 30

CheckState = Literal["pending", "passed", "skipped", "failed", "cancelled", "unseen"]
"""An unseen check is one whose result RoleMux needs, and no longer waits for."""


class Check(Struct, frozen=True):
    """A check run, a commit status or a workflow run. Its texts are a stranger's."""

    name: str
    state: CheckState
    url: str = ""
    summary: str = ""
    check_run: int | None = None
    job: int | None = None
    """Its job in GitHub Actions, which has a log."""
    is_in_actions: bool = False


class Context(NamedTuple):
    """What a branch's rules call a check."""

    name: str
    app: int = 0
    """The GitHub App that reports it, or 0 if that is open or unknown."""

    def is_met_by(self, reported: "Context") -> bool:
        return self.name == reported.name and (self.app == reported.app or 0 in (self.app, reported.app))


def workflow_context(path: str) -> Context:
    """The run of another repository's workflow may name that repository before its path, and a ref after."""
    return Context(f"the workflow {path.partition('@')[0].rpartition('/')[2]}")


def state_of(status: str | None, conclusion: str | None) -> CheckState:
    """The state of a check run, a job or a workflow run. No unknown conclusion counts as a pass."""
    if status != "completed" or conclusion == "action_required":
        return "pending"
    if conclusion in ("success", "neutral"):
        return "passed"
    if conclusion == "skipped":
        return "skipped"
    if conclusion in ("failure", "timed_out", "startup_failure"):
        return "failed"
    return "cancelled"


def names_of(checks: Iterable[Check], state: CheckState) -> list[str]:
    return [check.name for check in checks if check.state == state]


def late_checks(checks: Sequence[Check], before: Sequence[Check], age: float) -> list[Check]:
    """Those of the last commit that this one lacks. Unlike Actions, another service may show up late."""
    names = {check.name for check in checks}
    missing = [check for check in before if not check.is_in_actions and check.name not in names]
    if age < NO_CHECKS_SECONDS:
        return [Check(check.name, "pending") for check in missing]
    return [Check(name, "unseen") for name in names_of(missing, "failed")]


def unreported_checks(required: Iterable[Context], reported: Collection[Context], age: float) -> list[Check]:
    """A stand-in for each check that the base branch requires, and that has shown no sign of starting."""
    names = {each.name for each in required if not any(map(each.is_met_by, reported))}
    state: CheckState = "pending" if age < PATIENCE_SECONDS else "unseen"
    return [Check(f"{one_line(name)} (the base branch requires it)", state) for name in sorted(names)]


def hidden_checks(checks: Sequence[Check], mergeable_state: str, age: float) -> list[Check]:
    """A stand-in for the checks that the token may not read, unless GitHub says that they have passed."""
    if mergeable_state in ("clean", "has_hooks") or {check.state for check in checks} != {"passed"}:
        return []
    may_pass_yet = mergeable_state in ("unstable", "unknown") and age < PATIENCE_SECONDS
    return [Check("the checks that the token may not read", "pending" if may_pass_yet else "unseen")]


def is_time_to_judge(checks: Sequence[Check], age: float) -> bool:
    """Whether to read the comments and decide, `age` seconds after the push."""
    if names_of(checks, "pending"):
        return age >= PATIENCE_SECONDS
    return age >= SETTLING_SECONDS


class Mend(NamedTuple):
    """Start a fix for these checks, and for the new comments."""

    failures: list[Check]


Verdict = Literal["wait", "green"] | Mend | Problem


def verdict(checks: Sequence[Check], on_base: Sequence[Check], has_comments: bool, age: float) -> Verdict:
    """What follows from the checks of a commit, once it is time to judge. A Problem stops the following."""
    inherited = failing_on_both(checks, on_base)
    failures = [check for check in checks if check.state == "failed" and check.name not in inherited]
    if failures or has_comments:
        return Mend(failures)
    if names_of(checks, "pending") or (not checks and age < NO_CHECKS_SECONDS):
        return "wait"
    if not checks:
        message = f"No check has run in {NO_CHECKS_SECONDS // 60} minutes, so nothing shows it is green."
        return Problem("NO_CHECKS", f"{message} One that was skipped, as on a draft, does not count.")
    if inherited:
        return Problem("FAILS_ON_BASE", about_the_base(inherited))
    if cancelled := names_of(checks, "cancelled"):
        return Problem("CHECK_CANCELLED", f"Cancelled: {listed(cancelled)}. Run that again on GitHub.")
    if unseen := names_of(checks, "unseen"):
        message = f"There is no result for {listed(unseen)}, so nothing shows it is green. Look on GitHub."
        return Problem("CHECKS_UNSEEN", message)
    return "green"


def failing_on_both(checks: Sequence[Check], on_base: Sequence[Check]) -> list[str]:
    broken = set(names_of(on_base, "failed"))
    return [name for name in names_of(checks, "failed") if name in broken]


def about_the_base(inherited: Sequence[str]) -> str:
    return f"Failing on the base branch too, and so not mended here: {listed(inherited)}."


def progress_line(checks: Sequence[Check], age: float) -> str:
    if not checks:
        return "no checks yet"
    line = f"{len(names_of(checks, 'passed'))} of {counted(len(checks), 'check')} passed"
    if failed := names_of(checks, "failed"):
        line += f", {len(failed)} failed"
    if pending := names_of(checks, "pending"):
        line += f"; waiting for {listed(pending, 3)}"
    elif age < SETTLING_SECONDS:
        line += "; waiting a moment, since more may start"
    return line


class Pace:
    """The pauses between looks at GitHub.

    They grow with the wait. They also keep the requests that count against the quota to an hourly
    allowance, however often the answers change.
    """

    def __init__(self, now: float) -> None:
        self._began = now
        self._counted = 0
        self._paid_until = now

    def pause(self, now: float, counted_requests: int) -> float:
        """The seconds until the next look. `counted_requests` is the total so far."""
        price = 3600 / _REQUESTS_AN_HOUR
        self._paid_until = max(self._paid_until, now) + price * (counted_requests - self._counted)
        self._counted = counted_requests
        gentle = min(max((now - self._began) / 4, _SHORTEST_PAUSE), _LONGEST_PAUSE)
        return max(gentle, self._paid_until - now - price * _REQUESTS_AT_ONCE)
