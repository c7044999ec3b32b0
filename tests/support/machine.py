"""Whether this machine has a sandbox, and what the tests do without one."""

import os
import tempfile
from functools import cache
from unittest import mock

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
