"""Which paths are tests, and which say how the tests are run."""

import re
from collections.abc import Sequence
from pathlib import PurePosixPath

from rolemux.tasks.scope import Scope

_TEST_FOLDERS = {"test", "tests", "__tests__", "__snapshots__", "__mocks__", "testdata", "e2e"}
_TEST_NAME = re.compile(
    r"tests?\.(py|rs|[cm]?[jt]s|sh|c)"
    r"|test[_-].*\.(py|[cm]?js|rb|sh|lua|c|cc|cpp)"
    r"|.*[_.-](test|spec)\.[cm]?[jt]sx?"
    r"|.*_(tests?|spec)\.(py|go|rs|rb|exs|dart|sh|lua|c|cc|cpp)"
    r"|.*\.bats"
)
# In these languages a runner takes any file in a folder of tests, whatever its name.
_SUFFIX_IN_A_FOLDER = re.compile(r"\.([cm]?[jt]sx?|rs)")
_SETTINGS_NAME = re.compile(
    r"conftest\.py|\.?pytest\.(ini|toml)|tox\.ini|noxfile\.py"
    r"|(jest|vitest)\.(config|setup|workspace)\..*|\.mocharc\..*|\.rspec|phpunit\.xml.*"
)


def is_test_path(path: str, globs: Sequence[str] = ()) -> bool:
    """Whether it is a test, or a helper or data for tests. `globs` name further tests."""
    file = PurePosixPath(path)
    return holds_tests(path, globs) or _is_in_a_test_folder(file) or file.name == "conftest.py"


def holds_tests(path: str, globs: Sequence[str] = ()) -> bool:
    """Whether a runner could be asked for the tests in this very file."""
    file = PurePosixPath(path)
    if _TEST_NAME.fullmatch(file.name) or (globs and Scope(tuple(globs)).covers(path)):
        return True
    return _is_in_a_test_folder(file) and _SUFFIX_IN_A_FOLDER.fullmatch(file.suffix) is not None


def may_be_a_helper(path: str, globs: Sequence[str] = ()) -> bool:
    """Whether other test files may load it. Only its name tells a script's tests from their helpers."""
    file = PurePosixPath(path)
    if _TEST_NAME.fullmatch(file.name) or (globs and Scope(tuple(globs)).covers(path)):
        return False
    return not (file.suffix == ".rs" and file.parent.name == "tests")


def is_a_runners_settings(path: str) -> bool:
    """Whether all of the file is about running tests."""
    return _SETTINGS_NAME.fullmatch(PurePosixPath(path).name) is not None


def _is_in_a_test_folder(file: PurePosixPath) -> bool:
    return not _TEST_FOLDERS.isdisjoint(file.parts[:-1])
