"""The pinned agent CLIs of tests/vendor_clis, and an environment that points them at the scripted model."""

import os
import shutil
from pathlib import Path

import pytest

# The folder of the releases that scripts/test-vendors has installed.
ON_REQUEST = os.environ.get("ROLEMUX_TEST_VENDORS")
_FOLDER = Path(ON_REQUEST or Path(__file__).parents[1] / "vendor_clis")
VENDOR_BIN = _FOLDER / "node_modules" / ".bin"


def on_request(*cases):
    """Cases of a test that repeat the paths of its others, so that only scripts/test-vendors runs them."""
    return cases if ON_REQUEST else ()


def require_vendor(*programs):
    """Skips the test when a pinned CLI cannot run. In CI that is a failure."""
    missing = [program for program in programs if not (VENDOR_BIN / program).exists()]
    if not shutil.which("node"):
        reason = f"Node.js is needed to run {', '.join(programs)}"
    elif missing:
        reason = f"{', '.join(missing)} is not in tests/vendor_clis; scripts/test installs it"
    else:
        return
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def vendor_env(server, home, *programs):
    """A whole environment for `programs`, whose pinned copies hide any that the machine has."""
    require_vendor(*programs)
    env = server.client_env(home)
    return env | {
        "PATH": os.pathsep.join([str(VENDOR_BIN), env["PATH"]]),
        # Otherwise Copilot unpacks 235 MB into each test's HOME.
        "COPILOT_PKG_CACHE_HOME": str(VENDOR_BIN.parent / ".cache/copilot"),
        # And it compiles 8 MB of JavaScript again for each test's TMPDIR.
        "NODE_COMPILE_CACHE": str(VENDOR_BIN.parent / ".cache/node"),
    }


def use_vendors(monkeypatch, server, home, *programs):
    """Puts `vendor_env` into this process, for providers that a test calls directly."""
    for name, value in vendor_env(server, home, *programs).items():
        monkeypatch.setenv(name, value)
