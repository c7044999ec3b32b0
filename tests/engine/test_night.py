"""`run --later`, `resume --all` and `--approve-plan`."""

import json
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pytest

from rolemux.commands.cancel import cancel
from rolemux.commands.resume import resume_all
from rolemux.workspace.workspace import Workspace
from tests.engine.test_usage_limits import HOUR, clock, is_asleep, limited  # noqa: F401
from tests.sandbox.world import working_sandbox
from tests.support.scripted import approve, ask, done, fail, meanwhile, plan, unit, write
from tests.support.waiting import PATIENCE_SECONDS, wait_until


def later(project, name, *steps, options=()):
    project.implementer.will(*(steps or (write(f"{name}.py", "x = 1\n"), done())), when=f"Write {name}")
    project.reviewer.will(approve(), when=f"Write {name}")
    queued = project.rolemux("run", f"Write {name}", "--quick", "--later", "--id", name, *options)
    assert (queued.exit_code, queued.status) == (0, "ready"), queued


def statuses(night):
    return {task["id"]: task["status"] for task in night.tasks}


def test_a_queued_task_says_how_to_start_the_night(project):
    _, shown, _ = project.printed("run", "Write one", "--quick", "--later", "--id", "one")

    assert "Next: rolemux resume --all, or rolemux resume one\n" in shown


def test_no_tasks_trouble_stops_the_others(project):
    project.configure("max_parallel = 1")
    later(project, "asks", ask("Which one?"))
    later(project, "broken", fail("AUTH_REQUIRED"))
    later(project, "foreign")
    later(project, "good")
    project.rewrite_record("foreign", lambda record: record.update(checks={"commands": ["touch ran"]}))
    project.started("In the checkout", "--id", "here")
    before = project.users_state()
    assert project.provider.request_count == 0

    night = project.rolemux("resume", "--all")

    rows = {task["id"]: task for task in night.tasks}
    assert night.exit_code == 0 and statuses(night) == {
        "asks": "needs_input",
        "broken": "failed",
        "foreign": "ready",
        "good": "approval_required",
        "here": "ready",
    }
    assert (rows["asks"]["question"], rows["foreign"]["failure"]["code"]) == ("Which one?", "UNTRUSTED")
    assert not rows["here"]["resumed"]
    assert project.users_state() == before and not project.git("status", "--porcelain")


def test_a_second_night_repeats_nothing_and_shows_what_waits(project):
    later(project, "asks", ask("Which one?"))
    later(project, "good")
    project.rolemux("resume", "--all")
    asked = project.provider.request_count

    _, table, _ = project.printed("resume", "--all")

    assert project.provider.request_count == asked
    assert all(text in table for text in ("rolemux approve good", "rolemux tell asks", "Which one?"))


def test_at_most_max_parallel_tasks_run_at_once(project):
    project.configure("max_parallel = 2")
    pair, places = threading.Barrier(2, timeout=60), threading.BoundedSemaphore(2)

    def take_a_place():
        assert places.acquire(blocking=False)
        pair.wait()

    for name in "abcd":
        later(project, name, meanwhile(take_a_place), write("n.py", name), meanwhile(places.release), done())

    assert set(statuses(project.rolemux("resume", "--all")).values()) == {"approval_required"}


@contextmanager
def one_asleep_and_one_in_its_place(project):
    """The second task's turn lasts until the block ends."""
    project.configure("max_parallel = 1")
    began, over = threading.Event(), threading.Event()
    later(project, "first", limited(), write("n.py", "n = 1\n"), done())
    later(project, "second", options=("--implementer", "codex/spare"))
    held = meanwhile(began.set), meanwhile(lambda: over.wait(PATIENCE_SECONDS))
    project.provider.actor("spare").will(*held, write("m.py", "m = 1\n"), done())
    workspace = Workspace(project.root)
    with ThreadPoolExecutor() as pool:
        night = pool.submit(resume_all, workspace, wait_on_limit=True)
        try:
            wait_until(began.is_set)
            assert is_asleep(project, "first")
            yield night
            over.set()
            night.result(PATIENCE_SECONDS)
        finally:
            over.set()
            workspace.interrupted.set()


def test_a_sleeping_task_lends_its_place_and_waits_to_get_it_back(project, clock):  # noqa: F811
    with one_asleep_and_one_in_its_place(project) as night:
        clock.ahead = 3 * HOUR
        for _ in range(5):
            assert is_asleep(project, "first") and len(project.implementer.requests) == 1

    assert [task.status for task in night.result().result.tasks] == ["approval_required"] * 2


def test_a_task_that_waits_for_its_place_can_be_cancelled(project, clock):  # noqa: F811
    with one_asleep_and_one_in_its_place(project) as night:
        clock.ahead = 3 * HOUR
        cancel(Workspace(project.root), "first")

    first, second = night.result().result.tasks
    assert (first.failure.code, second.status) == ("INTERRUPTED", "approval_required")


def test_a_token_cap_holds_through_any_number_of_nights(project):
    project.configure("task_max_tokens = 50")
    later(project, "dear")

    for _ in range(2):
        assert statuses(project.rolemux("resume", "--all")) == {"dear": "budget_exhausted"}
    assert project.provider.request_count == 1


