"""Reads the reports that the probes had the test runners write."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any, Literal, NamedTuple

import msgspec
from junitparser import JUnitXml, JUnitXmlError, TestCase, TestSuite
from msgspec import Struct

from rolemux.evidence.results import Result

_MOST_BYTES = 256 * 1024**2
_CARGO_TARGET = re.compile(r"\s*(?:Running (?:unittests )?(?P<file>.+) \(.*\)|Doc-tests .*)")
_CARGO_TEST = re.compile(r"test (?P<name>\S+)(?: - should panic)? \.\.\. (?P<word>ok|FAILED|ignored)\b.*")
_CARGO_BROKEN = re.compile(r"error: could not compile (.*?)(?: due to .*)?|\s*process didn't exit .*signal.*")
_WORDS: dict[str, Result] = {
    "ok": "passed",
    "pass": "passed",
    "passed": "passed",
    "FAILED": "failed",
    "fail": "failed",
    "failed": "failed",
}
"""Every runner has words of its own for a test that was left out."""

Entry = tuple[str, Result | Literal["unloadable"]]


class Reported(NamedTuple):
    runners: tuple[str, ...]
    tests: dict[str, Result]
    unloadable: tuple[str, ...]


def read_reports(folder: Path, root: Path) -> Reported:
    """Each file's suffix names its runner. Tests that share a name are numbered."""
    runners, unloadable = [], []
    tests: dict[str, Result] = {}
    for file in sorted(folder.iterdir()):
        runner = file.suffix.removeprefix(".")
        if runner not in _READERS:
            continue
        runners.append(runner)
        for name, result in _entries(file, runner, root):
            if result == "unloadable":
                unloadable.append(name)
            else:
                tests[_free_name(name, tests)] = result
    return Reported(tuple(dict.fromkeys(runners)), tests, tuple(dict.fromkeys(unloadable)))


def _entries(file: Path, runner: str, root: Path) -> list[Entry]:
    """The tests could have put anything in the report's place. A runner that died has left it empty."""
    with suppress(OSError, ValueError, SyntaxError, RecursionError, JUnitXmlError):
        if not file.is_symlink() and file.is_file() and 0 < file.stat().st_size < _MOST_BYTES:
            return list(_READERS[runner](file.read_bytes(), root))
    return [(runner, "unloadable")]


def _free_name(name: str, tests: dict[str, Result]) -> str:
    numbered = (f"{name} ({number})" if number > 1 else name for number in count(1))
    return next(each for each in numbered if each not in tests)


def _junit_result(case: TestCase) -> Result:
    if case.is_failure or case.is_error:
        return "failed"
    return "skipped" if case.is_skipped else "passed"


def _read_pytest(data: bytes, root: Path) -> Iterator[Entry]:
    """The probe notes each test's id. A case without one stands for a file that gave no tests."""
    for suite in JUnitXml.fromstring(data):
        for case in suite:
            noted = case._elem.find("properties/property[@name='rolemux_id']")
            if noted is not None:
                yield noted.get("value", ""), _junit_result(case)
            elif case.is_error:
                yield case.name or "pytest", "unloadable"


def _read_node(data: bytes, root: Path) -> Iterator[Entry]:
    return _node_cases(TestSuite.fromstring(data.decode()), [], root)


def _node_cases(suite: Any, above: list[str], root: Path) -> Iterator[Entry]:
    """A file that gave no tests appears as a test, which has the file's path for its name."""
    for case in suite.iterchildren(TestCase):
        name = case.name or ""
        if above or not re.search(r"\.[cm]?[jt]s$", name) or not os.path.isfile(root / name):
            yield " > ".join([*above, name]), "skipped" if case.is_skipped else _junit_result(case)
        elif case.is_failure:
            yield os.path.relpath(root / name, root), "unloadable"
    for inner in suite.iterchildren(TestSuite):
        yield from _node_cases(inner, [*above, inner.name or ""], root)


class _JestTest(Struct, rename="camel"):
    ancestor_titles: list[str]
    title: str
    status: str


class _JestFile(Struct, rename="camel"):
    name: str
    status: str
    assertion_results: list[_JestTest]


class _JestReport(Struct, rename="camel"):
    test_results: list[_JestFile]


def _read_jest(data: bytes, root: Path) -> Iterator[Entry]:
    for file in msgspec.json.decode(data, type=_JestReport).test_results:
        path = os.path.relpath(root / file.name, root)
        for test in file.assertion_results:
            titles = filter(None, [*test.ancestor_titles, test.title])
            yield f"{path}::{' > '.join(titles)}", _WORDS.get(test.status, "skipped")
        if file.status == "failed" and all(test.status != "failed" for test in file.assertion_results):
            yield path, "unloadable"


class _GoEvent(Struct, rename="pascal"):
    action: str
    package: str = ""
    test: str = ""


def _read_go(data: bytes, root: Path) -> Iterator[Entry]:
    with_failures = set()
    for line in data.splitlines():
        if not line.startswith(b"{"):
            continue
        event = msgspec.json.decode(line, type=_GoEvent)
        if event.test and event.action in ("pass", "fail", "skip"):
            yield f"{event.package}::{event.test}", _WORDS.get(event.action, "skipped")
            if event.action == "fail":
                with_failures.add(event.package)
        elif event.action == "fail" and event.package not in with_failures:
            yield event.package, "unloadable"


def _read_cargo(data: bytes, root: Path) -> Iterator[Entry]:
    """Stable Cargo has no report but its text. Tests in documentation are named by line, and left out."""
    file = None
    for line in data.decode(errors="replace").splitlines():
        if target := _CARGO_TARGET.fullmatch(line):
            file = target["file"]
        elif file and (test := _CARGO_TEST.fullmatch(line)):
            yield f"{file}::{test['name']}", _WORDS.get(test["word"], "skipped")
        elif broken := _CARGO_BROKEN.fullmatch(line):
            yield broken[1] or file or "cargo", "unloadable"


def _read_unittest(data: bytes, root: Path) -> Iterator[Entry]:
    yield from msgspec.json.decode(data, type=list[tuple[str, Literal[Result, "unloadable"]]])


_READERS: dict[str, Callable[[bytes, Path], Iterator[Entry]]] = {
    "pytest": _read_pytest,
    "unittest": _read_unittest,
    "jest": _read_jest,
    "vitest": _read_jest,
    "node": _read_node,
    "go": _read_go,
    "cargo": _read_cargo,
}
