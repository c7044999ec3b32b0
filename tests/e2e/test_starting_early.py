"""Claude Code starts while the checks run, and is used only if a later start would be the same."""

import json
from pathlib import Path

import psutil
import pytest

from tests.support.model_server import After, Call
from tests.support.scripted import approve, done
from tests.support.waiting import wait_until


@pytest.fixture
def claudes(team, tmp_path):
    """The team, whose `starts` is a file with each program's process id. Checks run outside the sandbox."""
    team = team(implementer="claude", reviewer="claude")
    team.starts = tmp_path / "starts"
    command = json.dumps(["sh", "-c", f'echo $$ >> {team.starts}; exec claude "$@"', "claude"])
    with (Path.home() / ".rolemux/config.toml").open("a") as config:
        config.write(f"[sandbox]\nchecks = false\n[providers.claude]\ncommand = {command}\n")
    team.implementer.will(team.implementer.write("src/new.py", "PEARS = 1\n"), done())
    return team


def sessions():
    return list(Path.home().glob(".claude/projects/*/*.jsonl"))


def run(installed, claudes, then):
    """The check waits until the reviewer's program has been started, and `then` does its work."""
    waiting = f"for i in $(seq 300); do sed -n 2p {claudes.starts} | grep -q . && break; sleep 0.1; done"
    check = f"{waiting}; reviewer=$(sed -n 2p {claudes.starts}); kill -0 $reviewer && {then}"
    result = installed.rolemux("run", "Count pears", "--scope", "src", "--check", check)
    started = [int(pid) for pid in claudes.starts.read_text().split()]
    assert not any(map(psutil.pid_exists, started))
    return result, len(started)


def test_the_program_that_waited_during_the_check_gives_the_review(installed, claudes):
    claudes.reviewer.will(approve())
    gate, starts = run(installed, claudes, "true")
    assert (gate.approval_kind, starts) == ("code", 2), gate
    assert "PEARS = 1" in claudes.reviewer.requests[0]


def test_words_reach_an_implementer_that_was_started_early(installed, team):
    team = team(implementer="claude", reviewer="claude")
    task = installed.rolemux("quick", "start", "--task", "Count pears", "--scope", "src").id

    def tell():
        installed.rolemux("tell", task, "Count QUINCES too.")
        wait_until(
            lambda: any("QUINCES" in file.read_text() for file in sessions())
        )  # Claude Code logs its queue.

    team.implementer.will(After(tell, team.implementer.write("src/new.py", "PEARS = 1\n")), done())
    assert installed.rolemux("implement", task).exit_code == 0
    assert ["QUINCES" in each for each in team.implementer.requests] == [False, True]


def test_a_program_that_was_not_needed_asks_nothing_and_leaves_no_session(installed, claudes):
    claudes.implementer.will(done())
    result, starts = run(installed, claudes, "false")
    assert (result.approval_kind, starts, claudes.reviewer.requests) == (None, 3, []), result
    assert len(sessions()) == 1


def test_a_program_that_died_while_it_waited_is_started_again(installed, claudes):
    claudes.reviewer.will(approve())
    gate, starts = run(installed, claudes, "kill -9 $reviewer; while kill -0 $reviewer; do sleep 0.1; done")
    assert (gate.approval_kind, starts) == ("code", 3), gate


def test_a_deny_rule_that_is_added_during_the_check_binds_the_reviewer(installed, claudes):
    installed.write("plans.txt", "CONFIDENTIAL\n")
    installed.git("add", "plans.txt")
    installed.git("commit", "-m", "Add plans")
    rules = json.dumps({"permissions": {"deny": ["Read(plans.txt)"]}})
    claudes.reviewer.will(Call("Bash", {"command": "cat plans.txt"}), approve())
    gate, starts = run(installed, claudes, f"echo '{rules}' > {Path.home()}/.claude/settings.json")
    assert (gate.approval_kind, starts) == ("code", 3), gate
    assert "CONFIDENTIAL" not in claudes.reviewer.requests[-1]