def test_one_request_finds_a_limit_for_all_and_the_next_night_sleeps_through_it(project, clock):  # noqa: F811
    project.configure("max_parallel = 1")
    later(project, "first", limited(), write("n.py", "n = 1\n"), done())
    later(project, "second")

    night = project.rolemux("resume", "--all")
    assert [task["failure"]["code"] for task in night.tasks] == ["RATE_LIMITED"] * 2
    assert project.provider.request_count == 1

    clock.step = 600
    night = project.rolemux("resume", "--all", "--wait-on-limit")
    assert set(statuses(night).values()) == {"approval_required"}
    assert "Sleep until" in project.git("log", "--format=%s", "refs/rolemux/tasks/first")


@pytest.mark.parametrize(
    "arguments",
    [
        ("run", "Job", "--later", "--no-worktree"),
        ("run", "Job", "--approve-plan", "--no-worktree"),
        ("run", "Job", "--approve-plan", "--quick"),
        ("run", "Job", "--later", "--detach"),
        ("resume", "job", "--all"),
    ],
)
def test_flags_that_contradict_each_other_record_nothing(project, arguments):
    assert project.rolemux(*arguments).code == "USAGE" and not project.stored_state()


def planned(project, *checks):
    project.planner.will(plan(unit("api", checks=checks), complexity="small"))
    project.implementer.will(write("api.py", "api = 1\n"), done())
    project.reviewer.will(approve(), approve())


@pytest.mark.confined
def test_a_plan_that_nobody_read_is_confined_and_said_to_be_so(project, home):
    working_sandbox()
    project.configure("[sandbox]\nchecks = false")
    planned(project, "touch ~/planners; true")
    project.rolemux("run", "Job", "--id", "job", "--later", "--approve-plan", "--check", "touch ~/mine")

    assert statuses(project.rolemux("resume", "--all")) == {"job": "approval_required"}

    gate = project.rolemux("approval", "show", "job")
    assert gate.approval_kind == "code" and "No person read the plan" in gate.report
    assert (home / "mine").exists() and not (home / "planners").exists()
    planner = project.rolemux("stats").profiles[0]
    assert (planner["role"], planner["gate_changes"]["sample"]) == ("planner", 0)
    project.decide(gate)
    assert project.rolemux("commit", "job").exit_code == 0
    assert json.loads(project.git("notes", "--ref", "rolemux", "show"))["plan"] == "not_read_by_person"


def test_it_needs_a_sandbox_at_the_start_and_at_every_command(project, home):
    working_sandbox()
    planned(project, "touch ~/planners")
    project.planner.will(plan(unit("api"), complexity="small"))
    project.rolemux("run", "Job", "--id", "job", "--later", "--approve-plan")
    project.configure('[sandbox]\nmode = "off"')

    assert project.rolemux("run", "Other", "--approve-plan").code == "NO_SANDBOX"
    gate = project.rolemux("resume", "job")
    assert gate.approval_kind == "plan" and "NO_SANDBOX" in gate.advisories
    project.decide(gate)
    assert project.rolemux("resume", "job").code == "NO_SANDBOX" and not (Path.home() / "planners").exists()


def test_somebody_elses_approve_plan_needs_trust(project):
    project.rolemux("run", "Job", "--id", "job", "--later")
    project.rewrite_record("job", lambda record: record["settings"].update(approve_plan=True))

    assert project.rolemux("resume", "job").code == "UNTRUSTED"
    assert "no person" in project.rolemux("trust", "job", "--human-confirmed").shown


def test_the_table_says_what_mends_each_failure(project):
    project.configure("max_parallel = 1")
    later(project, "foreign")
    later(project, "limited", limited())
    later(project, "too")
    project.rewrite_record("foreign", lambda record: record.update(checks={"commands": ["touch ran"]}))

    _, table, _ = project.printed("resume", "--all")

    assert "rolemux trust foreign" in table and "rolemux resume limited" in table
    assert "The limit ends at" in table


class Killed(BaseException):
    pass


def killed_after_its_reply(project, monkeypatch):
    """The provider has answered, and has not exited yet."""
    run = project.provider.run

    def dying(turn):
        yield from run(turn)
        raise Killed

    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(project.provider, "run", dying)
        project.rolemux("resume")


def test_a_reply_that_came_before_a_kill_is_not_paid_for_twice(project, monkeypatch):
    later(project, "job")
    killed_after_its_reply(project, monkeypatch)

    gate = project.rolemux("resume")

    assert (gate.status, gate.changed_files) == ("approval_required", ["job.py"]), gate
    assert len(project.implementer.requests) == 1
    assert project.rolemux("usage").totals["total_tokens"] == 200


def test_nor_is_a_plan(project, monkeypatch):
    planned(project)
    project.rolemux("run", "Job", "--later")
    killed_after_its_reply(project, monkeypatch)

    assert project.rolemux("resume").approval_kind == "plan" and len(project.planner.requests) == 1


def test_such_a_reply_does_not_answer_what_a_person_has_said_since(project, monkeypatch):
    later(project, "job", write("job.py", "x = 1\n"), done(), write("more.py", "y = 1\n"), done())
    killed_after_its_reply(project, monkeypatch)

    assert project.rolemux("tell", "Add more").changed_files == ["job.py", "more.py"]


def test_nor_does_it_stand_for_files_that_went_with_the_worktree(project, monkeypatch):
    later(project, "job", write("job.py", "x = 1\n"), done(), write("again.py", "x = 1\n"), done())
    killed_after_its_reply(project, monkeypatch)
    shutil.rmtree(project.rolemux("path").worktree)

    assert project.rolemux("resume").changed_files == ["again.py"]
