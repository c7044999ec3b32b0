"""The completion scripts, in the shells themselves."""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

_IN_BASH = """
eval "$1"; shift
function=$(complete -p rolemux | sed 's/.*-F \\([^ ]*\\).*/\\1/')
COMP_WORDS=(rolemux "$@"); COMP_CWORD=$#
$function rolemux; echo "${COMPREPLY[@]}"
"""


@pytest.fixture
def shell(project, monkeypatch):
    monkeypatch.setenv("PATH", os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]))
    project.started("Change a", "--id", "fix-parser")
    project.started("Change b", "--id", "add-export", scope="src")

    def run(*command):
        return subprocess.run(command, cwd=project.root, capture_output=True, text=True, check=True).stdout

    return run


def test_bash_completes_commands_task_ids_and_values(shell):
    expected = {
        "conf": "configure",
        "status ''": "add-export fix-parser",
        "code review f": "fix-parser",
        "implement f": "fix-parser",
        "implement a": "answer add-export",
        "implement --detach f": "fix-parser",
        "implement fix-parser --de": "--detach",
        "implement answer f": "fix-parser",
        "configure --role code": "code-reviewer",
        "resume f": "fix-parser",
        "review --id a": "add-export",
        "amend fix-parser --role i": "implementer",
        "amend fix-parser --runner cl": "claude",
        "budget extend fix-parser --role c": "code-reviewer",
        "install --hosts cop": "copilot",
    }
    bash = ("bash", "-c", _IN_BASH, "-", shell("rolemux", "completion", "bash"))

    found = {line: shell(*bash, *shlex.split(line)).strip() for line in expected}

    assert found == expected


@pytest.mark.skipif(not shutil.which("fish"), reason="fish is not installed")
def test_fish_completes_task_ids_and_files(shell):
    lines = ("status f", "configure --from not", "run --task-file not", "ask -c not")
    script = "; ".join(["rolemux completion fish | source", *(f"complete -C 'rolemux {at}'" for at in lines)])

    assert shell("fish", "-c", script).split() == ["fix-parser", "notes.txt", "notes.txt", "notes.txt"]
