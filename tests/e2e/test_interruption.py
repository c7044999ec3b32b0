"""Signals, kills, `cancel` and dying providers: real processes, and a stand-in for the agent CLI."""

import os
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from tests.support.waiting import is_running, wait_until

START = ("--task", "Build job", "--scope", "a.py", "--id", "job")
WHOLE_LOOP = ("run", *START)


def held_in_a_turn(installed, stand_ins, role, *arguments, turns=1):
    stand_ins.hold(role)
    command = installed.start(*arguments)
    stand_ins.wait_until_held(role, turns)
    return command


def held_in_a_check(installed, tmp_path):
    """The first time that it runs, the check hangs, with a child."""
    running = tmp_path / "running"
    with (Path.home() / ".rolemux/config.toml").open("a") as config:
        config.write(f"[sandbox]\nwritable = ['{tmp_path}']\n")
    check = f"if [ ! -e {running}.once ]; then touch {running}.once; sleep 600 & touch {running}; wait; fi"
    command = installed.start(*WHOLE_LOOP, "--check", check)
    wait_until(running.exists)
    return command


def sessions(stand_ins, role):
    return [entry["session"] for entry in stand_ins.logged("asked", role)]


def assert_interrupted(result):
    assert (result.exit_code, result.code, result.next_action) == (5, "INTERRUPTED", "retry"), result


@pytest.mark.parametrize("whole_group", [False, True], ids=["process", "group"])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP], ids=lambda each: each.name)
def test_a_signal_stops_the_turn_and_retry_finishes_only_that(installed, stand_ins, number, whole_group):
    command = held_in_a_turn(installed, stand_ins, "implementer", *WHOLE_LOOP)

    (command.signal_group if whole_group else command.send_signal)(number)

    stopped = command.result()
    assert_interrupted(stopped)
    assert stopped.changed_files == ["a.py"] and installed.processes() == []
    stand_ins.release("implementer")
    assert installed.look("retry", "job").status == "implemented"
    first, second = sessions(stand_ins, "implementer")
    assert first == second and sessions(stand_ins, "code-reviewer") == []


@pytest.mark.parametrize("whole_group", [False, True], ids=["process", "group"])
def test_a_killed_turn_reads_as_interrupted_and_keeps_its_usage(installed, stand_ins, whole_group):
    command = held_in_a_turn(installed, stand_ins, "implementer", *WHOLE_LOOP)
    wait_until(lambda: installed.look("usage", "job").totals["total_tokens"] == 240)
    family = command.descendants()

    (command.signal_group if whole_group else command.send_signal)(signal.SIGKILL)
    command.wait()

    status = installed.look("status", "job")
    assert (status.exit_code, status.status, status.failure["code"]) == (0, "failed", "INTERRUPTED")
    assert installed.look("list").tasks[0]["status"] == "failed"
    assert_interrupted(installed.look("wait", "job"))
    assert installed.look("usage", "job").totals["total_tokens"] == 240
    wait_until(lambda: not any(map(is_running, family)))
    stand_ins.release("implementer")
    assert installed.follow(status).changed_files == ["a.py"]
    totals = installed.look("usage", "job").totals
    assert (totals["requests"], totals["total_tokens"], totals["unreported_requests"]) == (2, 360, 0)


def test_a_signal_to_the_whole_tree_is_not_the_providers_failure(installed, stand_ins):
    command = held_in_a_turn(installed, stand_ins, "implementer", *WHOLE_LOOP)

    for pid in (command.pid, *command.descendants()):
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGTERM)

    assert_interrupted(command.result())


@pytest.mark.parametrize("trap", ["", "trap '' INT;"], ids=["filter ends", "filter outlives git"])
def test_ctrl_c_that_ends_a_git_command_is_an_interruption(installed, stand_ins, tmp_path, trap):
    hashing = tmp_path / "hashing"
    installed.commit({".gitattributes": "a.py filter=slow\n"})
    installed.git("config", "filter.slow.clean", f"{trap} touch {hashing}; sleep 600")
    installed.write("a.py", "a = 'edited'\n")
    command = installed.start(*WHOLE_LOOP)
    wait_until(hashing.exists)

    command.signal_group(signal.SIGINT)

    assert command.result().code == "INTERRUPTED"


def test_ctrl_c_ends_a_git_command_that_is_outside_the_process_group(installed, stand_ins, tmp_path):
    connecting = tmp_path / "connecting"
    installed.git("remote", "add", "origin", str(installed.root))
    installed.git("config", "remote.origin.uploadpack", f"touch {connecting}; cat >/dev/null; :")
    command = installed.start("pull")
    wait_until(connecting.exists)

    command.signal_group(signal.SIGINT)

    assert command.result().code == "INTERRUPTED"
    installed.wait_until_nothing_runs()


