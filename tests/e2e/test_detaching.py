"""Long turns under an impatient host: `--detach`, `wait`, `status` and `in_flight`."""

import signal

import psutil

from tests.e2e.driving import ROLEMUX, Running
from tests.support.waiting import wait_until

START = ("--task", "Build job", "--scope", "a.py", "--id", "job")


def detached(installed, stand_ins, role, *arguments, turns=1):
    """The command returns, with its pipes closed, although the turn cannot end."""
    stand_ins.hold(role)
    result = installed.rolemux(*arguments, "--detach")
    assert (result.exit_code, result.status, result.next_action) == (0, "in_flight", "wait"), result
    stand_ins.wait_until_held(role, turns)
    return result


def worker(installed):
    [found] = [each for each in installed.processes() if "rolemux.commands.driving" in each.cmdline()]
    return found


def test_a_busy_task_says_who_works_on_it_and_refuses_a_second_command(installed, stand_ins):
    installed.look("quick", "start", *START)
    detached(installed, stand_ins, "implementer", "implement", "job")
    wait_until(lambda: installed.look("status", "job").last_activity == "Write a.py")
    wait_until(lambda: installed.look("status", "job").elapsed_seconds)
    before = installed.stored_state()

    status = installed.rolemux("status", "job")

    assert (status.exit_code, status.status) == (0, "in_flight")
    assert (status.role, status.model) == ("implementer", "claude/implementer")
    assert "implementer" in (for_a_person := installed.printed("status", "job")[1])
    assert "Write a.py" in for_a_person
    for words in ("implement", "code review", "retry", "abandon", "resume", "implement --detach"):
        busy = installed.look(*words.split(), "job")
        assert (busy.exit_code, busy.next_command) == (6, "rolemux wait job --json"), busy
    timed_out = installed.rolemux("wait", "job", "--timeout", "0.1")
    assert (timed_out.exit_code, timed_out.status, timed_out.role) == (6, "in_flight", "implementer")
    assert installed.stored_state() == before and len(stand_ins.logged("asked")) == 1


def test_the_work_survives_the_killing_of_the_callers_group_and_tree(installed, stand_ins):
    stand_ins.hold("implementer")
    script = '"$@"; sleep 600 & wait'
    host = Running(["sh", "-c", script, "sh", ROLEMUX, "run", *START, "--detach"], installed.root)
    installed.started_commands.append(host)
    stand_ins.wait_until_held("implementer")
    wait_until(lambda: any(each.name() == "sleep" for each in psutil.Process(host.pid).children()))
    assert worker(installed).pid not in host.descendants()

    host.signal_group(signal.SIGKILL)
    waiting = installed.start("wait", "job")
    stand_ins.release("implementer")

    gate = waiting.result()
    assert (gate.exit_code, gate.approval_kind, gate.review_round) == (3, "code", 2), gate
    assert installed.look("wait", "job").approval_id == gate.approval_id
    installed.wait_until_nothing_runs()


def test_wait_ends_with_the_operations_own_result(installed, stand_ins):
    installed.look("quick", "start", *START)
    stand_ins.crash("implementer")

    assert installed.rolemux("implement", "job", "--detach").exit_code == 0
    failed = installed.rolemux("wait", "job")
    stand_ins.release("implementer")
    assert installed.rolemux("retry", "job", "--detach").exit_code == 0
    finished = installed.rolemux("wait", "job")

    assert (failed.exit_code, failed.code) == (5, "PROVIDER_UNAVAILABLE")
    assert (finished.exit_code, finished.status) == (0, "implemented")


def test_wait_ends_when_the_worker_is_killed_and_run_resumes(installed, stand_ins):
    detached(installed, stand_ins, "code-reviewer", "run", *START)
    waiting = installed.start("wait", "job")

    worker(installed).kill()

    dead = waiting.result()
    assert (dead.exit_code, dead.code, dead.next_action) == (5, "INTERRUPTED", "retry"), dead
    installed.wait_until_nothing_runs()
    stand_ins.release("code-reviewer")
    assert installed.rolemux("resume", "job", "--detach").exit_code == 0
    assert installed.look("wait", "job").status == "approval_required"


def test_a_detached_plan_shows_each_unit_and_can_be_cancelled_and_resumed(installed, stand_ins):
    installed.rolemux("run", "Build job", "--id", "job", "--detach")
    installed.look(*installed.approval_of(installed.look("wait", "job")))
    detached(installed, stand_ins, "implementer", "resume", "job", turns=2)

    running = {row["task_id"]: row["role"] for row in installed.look("status", "job").running}
    assert running == {"job--left": "implementer", "job--right": "implementer"}
    assert installed.look("implement", "job--left").status == "in_flight"
    assert installed.look("cancel", "job").exit_code == 0
    assert installed.look("wait", "job").code == "INTERRUPTED"

    stand_ins.release("implementer")
    installed.rolemux("resume", "job", "--detach")
    gate = installed.look("wait", "job")
    assert (gate.exit_code, gate.changed_files) == (3, ["job_last.py", "job_left.py", "job_right.py"]), gate
