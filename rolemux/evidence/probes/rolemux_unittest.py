"""Makes unittest run only the wanted files and write a report, since it has none of its own."""

from __future__ import annotations

import json
import sys
import unittest
from collections.abc import Iterator
from typing import Any

import rolemux_order as order

_plain_run = unittest.TextTestRunner.run


def _tests_in(suite: Any) -> Iterator[Any]:
    if not isinstance(suite, unittest.TestSuite):
        yield suite
        return
    for each in getattr(suite, "subsuites", suite):  # Django splits a suite to run it in parallel.
        yield from _tests_in(each)


def _is_wanted(test: Any) -> Any:
    return order.is_wanted(getattr(sys.modules.get(type(test).__module__), "__file__", ""))


def _run(runner: Any, suite: Any) -> Any:
    if not order.is_on():
        return _plain_run(runner, suite)
    order.turn_off()
    report = order.new_report("unittest")
    entries, wanted = [], []
    for test in _tests_in(suite):
        if type(test).__name__ == "_FailedTest":
            entries.append((test._testMethodName, "unloadable"))
        elif _is_wanted(test):
            wanted.append(test)
    names = [test.id() for test in wanted]
    runner.failfast = False
    result: Any = _plain_run(runner, unittest.TestSuite(wanted))
    results = dict.fromkeys(names, "passed")
    for test, _ in result.skipped + result.expectedFailures:
        if not hasattr(test, "test_case"):  # Or only one of its subtests was skipped.
            results.update(dict.fromkeys(_covered(test, names), "skipped"))
    for test in [test for test, _ in result.failures + result.errors] + result.unexpectedSuccesses:
        results.update(dict.fromkeys(_covered(getattr(test, "test_case", test), names), "failed"))
    with open(report, "w") as file:
        json.dump(entries + list(results.items()), file)
    result.failures, result.errors, result.unexpectedSuccesses, result.testsRun = [], [], [], 1
    return result


def _covered(test: Any, names: list[str]) -> list[str]:
    """The test's name, or for `setUpClass (module.Class)` those of all that class's tests."""
    if isinstance(test, unittest.TestCase):
        return [test.id()]
    owner = test.id().partition("(")[2].rstrip(")")
    return [name for name in names if name.startswith(owner + ".")]


unittest.TextTestRunner.run = _run  # type: ignore[method-assign,assignment]
