import os
import subprocess
import sys
import threading

import pytest

from rolemux.process import child as child_module
from rolemux.process.environment import agent_env
from rolemux.process.shell import capture, run_shell
from rolemux.providers.agent_process import json_lines, run_agent
from rolemux.providers.protocol import Failed, Output, Reply, Turn
from rolemux.tasks.roles import Profile
from tests.support.waiting import is_running, wait_until

# Leaves four descendants that hold stdout and ignore SIGTERM or hide in one way each, and lists them.
FAMILY = """
import os, subprocess, sys, time
stubborn = ["/bin/sh", "-c", "trap '' TERM; echo; exec sleep 300"]
ways = [{}, {"start_new_session": True}, {"env": {}, "process_group": 0}]
family = [subprocess.Popen(["/bin/sleep", "300"], **way) for way in ways]
if "stubborn" in sys.argv:
    family.append(subprocess.Popen(stubborn, stdout=subprocess.PIPE, start_new_session=True, env={}))
    family[-1].stdout.readline()
pids = " ".join(map(str, [os.getpid(), *(each.pid for each in family)]))
open("pids.new", "w").write(pids)
os.rename("pids.new", "pids")
print(pids, flush=True)
time.sleep(300 if "stay" in sys.argv else 0)
"""


@pytest.fixture
def turn(tmp_path):
    profile = Profile("claude", "model")
    return Turn(
        profile=profile, instructions="", prompt="", root=tmp_path, scratch=tmp_path, transcripts=tmp_path
    )


def replies(child):
    yield from (Reply(line.decode()) for line in child.lines())


def python(code, *arguments):
    return [sys.executable, "-S", "-c", code, *arguments]


def survivors(pids):
    return [pid for pid in map(int, pids.split()) if is_running(pid)]


def shell(command, folder, timeout=0, stop=None):
    return run_shell(command, cwd=folder, timeout=timeout, stop=stop or threading.Event(), scratch=folder)


def test_a_program_that_exits_takes_along_the_children_that_hold_its_pipe(turn):
    [pids] = run_agent(python(FAMILY), turn, replies)

    assert survivors(pids.text) == []


def test_stopping_ends_even_a_descendant_that_hides_and_ignores_sigterm(turn):
    events = run_agent(python(FAMILY, "stay", "stubborn"), turn, replies)
    pids = next(events).text
    turn.stop.set()

    assert list(events) == []
    assert survivors(pids) == []


def test_closing_the_stream_ends_the_family(turn):
    events = run_agent(python(FAMILY, "stay"), turn, replies)
    pids = next(events).text
    events.close()

    assert survivors(pids) == []


def test_after_sigkill_the_next_run_starts_only_once_the_old_family_is_dead(tmp_path):
    (tmp_path / "psutil.py").write_text("open('/dev/null/the-repository-was-imported')")
    (tmp_path / "family.txt").write_text(FAMILY)
    parent = (
        "import sys, threading, pathlib; from rolemux.process.shell import run_shell; "
        "here = pathlib.Path.cwd(); "
        "run_shell(sys.argv[1], cwd=here, timeout=0, stop=threading.Event(), scratch=here)"
    )
    command = f"'{sys.executable}' family.txt stay stubborn"
    with subprocess.Popen([sys.executable, "-P", "-c", parent, command], cwd=tmp_path) as rolemux:
        wait_until((tmp_path / "pids").exists)
        rolemux.kill()

    assert shell("true", tmp_path).exit_code == 0
    assert survivors((tmp_path / "pids").read_text()) == []


def test_large_input_and_noisy_stderr_do_not_deadlock(turn):
    echo = "import sys; sys.stderr.write('e' * 500000 + 'END'); sys.stdout.writelines(sys.stdin)"
    text = "é line\n" * 100_000

    def converse(child):
        child.send(text, last=True)
        yield Reply(b"".join(child.lines()).decode())
        yield Reply(child.stderr)

    echoed, stderr = run_agent(python(echo), turn, converse)

    assert echoed.text == text
    assert stderr.text.endswith("END") and len(stderr.text) < 5000


def test_a_program_may_leave_its_input_unread():
    assert capture(["sh", "-c", "echo no >&2; exit 3"], stdin="x" * 2_000_000).exit_code == 3


