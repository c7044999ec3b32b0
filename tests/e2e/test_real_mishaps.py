"""Kills, limits, lost sessions and stray writes, with the real Claude Code and the real Codex."""

import shutil
import threading
import time
from pathlib import Path

import pytest

from rolemux.workspace.workspace import timestamp
from tests.e2e.team import TOKENS_PER_REQUEST
from tests.support.model_server import After, Fail, Shell
from tests.support.scripted import approve, done, reject
from tests.support.waiting import PATIENCE_SECONDS, is_running, wait_until


@pytest.fixture(params=["claude", "codex"])
def cli(request):
    return request.param


@pytest.fixture
def agents(team, cli):
    return team(implementer=cli, reviewer=cli)


def configure(before="", after=""):
    config = Path.home() / ".rolemux/config.toml"
    config.write_text(f"{before}\n{config.read_text()}\n{after}")


def started(installed, *options, scope="src"):
    result = installed.look("quick", "start", "--task", "Count apples", "--scope", scope, *options)
    assert result.status == "ready", result
    return result.id


def session_of(installed, task):
    return installed.look("status", task, "--full").sessions["implementer"]["id"]


def test_after_sigkill_nothing_runs_on_and_retry_resumes_the_session(installed, agents):
    author, trees = agents.implementer, Path.home() / ".rolemux/worktrees"
    installed.commit({"slow.sh": "touch src/running; exec sleep 600\n"})
    author.will(author.write("src/new.py", "BEFORE_THE_KILL = 1\n"), Shell("sh slow.sh"), done())
    task = started(installed, "--check", "sh slow.sh")
    command = installed.start("implement", task)
    wait_until(lambda: list(trees.glob("*/*/src/running")))
    wait_until(lambda: installed.look("usage", task).totals["total_tokens"])
    family, session = command.descendants(), session_of(installed, task)

    command.kill()
    command.wait()

    status = installed.look("status", task)
    assert (status.failure["code"], status.next_action) == ("INTERRUPTED", "retry")
    wait_until(lambda: not any(map(is_running, family)))
    next(trees.glob("*/*/src/running")).unlink()
    resumed = installed.follow(status)
    assert (resumed.status, resumed.changed_files) == ("implemented", ["src/new.py"]), resumed
    assert session_of(installed, task) == session and "BEFORE_THE_KILL" in author.requests[-1]
    assert installed.look("usage", task).totals["total_tokens"] == 3 * TOKENS_PER_REQUEST
    assert installed.processes() == []


def test_a_file_that_the_shell_moves_out_of_the_scope_is_named(installed, agents):
    agents.implementer.will(Shell("mv src/b.py moved_out.py; rm notes.txt"), done())

    result = installed.rolemux("implement", started(installed))

    assert (result.changed_files, result.out_of_scope) == (["src/b.py"], ["moved_out.py"]), result
    assert installed.read("notes.txt") == "notes\n"


def test_a_token_cap_stops_a_turn_while_it_streams(installed, agents):
    configure(before=f"task_max_tokens = {TOKENS_PER_REQUEST + 1}")
    author, stopped_it = agents.implementer, threading.Event()
    writes = [author.write(f"src/{name}.py", "x = 1\n") for name in ("one", "two")]
    author.will(*writes, After(lambda: stopped_it.wait(PATIENCE_SECONDS), done()))
    task = started(installed)

    stopped = installed.rolemux("implement", task)
    stopped_it.set()

    assert (stopped.exit_code, stopped.status, stopped.limit) == (5, "budget_exhausted", "task_max_tokens")
    assert installed.look("usage", task).totals["total_tokens"] == 2 * TOKENS_PER_REQUEST
    assert installed.processes() == []


def test_what_a_check_writes_outside_the_scope_is_named_and_stays_out_of_the_checkout(installed, agents):
    author, check = agents.implementer, "echo stray >> notes.txt"
    author.will(author.write("src/new.py", "new = 1\n"), Shell(check), done())
    task = started(installed, "--check", check)

    result = installed.rolemux("implement", task)
    agents.reviewer.will(approve())
    gate = installed.follow(result)

    assert (result.out_of_scope, gate.out_of_scope) == (None, ["notes.txt"]), gate
    assert gate.changed_files == ["src/new.py"] and installed.read("notes.txt") == "notes\n"
    assert "+stray" not in agents.reviewer.requests[-1]


def test_a_reviewer_cannot_write_on_its_first_turn_or_a_resumed_one(installed, agents):
    author, reviewer = agents.implementer, agents.reviewer
    author.will(
        author.write("src/new.py", "new = 1\n"), done(), author.write("src/new.py", "new = 2\n"), done()
    )
    attempts = [reviewer.write("src/by_reviewer.py", "x = 1\n"), Shell("echo x > src/new.py")]
    reviewer.will(*attempts, reject("Make it two."), *attempts, approve("F1"))

    gate = installed.rolemux("run", "Count apples", "--scope", "src")

    assert (gate.status, gate.review_round, len(reviewer.requests)) == ("approval_required", 2, 6), gate
    assert installed.git("status", "--short") == "?? src/new.py\n"
    assert installed.read("src/new.py") == "new = 2\n"


def test_a_plan_limit_says_when_to_retry_and_costs_no_round(installed, agents, cli, home, monkeypatch):
    resets_at = int(time.time()) + 7200
    headers = {
        "anthropic-ratelimit-unified-status": "rejected",
        "anthropic-ratelimit-unified-reset": str(resets_at),
        "anthropic-ratelimit-unified-representative-claim": "five_hour",
        "x-codex-primary-used-percent": "100",
        "x-codex-primary-reset-at": str(resets_at),
    }
    kind = {"claude": "rate_limit_error", "codex": "usage_limit_reached"}[cli]
    # Claude Code knows of a plan only under a subscription's login.
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    monkeypatch.setenv("CLAUDE_CODE_OAUTH_TOKEN", "dummy")
    agents.reviewer.will(Fail(429, {"type": kind, "message": "Limit.", "resets_at": resets_at}, headers))
    installed.write("a.py", "a = 2\n")

    limited = installed.rolemux("review")
    agents.reviewer.will(approve())
    retried = installed.follow(limited)

    assert (limited.exit_code, limited.code, limited.review_round) == (5, "RATE_LIMITED", 0), limited
    assert limited.error["retry_at"] == timestamp(resets_at) and limited.error["retryable"]
    assert (retried.status, retried.review_round) == ("approval_required", 1), retried


def test_a_lost_session_is_replaced_only_when_asked(installed, agents, cli, home):
    author = agents.implementer
    author.will(
        author.write("src/new.py", "new = 1\n"), done(), author.write("src/new.py", "new = 2\n"), done()
    )
    agents.reviewer.will(reject("Make it two."))
    task = started(installed)
    installed.rolemux("implement", task)
    session, asked = session_of(installed, task), len(author.requests)
    shutil.rmtree(home / {"claude": ".claude/projects", "codex": ".codex/sessions"}[cli])

    lost = installed.rolemux("code", "review", task)

    assert (lost.exit_code, lost.code, len(author.requests)) == (5, "SESSION_LOST", asked), lost
    assert lost.next_command == f"rolemux retry {task} --fresh-session --json"
    fixed = installed.follow(lost)
    assert (fixed.status, fixed.review_round) == ("fixed", 1), fixed
    assert session_of(installed, task) != session and installed.read("src/new.py") == "new = 2\n"
    assert all(text in author.requests[asked] for text in ("Count apples", "Make it two.", "src/new.py"))