def test_a_kill_during_the_fix_does_not_ask_for_the_verdict_again(installed, stand_ins):
    installed.look("quick", "start", *START)
    installed.look("implement", "job")
    command = held_in_a_turn(installed, stand_ins, "implementer", "code", "review", "job")
    command.kill()
    command.wait()
    stand_ins.release("implementer")

    fixed = installed.rolemux("retry", "job")

    assert (fixed.status, fixed.review_round, len(sessions(stand_ins, "code-reviewer"))) == ("fixed", 1, 1)
    assert not stand_ins.logged("overlapped")


def test_a_check_and_its_children_die_with_rolemux(installed, stand_ins, tmp_path):
    command = held_in_a_check(installed, tmp_path)

    command.kill()

    installed.wait_until_nothing_runs()
    assert installed.rolemux("resume", "job").status == "approval_required"


def test_cancel_stops_a_turn_at_no_cost_of_a_round(installed, stand_ins):
    command = held_in_a_turn(installed, stand_ins, "code-reviewer", *WHOLE_LOOP)

    cancelled = installed.rolemux("cancel", "job")

    assert (cancelled.exit_code, cancelled.next_action, cancelled.review_round) == (0, "retry", 0), cancelled
    assert_interrupted(command.result())
    assert installed.processes() == [] and "IDLE" in installed.look("cancel", "job").advisories
    stand_ins.release("code-reviewer")
    assert installed.look("resume", "job").review_round == 2
    assert len(set(sessions(stand_ins, "code-reviewer"))) == 1


def test_a_cancelled_check_has_not_failed(installed, stand_ins, tmp_path):
    command = held_in_a_check(installed, tmp_path)
    assert installed.look("status", "job").role == "checks"

    cancelled = installed.look("cancel", "job")

    assert_interrupted(command.result())
    assert (cancelled.phase, cancelled.failed_check, installed.processes()) == ("code_review", None, [])
    assert len(sessions(stand_ins, "implementer")) == 1


@pytest.mark.parametrize("how", ["cancel", "interrupt", "interrupt a thread"])
def test_stopping_a_plans_run_stops_every_unit_and_starts_no_other(installed, stand_ins, how):
    installed.look(*installed.approval_of(installed.look("run", "Build job", "--id", "job")))
    command = held_in_a_turn(installed, stand_ins, "implementer", "resume", "job", turns=2)

    if how == "cancel":
        assert installed.look("cancel", "job").exit_code == 0
    elif how == "interrupt" or sys.platform != "linux":
        command.signal_group(signal.SIGINT)
    else:  # The kernel may hand a signal to any thread. Linux prefers the one that it was sent to.
        others = [each.id for each in psutil.Process(command.pid).threads() if each.id != command.pid]
        os.kill(others[-1], signal.SIGINT)

    assert_interrupted(command.result())
    units = {unit["id"]: unit["status"] for unit in installed.look("plan", "graph", "job").units}
    assert units == {"left": "failed", "right": "failed", "last": "not_started"}
    assert installed.processes() == []
    stand_ins.release("implementer")
    assert installed.look("resume", "job").approval_task_id == "job--integration"
    assert len(set(sessions(stand_ins, "implementer"))) == 2


def test_a_provider_that_exits_while_its_child_holds_the_pipe_ends_the_operation(installed, stand_ins):
    stand_ins.crash("implementer")

    failed = installed.rolemux(*WHOLE_LOOP)

    assert (failed.exit_code, failed.code, failed.changed_files) == (5, "PROVIDER_UNAVAILABLE", ["a.py"])
    assert installed.processes() == []
    stand_ins.release("implementer")
    assert installed.follow(failed).status == "implemented" and installed.processes() == []


def test_a_host_that_stops_listening_does_not_break_the_operation(installed, stand_ins):
    command = held_in_a_turn(installed, stand_ins, "implementer", *WHOLE_LOOP)
    command.stdout.close()
    command.stderr.close()

    stand_ins.release("implementer")

    command.wait()
    assert installed.look("status", "job").status == "approval_required"


@pytest.mark.parametrize("ref", ["refs/rolemux/tasks/job", "refs/rolemux-local/job"])
def test_a_ref_lock_that_a_killed_writer_left_heals(installed, stand_ins, ref):
    installed.look("quick", "start", *START)
    installed.write("notes.txt", "An edit, so that the baseline is written again.\n")
    lock = installed.root / ".git" / f"{ref}.lock"
    lock.touch()
    os.utime(lock, (time.time() - 2.5,) * 2)

    assert installed.rolemux("implement", "job").status == "implemented"
    assert not lock.exists()
