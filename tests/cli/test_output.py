import json
import shlex
import subprocess
import sys

import pytest

from rolemux import __version__
from rolemux.cli import COMMANDS
from tests.support.scripted import ask, done, reject, write


def test_help_lists_every_command_and_version_is_the_packages(repository):
    listed = repository.printed("help", "--all")[1]

    assert all(f"\n  {name} " in listed for name in COMMANDS)
    assert "--scope" in repository.rolemux("help", "quick", "start").help
    assert "--scope" in repository.rolemux("quick", "start", "--help").help
    assert repository.printed("--version")[1] == f"rolemux {__version__}\n"
    assert repository.rolemux("version").version == __version__


def test_a_steps_json_is_small_and_alone_on_stdout(project):
    project.implementer.will(*(write(f"src/module_{number}.py", "x\n") for number in range(40)), done())

    _, stdout, stderr = project.printed("implement", project.started(scope="src"), "--json")

    assert len(stdout) <= 700 and json.loads(stdout)["result"]["changed_count"] == 40
    assert "Ask the implementer" in stderr


@pytest.mark.parametrize("folder", ["src/reports/exporting/formats", "src/報告/書き出し"])
@pytest.mark.parametrize("count", [2, 6, 12])
def test_long_paths_do_not_make_a_steps_json_large(project, folder, count):
    paths = sorted(f"{folder}/writer_{number}.py" for number in range(count))
    project.implementer.will(*(write(path, "x\n") for path in paths), done())

    task = "export-the-monthly-reports"
    start = ("quick", "start", "--task", "Export", "--id", task, "--scope", ",".join(paths))
    printed = [project.printed(*step, "--json")[1] for step in (start, ("implement", task))]

    assert max(len(each.encode()) for each in printed) <= 700
    started, implemented = (json.loads(each)["result"] for each in printed)
    assert started.get("scope") == paths or started["scope_count"] == count > 2
    assert implemented.get("changed_files") == paths or implemented["changed_count"] == count > 2
    whole = project.rolemux("status", task, "--full")
    assert whole.scope == whole.changed_files == paths


def test_a_person_is_told_what_to_do_next(project):
    project.implementer.will(write("a.py", "a = 2\n"), done())
    task = project.implemented()

    assert project.printed("status", task)[1].endswith(f"Next: rolemux code review {task}\n")
    for command in (["list"], ["log", task], ["usage", task], ["budget", "show", task]):
        assert project.printed(*command)[1].endswith(f"Next: rolemux status {task}\n")


def test_no_text_from_a_user_or_a_model_can_drive_the_terminal(project):
    hostile = "\x1b]0;title\x07\x9b2J\u202e"
    project.implementer.will(write("a.py", "a = 2\n"), done(hostile), ask(hostile))
    project.reviewer.will(reject(hostile))
    task = project.implemented(hostile)

    commands = (
        ["code", "review", task],
        ["status", task, "--full"],
        ["list"],
        ["log", task],
        ["status", hostile],
    )
    for command in commands:
        _, stdout, stderr = project.printed(*command)
        assert "\\x1b]0;title" in stdout + stderr and not set("\x1b\x07\x9b\u202e") & set(stdout + stderr)


def test_looking_changes_nothing_and_exits_0_whatever_it_reports(project):
    gate = project.at_gate()
    stored = project.stored_state()

    for command in (["status"], ["approval", "show"], ["log"], ["diff"], ["usage"], ["budget", "show"]):
        assert project.rolemux(*command, gate.id).exit_code == 0
    assert project.stored_state() == stored


def test_a_gates_report_keeps_its_sections_apart_and_drops_its_fences(project):
    printed = project.printed("approval", "show", project.at_gate().id)[1]

    assert "\n\nFiles\n  M  a.py  +1 -1\n" in printed and "```" not in printed


def test_only_what_looks_like_a_credential_is_hidden(project, monkeypatch):
    names = {
        "CACHE_KEY": "33554432",
        "PROJECT_KEY": "my-project",
        "DB_PASSWORD": "postgres",
        "A_TOKEN": 'x"8-secret',
    }
    for name, value in names.items():
        monkeypatch.setenv(name, value)

    task = project.started(" ".join(names.values()), "--id", "my-project")

    assert project.rolemux("status", task, "--full").text == "33554432 my-project postgres $A_TOKEN"
    assert project.rolemux("budget", "show", task).roles["implementer"]["max_output_bytes"] == 33554432


def test_a_closed_stream_gives_no_traceback(repository):
    rolemux = shlex.join([sys.executable, "-m", "rolemux"])
    start = "quick start --scope a.py --task-file - <&-"

    for command in ("status nope --json | true", "list --json >&-", start):
        done = subprocess.run(f"{rolemux} {command}", shell=True, cwd=repository.root, capture_output=True)
        assert b"Traceback" not in done.stderr, command
    assert b"Standard input is closed" in done.stderr


def test_the_short_help_fits_a_screen_and_a_guess_gets_a_sensible_offer(project):
    lines = project.printed("--help")[1].splitlines()
    names = [line.split()[0] for line in lines if line.startswith("  ") and line.split()[0] in COMMANDS]

    assert names[:3] == ["run", "status", "diff"] and len(names) <= 15 and "retry" not in names
    assert len(lines) < 24 and "help --all" in lines[-1]
    assert "Did you mean 'status'?" in project.rolemux("show").error["message"]
    assert "Did you mean 'commit'?" in project.rolemux("comit").error["message"]
    assert "Did you mean" not in project.rolemux("fish").error["message"]
