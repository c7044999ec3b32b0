"""Runs a program as on a machine with an administrator's settings, which vendors read only from /etc."""

import os
import sys

import pytest

from rolemux.config.schema import ProviderSettings
from tests.sandbox.world import plant, working_sandbox

_NEEDED = ("passwd", "group", "hosts", "alternatives", "ld.so.cache")
# The sandbox covers these if the machine has them, and it cannot make a place for a cover.
_COVERED = dict.fromkeys(["shadow", "ssh/empty", "ssl/private/empty"], "")


def managed(folder, program, files):
    """Settings that start `program` with an /etc of its own, which holds `files`."""
    if sys.platform != "linux":
        pytest.skip("only Linux can give one process another /etc")
    working_sandbox()
    plant(folder / "etc", _COVERED | files)
    kept = [
        word for name in _NEEDED if os.path.exists(path := f"/etc/{name}") for word in ("--bind", path, path)
    ]
    mounts = ("--dev-bind", "/", "/", "--bind", str(folder / "etc"), "/etc", *kept)
    return ProviderSettings(command=("bwrap", *mounts, program))
