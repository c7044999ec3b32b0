"""What git's hooks, filters and helpers do with its pipes."""

import os
import signal

from rolemux.gitstore.git import run_git
from tests.support.waiting import is_running

MORE_THAN_A_PIPE_HOLDS = bytes(range(256)) * 8192


def as_git_command(script):
    return "-c", f"alias.scripted=!{script}", "scripted"


def test_commit_does_not_wait_for_a_hooks_background_job(project, tmp_path):
    gate = project.at_gate()
    project.decide(gate)
    project.hook("post-commit", f"sleep 60 &\necho $! > {tmp_path}/job")

    committed = project.rolemux("commit", gate.id)

    job = int((tmp_path / "job").read_text())
    assert is_running(job)
    os.kill(job, signal.SIGKILL)
    assert committed.exit_code == 0 and project.git("show", "HEAD:a.py") == "a = 2\n"


def test_all_that_git_said_is_kept_while_another_process_holds_its_pipes(repository, tmp_path):
    script = f"sleep 60 & echo $! > {tmp_path}/job; tee /dev/stderr; exit 3"

    done = run_git(repository.root, *as_git_command(script), stdin=MORE_THAN_A_PIPE_HOLDS)

    job = int((tmp_path / "job").read_text())
    assert is_running(job)
    os.kill(job, signal.SIGKILL)
    assert (done.returncode, done.stdout, done.stderr) == (3, MORE_THAN_A_PIPE_HOLDS, MORE_THAN_A_PIPE_HOLDS)


def test_a_git_that_fails_before_reading_its_input_is_heard(repository):
    done = run_git(repository.root, "hash-object", "--no-such-option", stdin=MORE_THAN_A_PIPE_HOLDS)

    assert done.returncode == 129 and b"no-such-option" in done.stderr
