"""Reads from a check's trial whether the check is of use."""

import re
from typing import Literal

from rolemux.text import without_escapes

Verdict = Literal["passes", "fails", "slow", "lacks", "cannot_start", "no_tests", "hangs"]
WORDS: dict[Verdict, str] = {
    "passes": "It passes.",
    "fails": "It fails on HEAD, which may be what your task mends.",
    "slow": "It was still at work when its trial ended.",
    "lacks": "It lacks a module or a download.",
    "cannot_start": "It cannot start.",
    "no_tests": "It reports that it has no tests.",
    "hangs": "It hangs.",
}
USEFUL: tuple[Verdict, ...] = ("passes", "fails", "slow")
"""With any other verdict, another way to run the tests is tried."""

_TESTS_RAN = re.compile(
    r"\b[1-9]\d* (passed|failed|passing|failing|examples?|runs|tests? (completed|passed|failed))\b"
    r"|\b(Ran|running|Tests run:|tests|tests failed out of) [1-9]|^(ok|not ok|--- FAIL:?|PASS)\s",
    re.MULTILINE,
)
_NO_TESTS = re.compile(
    r"no tests ran|\b(Ran|running) 0 tests|No tests? (files |were )?(found|to run|defined)|\[no test files\]"
    r"|^\W*(0 (passing|examples|runs)|tests 0)\b|no packages to test|no test specified",
    re.MULTILINE | re.IGNORECASE,
)
_NOT_STARTED = re.compile(
    r"(: |command )not found$|: No module named \w+$|Missing script|No rule to make target|no such command"
    r"|Failed to spawn|^make.*(Error 12[67]|No such file or directory)$|unrecognized arguments"
    r"|Don't know how to build task|JAVA_HOME|requires rustc"
    r"|only be used on the nightly|may not be used on the stable",
    re.MULTILINE | re.IGNORECASE,
)
_LACKING = re.compile(
    r"No module named|Cannot find (module|package)|ERR_MODULE_NOT_FOUND|Failed to resolve (entry|import)"
    r"|offline|Could not (resolve|find|transfer)|failed to download|cannot load such file|dial tcp"
)
_NOT_EXECUTED = (126, 127)


def verdict_on(exit_code: int, output: str, *, was_refused_a_host: bool = False) -> Verdict:
    """For a check that ended by itself."""
    output = without_escapes(output)
    # unittest counts a module that it could not import as a test.
    tests_ran = _TESTS_RAN.search(output) and "unittest.loader._FailedTest" not in output
    if exit_code in _NOT_EXECUTED and not tests_ran:
        return "cannot_start"
    if exit_code and not tests_ran and _NOT_STARTED.search(output):
        return "cannot_start"
    if exit_code and (_LACKING.search(output) or was_refused_a_host):
        return "lacks"
    if not tests_ran and _NO_TESTS.search(output) and not _may_hide_tests(exit_code, output):
        return "no_tests"
    return "fails" if exit_code else "passes"


def _may_hide_tests(exit_code: int, output: str) -> bool:
    """Whether a package with tests did not compile, or its lines were cut from the output."""
    return "bytes of output cut here" in output or (exit_code != 0 and "[build failed]" in output)