def test_a_conversation_goes_both_ways_and_skips_what_is_not_json(turn):
    def converse(child):
        child.send('banner\n[1]\n{"n": 1, "cut": "\\ud83d"}\n')
        for output, message in json_lines(child):
            yield output
            if message.get("n") == 1:
                child.send('{"n": 2}\n')
            elif message:
                return

    assert list(run_agent(["cat"], turn, converse)) == [Output(7), Output(4), Output(26), Output(9)]


def test_an_endless_line_is_too_large(turn, monkeypatch):
    monkeypatch.setattr(child_module, "MAX_EVENT_BYTES", 100_000)

    [failure] = run_agent(["cat", "/dev/zero"], turn, replies)

    assert failure.code == "TOO_LARGE"


def test_a_missing_program_is_unavailable(turn):
    [failure] = run_agent(["no-such-agent"], turn, replies)

    assert isinstance(failure, Failed) and failure.code == "PROVIDER_UNAVAILABLE"
    assert "no-such-agent" in failure.message


def test_a_question_that_hangs_times_out():
    with pytest.raises(TimeoutError):
        capture(["sleep", "300"], timeout=0.05)


def test_a_check_gets_no_input_and_its_output_is_merged(tmp_path):
    result = shell("cat; echo out; printf 'err\\377\\n' >&2; exit 4", tmp_path)

    assert (result.exit_code, result.output, result.timed_out) == (4, "out\nerr\ufffd\n", False)


def test_a_long_output_keeps_its_head_and_tail(tmp_path):
    output = shell("seq 1 200000", tmp_path).output

    assert output.startswith("1\n2\n") and output.endswith("199999\n200000\n")
    assert "bytes of output cut here" in output and len(output) < 40_000


def test_a_check_that_times_out_fails_even_if_it_exits_cleanly(tmp_path):
    result = shell("trap 'exit 0' TERM; sleep 300", tmp_path, timeout=0.1)

    assert result.timed_out and result.exit_code != 0


def test_a_stopped_check_does_not_start(tmp_path):
    stop = threading.Event()
    stop.set()
    result = shell("touch ran", tmp_path, stop=stop)

    assert result.exit_code != 0 and not result.timed_out
    assert not (tmp_path / "ran").exists()


def test_a_worker_gets_the_users_settings_but_not_the_hosts_session(tmp_path, monkeypatch):
    inherited = {"CLAUDECODE": "1", "CODEX_THREAD_ID": "t", "GIT_DIR": "/x", "GIT_INDEX_FILE": "/x"}
    own = {"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "my.key", "GIT_CONFIG_VALUE_0": "kept"}
    for name, value in (inherited | own | {"MY_API_KEY": "sk-very-secret"}).items():
        monkeypatch.setenv(name, value)

    lines = shell("env; git config my.key", tmp_path).output.splitlines()

    assert {"ROLEMUX_WORKER=1", "kept", "MY_API_KEY=$MY_API_KEY"} <= set(lines)
    assert not {line.partition("=")[0] for line in lines} & set(inherited)


@pytest.mark.parametrize(
    ("given", "exempt"),
    [
        ({}, None),
        ({"ALL_PROXY": "p", "no_proxy": "*"}, "*"),
        (
            {"https_proxy": "p", "no_proxy": "a.test, localhost", "NO_PROXY": "b.test"},
            "a.test,localhost,b.test,127.0.0.1,::1,0.0.0.0",
        ),
    ],
)
def test_an_agent_keeps_the_users_proxy_and_its_exceptions(given, exempt):
    env = agent_env(given)

    assert (env.get("no_proxy"), env.get("NO_PROXY")) == (exempt, exempt)
    assert all(env[name] == "p" for name, value in given.items() if value == "p")


def test_a_workers_git_leaves_the_index_alone(tmp_path):
    subprocess.run("git init -q; echo a > a; git add a; git commit -qm a", shell=True, cwd=tmp_path)
    os.utime(tmp_path / "a", (1, 1))
    index = (tmp_path / ".git/index").read_bytes()

    assert shell("git status && git diff", tmp_path).exit_code == 0
    assert (tmp_path / ".git/index").read_bytes() == index


def test_reading_on_after_the_program_has_exited_ends_at_once(tmp_path):
    with child_module.Child(["echo", "done"], cwd=tmp_path, timeout=60) as child:
        assert list(child.lines()) == [b"done\n"]
        assert list(child.chunks()) == []
