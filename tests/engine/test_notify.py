import json
import shutil
import sys
from pathlib import Path

import pytest

from tests.support.scripted import approve, ask, done, fail, reject, write


@pytest.fixture
def heard(project, tmp_path):
    """What `notify` has been given."""
    file = tmp_path / "heard"
    file.touch()
    project.configure(f"notify = 'cat >> {file}'")
    return lambda: [json.loads(line) for line in file.read_text().splitlines()]


def run(project, *options):
    return project.rolemux("run", "Change a", "--scope", "a.py", "--id", "job", *options)


def test_a_run_tells_of_its_gate_once(project, heard):
    project.implementer.will(write("a.py", "a = 2\n"), done(), write("a.py", "a = 3\n"), done())
    project.reviewer.will(reject("Three."), approve("F1"))

    gate = run(project, "--check", "true")
    project.rolemux("resume", "job")

    assert heard() == [gate.json]


def test_a_question_stays_text_and_a_step_tells_of_its_failure(project, heard):
    question = "Use `touch ran` or $(touch ran)?'; touch ran; '"
    project.implementer.will(ask(question), fail("AUTH_REQUIRED"))

    run(project)
    project.rolemux("implement", "answer", "job", "--answer", "Neither.")

    asked, failed = heard()
    assert asked["result"]["question"] == question and not (project.root / "ran").exists()
    assert (failed["command"], failed["error"]["code"]) == ("implement-answer", "AUTH_REQUIRED")


@pytest.mark.parametrize("command", ["echo no display >&2; exit 4", "no-such-program", "sleep 60"])
def test_its_failure_is_only_an_advisory(project, command, monkeypatch):
    monkeypatch.setattr("rolemux.engine.notifying._TIMEOUT_SECONDS", 0.3)
    project.configure(f"notify = '{command}'")
    project.implementer.will(ask("Which?"))

    asked = run(project)

    assert (asked.exit_code, asked.question) == (3, "Which?") and "NOTIFY_FAILED" in asked.advisories


def test_a_repositorys_command_waits_for_trust_and_never_runs_the_tasks_own_files(project, tmp_path):
    told = tmp_path / "told"
    project.configure("[worktree]\ndefault = true")
    project.commit({".rolemux.toml": "notify = 'sh tell.sh'\n", "tell.sh": f"echo checkout > {told}\n"})
    project.implementer.will(write("tell.sh", f"echo task > {told}\n"), ask("Which?"), ask("And then?"))

    first = project.rolemux("run", "Change it", "--quick", "--id", "job")
    assert "UNTRUSTED" in first.advisories and not told.exists()
    project.rolemux("trust", "--human-confirmed")
    project.rolemux("tell", "job", "That one.")

    assert told.read_text() == "checkout\n"


def test_the_manuals_desktop_example_hands_over_one_line(project, tmp_path, monkeypatch):
    if not shutil.which("jq") or sys.platform != "linux":
        pytest.skip("it needs jq and GNU xargs")
    manual = (Path(__file__).parents[2] / "docs/unattended.md").read_text()
    project.configure(next(line for line in manual.splitlines() if "notify-send" in line))
    (tmp_path / "notify-send").write_text(f'#!/bin/sh\nprintf "%s|" "$@" > {tmp_path}/shown\n')
    (tmp_path / "notify-send").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    project.implementer.will(ask("Which?"))

    run(project)

    assert (tmp_path / "shown").read_text() == "--|RoleMux|job: needs_input|"


def test_an_empty_command_turns_it_off(project, heard):
    project.write(".rolemux.toml", 'notify = ""\n')
    project.implementer.will(ask("Which?"))

    assert run(project).status == "needs_input" and not heard()
