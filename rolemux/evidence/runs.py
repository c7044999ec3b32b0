"""Runs a change's checks on several trees within one time limit, and runs nothing twice."""

import re
import time
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from rolemux.evidence.results import Result, Run
from rolemux.evidence.testbed import Testbed
from rolemux.tasks.digests import digest

_LINTER = re.compile(
    r"(^|[\s/])(ruff|flake8|pylint|mypy|pyright|black|isort|eslint|prettier|biome|clippy|gofmt|golangci-lint"
    r"|staticcheck|rubocop|shellcheck|pre-commit|lint-imports|lint|typecheck|type-check|fmt|format|vet"
    r"|--noEmit)($|[\s:])"
)
_RUNS_TESTS = re.compile(r"(^|[\s/])(pytest|unittest|jest|vitest|(make|just|go|cargo|run)( \S+)* test)($|\s)")
_OUT_OF_TIME = Run(124, timed_out=True)


def is_a_linter(command: str) -> bool:
    """Such a check would fail on new tests with old code, whatever the tests assert."""
    steps = [step for step in re.split(r"&&|;|\n", command) if step.split()[:1] not in ([], ["cd"])]
    return all(_LINTER.search(step) and not _RUNS_TESTS.search(step) for step in steps)


class Runs:
    """`testbed` is called for each run, so none need be opened if every result is `known`."""

    def __init__(
        self,
        testbed: Callable[[], Testbed],
        checks: Sequence[str],
        generators: Sequence[str],
        seconds: float,
        known: dict[str, Run],
    ) -> None:
        self._generators = generators
        self.checks = checks
        self.testing = [command for command in checks if not is_a_linter(command)]
        self.used: dict[str, Run] = {}
        """The results that were asked for, to be `known` next time."""
        self._testbed, self._known = testbed, known
        self._deadline = time.monotonic() + seconds

    @property
    def seconds_left(self) -> float:
        return self._deadline - time.monotonic()

    def of_tests(self, tree: str, files: Sequence[str] | None, limit: float | None = None) -> Run:
        """All the checks but the linters, as one run."""
        return self._once(["tests", tree, self.testing, files], lambda: self._run_tests(tree, files, limit))

    def of_checks(self, tree: str, limit: float | None = None) -> Run:
        """The checks as they are, up to the first that fails."""
        return self._once(["checks", tree, self.checks], lambda: self._run_checks(tree, limit))

    def earlier(self, tree: str, files: Sequence[str] | None) -> Run | None:
        """What `of_tests` gives, if that takes no run."""
        key = self._key(["tests", tree, self.testing, files])
        return self.used.get(key) or self._known.get(key)

    def _key(self, inputs: list[object]) -> str:
        return digest([*inputs, self._generators])

    def _once(self, inputs: list[object], run: Callable[[], Run]) -> Run:
        key = self._key(inputs)
        if key not in self._known and key not in self.used and self.seconds_left > 0:
            self._testbed().start_afresh()
        if key not in self.used:
            self.used[key] = self._known.get(key) or run()
        return self.used[key]

    def _allowed(self, limit: float | None) -> float:
        """The seconds that the next command may take."""
        return min(self.seconds_left, limit or self.seconds_left)

    def _run_tests(self, tree: str, files: Sequence[str] | None, limit: float | None) -> Run:
        runs: list[Run] = []
        for command in self.testing:
            if (seconds := self._allowed(limit)) <= 0:
                return _OUT_OF_TIME
            run = self._testbed().run_tests(tree, command, files, seconds)
            if run.timed_out:
                return run
            runs.append(run)
        return _as_one(runs)

    def _run_checks(self, tree: str, limit: float | None) -> Run:
        taken = 0.0
        for command in self.checks:
            if (seconds := self._allowed(limit)) <= 0:
                return _OUT_OF_TIME
            run = self._testbed().run_plainly(tree, command, seconds)
            if not run.passed:
                return run
            taken += run.seconds
        return Run(0, seconds=taken)


def _as_one(runs: list[Run]) -> Run:
    """The runners that named no test give way to a check that has only its exit code."""
    tests: dict[str, Result] = {}
    for run in runs:
        tests |= {name: result for name, result in run.tests.items() if tests.get(name) in (None, "skipped")}
        tests |= dict.fromkeys(run.named("failed"), "failed")
    unloadable = tuple(name for run in runs for name in run.unloadable)
    exit_code = max(abs(run.exit_code) for run in runs)
    whole = Run(exit_code, unloadable=unloadable, seconds=sum(run.seconds for run in runs))
    if not tests and not all(run.runners for run in runs):
        return replace(whole, is_whole_suite=not any(run.runners for run in runs))
    return replace(whole, tests=tests, runners=tuple(runner for run in runs for runner in run.runners))
