"""Puts probes in the way of a check, so that its test runner runs only some files and writes a report.

The probes act from the check's environment, so they also reach a runner that a Makefile or a package's
script starts. Each makes its runner exit with 0, so that what follows an `&&` still runs.
"""

import json
import os
import re
import shlex
import shutil
from collections.abc import Sequence
from pathlib import Path

from rolemux.sandbox.policy import remove
from rolemux.sandbox.toolchains import own_python

_SOURCES = Path(__file__).with_name("probes")
_WRAPPED = ("cargo", "go", "node", "python", "python3", "pytest")


def reports_folder(scratch: Path) -> Path:
    """The one folder outside the tree that the command must be able to write."""
    return scratch / "reports"


def with_probes(command: str, scratch: Path, root: Path, files: Sequence[str] | None) -> str:
    """Readies `scratch`, and returns the command to run in `root`. Without `files`, all tests run."""
    probes, reports = scratch / "probes", reports_folder(scratch)
    remove(probes)
    remove(reports)
    shutil.copytree(_SOURCES, probes, ignore=shutil.ignore_patterns("__pycache__"))
    (reports / "bin").mkdir(parents=True)
    wanted = None if files is None else [str(root / file) for file in files]
    (probes / "order.json").write_text(json.dumps({"reports": str(reports), "files": wanted}))
    _announce_the_plugin(probes)
    wrapper = shlex.join([str(own_python()), "-I", "-S", str(probes / "rolemux_wrapper.py")])
    (probes / "wrapper").write_bytes(os.fsencode(f'#!/bin/sh\nexec {wrapper} "$0" "$@"\n'))
    (probes / "wrapper").chmod(0o755)
    programs = shlex.quote(str(reports / "bin"))
    node_hook = json.dumps(str(probes / "rolemux_node.cjs"), ensure_ascii=False)
    lines = [
        "unset PYTEST_XDIST_WORKER",  # Or pytest would pass for a worker, and write no report.
        f"export ROLEMUX_PROBES={shlex.quote(str(probes))}",
        f"for each in {' '.join(_WRAPPED)}; do",
        f'  command -v $each >/dev/null && ln -s "$ROLEMUX_PROBES/wrapper" {programs}/$each',
        "done",
        f'export PATH={programs}:"$PATH" PYTHONPATH="${{PYTHONPATH:+$PYTHONPATH:}}$ROLEMUX_PROBES"',
        f'export NODE_OPTIONS="$NODE_OPTIONS --require "{shlex.quote(node_hook)}',
    ]
    return "\n".join([*lines, re.sub(r"(?<![\w{$])PYTHONPATH=", r'\g<0>"$ROLEMUX_PROBES":', command)])


def _announce_the_plugin(probes: Path) -> None:
    """As an entry point, which unlike PYTEST_PLUGINS does no harm to a command that drops PYTHONPATH."""
    record = probes / "rolemux_probe-0.dist-info"
    record.mkdir()
    (record / "METADATA").write_text("Metadata-Version: 2.1\nName: rolemux-probe\nVersion: 0\n")
    (record / "entry_points.txt").write_text("[pytest11]\nrolemux_probe = rolemux_pytest\n")
