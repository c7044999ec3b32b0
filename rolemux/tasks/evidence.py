"""What trying a change's tests has shown, and the sentences that say it."""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

NewTests = Literal["fail_before", "cannot_load_before", "pass_before", "none", "not_run"]
OldTests = Literal["pass", "fail", "unchanged", "not_run"]
DEFAULT_SECONDS = 300
MOST_NAMES = 20


class Names(Struct, frozen=True, omit_defaults=True):
    """Some tests, of which a record names only the first. With an unknown runner they are files."""

    count: int = 0
    first: tuple[str, ...] = ()


class Place(Struct, frozen=True):
    path: str
    line: int


class Evidence(Struct, frozen=True, omit_defaults=True):
    new_tests: NewTests
    """The change's tests on the base's code."""
    old_tests: OldTests
    """The base's tests and test settings on the new code."""
    failing_before: Names | None = None
    passing_before: Names | None = None
    """The added tests that pass without the change, or else the files of the edited ones."""
    broken: Names | None = None
    """The old tests that fail on the new code."""
    removed: Names | None = None
    """The old tests that the checks no longer run."""
    skipped: Names | None = None
    """The old tests that the checks now skip."""
    reason: str = ""
    """Why something was not run."""
    unnoticed: tuple[Place, ...] | None = None
    """The hunks that can be reverted with no check failing, if that was tried."""
    untried_hunks: int = 0

    @property
    def tells_something(self) -> bool:
        has_an_outcome = self.new_tests not in ("none", "not_run") or self.old_tests in ("pass", "fail")
        return has_an_outcome or self.raises_doubt

    @property
    def raises_doubt(self) -> bool:
        """Whether a person should look at the tests before approving."""
        has_lost_tests = bool(self.removed or self.skipped)
        return self.new_tests == "pass_before" or self.old_tests == "fail" or has_lost_tests


NOT_TRIED = Evidence("not_run", "not_run")
"""For a change that has no checks, or that an earlier release took to its gate."""


def names(found: Sequence[str]) -> Names | None:
    return Names(len(found), tuple(found[:MOST_NAMES])) if found else None


def sentences(evidence: Evidence | None, most: int = 3) -> list[str]:
    """One on the new tests, and one on the old if the change alters them. Each list names `most` tests."""
    if evidence is None:
        return []
    if evidence.new_tests == evidence.old_tests == "not_run":
        said = [f"There is no evidence on the tests, since {evidence.reason}."]
        return said + [f"Of the old tests, {each}." for each in _losses(evidence, most)[:1]]
    return list(filter(None, [_of_new_tests(evidence, most), _of_old_tests(evidence, most)]))


def _of_new_tests(evidence: Evidence, most: int) -> str:
    failing, passing = evidence.failing_before, evidence.passing_before
    match evidence.new_tests:
        case "none":
            return "The change adds no test."
        case "not_run":
            return f"There is no evidence on the new tests, since {evidence.reason}."
        case "pass_before":
            which = f": {_listed(passing, most)}" if passing else ""
            return f"The new tests also pass without the change, so they do not show that it works{which}."
        case "cannot_load_before":
            said = "The new tests cannot load without the change, which shows only that they use it"
        case "fail_before" if failing:
            said = f"Without the change, {_subject(failing, most, 'fails', 'fail')}"
        case "fail_before":
            said = "Without the change, the new tests fail or cannot load (their runner does not say which)"
    if passing:
        return f"{said}, but {_subject(passing, most, 'passes', 'pass')} either way."
    return f"{said}."


def _of_old_tests(evidence: Evidence, most: int) -> str:
    parts = _losses(evidence, most)
    if evidence.broken:
        parts.insert(0, f"{_subject(evidence.broken, most, 'fails', 'fail')} on the new code")
    elif evidence.old_tests == "fail":
        losses = f", and {', and '.join(parts)}" if parts else ""
        return f"With the old tests, a check fails on the new code{losses}."
    if parts:
        return f"Of the old tests, {', and '.join(parts)}."
    if evidence.old_tests == "not_run":
        return f"There is no evidence on the old tests, since {evidence.reason}."
    return "The old tests pass on the new code." if evidence.old_tests == "pass" else ""


def _losses(evidence: Evidence, most: int) -> list[str]:
    parts = []
    if evidence.removed:
        parts.append(_subject(evidence.removed, most, "no longer runs", "no longer run"))
    if evidence.skipped:
        parts.append(_subject(evidence.skipped, most, "is now skipped", "are now skipped"))
    return parts


def _subject(tests: Names, most: int, singular: str, plural: str) -> str:
    return f"{_listed(tests, most)} {singular if tests.count == 1 else plural}"


def _listed(tests: Names, most: int) -> str:
    """Each name is a code span, so that it stays text on a page too."""
    shown = [f"`{' '.join(name.replace('`', chr(39)).split())}`" for name in tests.first[:most]]
    if tests.count > len(shown):
        shown.append(f"{tests.count - len(shown)} more")
    return " and ".join(filter(None, [", ".join(shown[:-1]), shown[-1]]))
