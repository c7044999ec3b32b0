"""Whether this machine has a sandbox and the tests' programs, and what the tests do without them."""

import os
import shutil
import tempfile
from functools import cache
from unittest import mock

import pytest

from rolemux.sandbox.self_test import Unavailable, tested_sandbox

WITHOUT_A_SANDBOX = (
    "This machine has no sandbox, because {problem}. The tests of confinement were skipped, and the others "
    'ran their own commands with `mode = "off"`. {remedy}'
)


@cache
def missing_sandbox():
    """None if it has one. The first call comes before any test has changed the PATH."""
    with tempfile.TemporaryDirectory() as home, mock.patch.dict(os.environ, HOME=home):
        found = tested_sandbox()
    return found if isinstance(found, Unavailable) else None


def how_checks_run():
    """As a record says it, under `Project.configure`."""
    return "unconfined" if missing_sandbox() else "confined"


def require_programs(*programs):
    """Skips the test if one is missing. In CI that is a failure, since `.ci/run` installs them."""
    for program in (*programs, *["node"] * ("npm" in programs)):
        if not shutil.which(program):
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{program} is not installed")
