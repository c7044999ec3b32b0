"""The Action on a runner whose own Python is too old for RoleMux."""

import os
import site
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

from packaging.specifiers import SpecifierSet
from ruamel.yaml import YAML

from tests.signing.conftest import listing, signed

PROJECT = Path(__file__).parents[2]
METADATA = tomllib.loads((PROJECT / "pyproject.toml").read_text())["project"]
CHOOSING, INSTALLING, VERIFYING = YAML(typ="safe").load(PROJECT / "action.yml")["runs"]["steps"]


def too_old(folder):
    """A folder for the PATH, in which every way to Python fails."""
    folder.mkdir()
    for name in ("python", "python3", "pip", "pip3", "pipx"):
        (folder / name).write_text("#!/bin/sh\necho This is Python 3.10 >&2\nexit 1\n")
        (folder / name).chmod(0o755)
    return folder


def package(folder):
    """A wheel that leads to the RoleMux under test, so that pip needs no network."""
    lines = {
        "here.pth": [str(PROJECT), *site.getsitepackages()],
        "here-1.dist-info/METADATA": ["Metadata-Version: 2.1", "Name: here", "Version: 1"],
        "here-1.dist-info/WHEEL": ["Wheel-Version: 1.0", "Root-Is-Purelib: true"],
        "here-1.dist-info/entry_points.txt": [
            "[console_scripts]",
            f"rolemux={METADATA['scripts']['rolemux']}",
        ],
        "here-1.dist-info/RECORD": [],
    }
    path = folder / "here-1-py3-none-any.whl"
    with zipfile.ZipFile(path, "w") as wheel:
        for name, content in lines.items():
            wheel.writestr(name, "\n".join(content))
    return path


def test_the_action_installs_and_verifies_with_a_python_of_its_own(author, keys, clone, tmp_path):
    listing(author, keys.ssh(author, "author"))
    signed(author)
    author.git("push", "-q", "origin", "main", "HEAD:refs/pull/1/head", "refs/rolemux/signatures")
    checkout, temp = clone("--depth=1"), tmp_path / "runner"
    checkout.write("venv.py", "raise SystemExit('The pull request ran its code')")
    temp.mkdir()
    runner = {
        "PATH": f"{too_old(tmp_path / 'old')}:{os.environ['PATH']}",
        "RUNNER_TEMP": str(temp),
        "GITHUB_ACTION_PATH": str(package(tmp_path)),
        "GITHUB_STEP_SUMMARY": str(tmp_path / "summary.md"),
    }
    expressions = {
        f"${{{{ steps.{CHOOSING['id']}.outputs.python-path }}}}": sys.executable,
        "${{ runner.temp }}": str(temp),
        "${{ inputs.base }}": "main",
        "${{ inputs.head }}": "refs/pull/1/head",
        "${{ inputs.not-author }}": "false",
    }

    for step in (INSTALLING, VERIFYING):
        given = {name: expressions.get(value, "") for name, value in step["env"].items()}
        folder = expressions.get(step.get("working-directory"), checkout.root)
        shell = ["bash", "-eo", "pipefail", "-c", step["run"]]
        subprocess.run(shell, cwd=folder, env=os.environ | runner | given, check=True)

    assert "Every commit is approved and signed" in (tmp_path / "summary.md").read_text()
    assert CHOOSING["with"]["python-version"] in SpecifierSet(METADATA["requires-python"])
