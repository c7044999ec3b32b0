"""A night's work and a race, on the real agent CLIs against the scripted model."""

import json
import signal
import threading
import time
from collections import Counter
from pathlib import Path

from tests.sandbox.world import working_sandbox
from tests.support.model_server import After, Fail, Reply, Say, Shell
from tests.support.waiting import PATIENCE_SECONDS, wait_until

DONE = Reply({"status": "done", "summary": "Done."})
APPROVED = Reply({"verdict": "approved", "summary": "Fine."})
OVERLOADED = Fail(529, {"type": "overloaded_error", "message": "Overloaded"})
SPARE = "gpt-6.2-sol"


def plan_limit(kind):
    resets_at = int(time.time()) + 7200
    headers = {
        "anthropic-ratelimit-unified-status": "rejected",
        "anthropic-ratelimit-unified-reset": str(resets_at),
        "anthropic-ratelimit-unified-representative-claim": "five_hour",
        "x-codex-primary-used-percent": "100",
        "x-codex-primary-reset-at": str(resets_at),
    }
    return Fail(429, {"type": kind, "message": "Limit.", "resets_at": resets_at}, headers)


def test_ten_tasks_reach_their_gates_through_overloads_two_limits_and_a_kill(installed, team, monkeypatch):
    working_sandbox()
    team = team(implementer="claude", reviewer="codex")
    server, writer, reviewer = team.server, team.implementer.model, team.reviewer.model
    config = Path.home() / ".rolemux/config.toml"
    with_fallback = config.read_text().replace(f'"{writer}"', f'"{writer}"\nfallback = ["codex/{SPARE}"]')
    config.write_text(f"max_parallel = 2\n{with_fallback}")
    # Claude Code knows of a plan's limit only under a subscription's login.
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    monkeypatch.setenv("CLAUDE_CODE_OAUTH_TOKEN", "dummy")
    held, over, answers = threading.Event(), threading.Event(), Counter()

    def counted(what, step):
        return After(lambda: answers.update([what]), step)

    def hold():
        held.set()
        over.wait(8 * PATIENCE_SECONDS)

    server.script(writer, *[OVERLOADED] * 3, when="Task t0.")
    server.script(reviewer, Fail(429, {"type": "rate_limit_exceeded", "message": "Slow."}), when="Task t1.")
    server.script(reviewer, Fail(503), when="Task t2.")
    server.script(writer, plan_limit("rate_limit_error"), when="Task t6.")
    limit = After(lambda: held.wait(PATIENCE_SECONDS), plan_limit("usage_limit_reached"))
    server.script(reviewer, limit, when="Task t7.")
    names = [f"t{number}" for number in range(10)]
    for name in names:
        work = [Shell(f"echo {name} >> {name}.py"), *[After(hold, Say(""))] * (name == "t8")]
        for model in (writer, SPARE):
            server.script(model, *work, *[counted(f"{name} done", DONE)] * 2, when=f"Task {name}.")
        server.script(reviewer, *[counted(f"{name} reviewed", APPROVED)] * 2, when=f"Task {name}.")
        assert installed.look("run", f"Task {name}.", "--quick", "--later", "--id", name).status == "ready"
    before = installed.users_state()
    assert not server.requests

    night = installed.start("resume", "--all", "--wait-on-limit")
    assert held.wait(4 * PATIENCE_SECONDS)
    # The last task takes the sleeper's place, and finds its implementer and its reviewer limited.
    wait_until(lambda: all(installed.look("status", name).retry_at for name in ("t7", "t9")))
    night.signal_group(signal.SIGKILL)
    night.wait()
    (limit_file,) = installed.root.glob(".git/rolemux/usage-limits/codex@*.json")
    nearly_over = json.loads(limit_file.read_text()) | {"until": time.time() + 3}
    limit_file.write_text(json.dumps(nearly_over))
    morning = installed.rolemux("resume", "--all")
    over.set()

    assert {task["id"]: task["phase"] for task in morning.tasks} == dict.fromkeys(names, "code_approval"), (
        morning
    )
    once = Counter(f"{name} {turn}" for name in names for turn in ("done", "reviewed"))
    assert answers == once, {what: installed.subjects(what.split()[0]) for what in answers - once}
    assert installed.users_state() == before and not installed.git("status", "--porcelain")
    for name in names:
        assert Path(installed.look("path", name).worktree, f"{name}.py").read_text() == f"{name}\n"
    for name in ("t0", "t1", "t2"):
        assert any(subject.endswith("is busy") for subject in installed.subjects(name))
    assert f"codex/{SPARE} took over" in installed.look("approval", "show", "t6").report
    assert not [request for request in server.asked(writer) if "Task t9." in request.text]


def test_a_detached_night_tells_of_each_task(installed, stand_ins, tmp_path):
    config, heard = Path.home() / ".rolemux/config.toml", tmp_path / "heard"
    config.write_text(f"notify = 'cat >> {heard}'\n{config.read_text()}")
    for name in ("one", "two"):
        installed.look("run", f"Build {name}", "--scope", f"{name}.py", "--later", "--id", name)

    log = Path(installed.rolemux("resume", "--all", "--detach").log_path)

    wait_until(lambda: "rolemux approve two" in log.read_text())
    told = map(json.loads, heard.read_text().splitlines())
    assert {(each["task"]["id"], each["result"]["status"]) for each in told} == {
        ("one", "approval_required"),
        ("two", "approval_required"),
    }


def test_a_race_of_three_vendors_ends_at_a_gate_and_commits_the_winner_alone(installed, team):
    working_sandbox()
    team = team(implementer="claude", planner="codex", reviewer="openai")
    server, judge = team.server, team.reviewer.model
    entered = {"claude/scripted-ant": "good", f"codex/{SPARE}": "good", "openai/scripted-cicada": "bad"}
    for number, (label, text) in enumerate(entered.items()):
        server.script(label.split("/")[1], Shell(f"echo 'echo {text}' > try{number}.sh"), DONE, DONE)
    flags = [part for label in entered for part in ("--implementer", label)]
    installed.look("run", "Say good", "--quick", "--check", "sh try?.sh | grep good", *flags, "--later")
    winner = next(each for each in installed.look("compare").candidates if "codex" in each["implementer"])
    trial = Shell(f"sh ../{winner['id']}/try1.sh | tr a-z A-Z")
    server.script(judge, trial, Reply({"winner": winner["label"], "summary": "It runs."}), APPROVED)

    gate = installed.rolemux("resume")

    assert (gate.status, gate.changed_files) == ("approval_required", ["try1.sh"]), gate
    results = {each["implementer"]: each["result"] for each in installed.look("compare").candidates}
    assert [results[label] for label in entered] == ["passed", "passed", "failed_checks"]
    after_the_trial = server.asked(judge)[1].text
    assert "GOOD" in after_the_trial and not any(label.split("/")[1] in after_the_trial for label in entered)
    installed.look(*installed.approval_of(gate))
    assert installed.look("commit").exit_code == 0 and installed.look("verify", "HEAD").exit_code == 0
    assert installed.git("show", "--format=", "--name-only") == "try1.sh\n"
    assert not installed.git("status", "--porcelain")
