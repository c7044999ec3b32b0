"""Overloads, fallbacks, and sleeping through a usage limit."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pytest

from rolemux.commands.cancel import cancel
from rolemux.commands.resume import resume
from rolemux.commands.status import status
from rolemux.providers.protocol import Failed
from rolemux.tasks.usage_limits import pause_after_overload
from rolemux.workspace.workspace import Workspace, timestamp
from tests.support.scripted import approve, done, fail, reject, write
from tests.support.waiting import wait_until

OVERLOADED = Failed("PROVIDER_UNAVAILABLE", "Overloaded.", may_be_brief=True)
HOUR = 3600


class Clock:
    """The wall clock of a laptop, which may be shut for a while."""

    ahead = step = 0

    def __call__(self):
        self.ahead += self.step
        return time.time() + self.ahead


@pytest.fixture
def clock(monkeypatch):
    monkeypatch.setattr("rolemux.engine.retries.time", wall := Clock())
    monkeypatch.setattr("rolemux.engine.retries._LOOK_AT_THE_CLOCK_SECONDS", 0.005)
    return wall


def limited(hours=2):
    return fail("RATE_LIMITED", "Out of quota.", time.time() + hours * HOUR)


def with_fallback(*labels, role="implementer"):
    file = Path.home() / ".rolemux/config.toml"
    file.write_text(file.read_text().replace(f'"{role}"\n', f'"{role}"\nfallback = {json.dumps(labels)}\n'))


def run(project, *options, name="job", scope="a.py"):
    return project.rolemux("run", f"Change {scope}", "--scope", scope, "--id", name, *options)


@contextmanager
def asleep(project, task):
    """`resume` in the background, once its task has gone to sleep."""
    with ThreadPoolExecutor() as pool:
        workspace = Workspace(project.root)
        running = pool.submit(resume, workspace, task)
        try:
            wait_until(lambda: running.done() or is_asleep(project, task))
            yield running
            running.result(60)
        finally:
            workspace.interrupted.set()


def is_asleep(project, task):
    result = status(Workspace(project.root), task).result
    return result.status == "in_flight" and result.retry_at


def test_an_overload_is_waited_out_in_the_same_session(project, clock):
    clock.step = 1
    with_fallback("codex/spare")
    project.implementer.will(write("a.py", "a = 2\n"), OVERLOADED, OVERLOADED, done())
    project.reviewer.will(OVERLOADED, approve())

    gate = run(project)

    assert (gate.status, gate.review_round) == ("approval_required", 1), gate
    assert len({request.session for request in project.implementer.requests}) == 1
    assert not {"FALLBACK", "EDITED_BETWEEN_TURNS"} & gate.advisories.keys()


def test_an_overload_that_lasts_stops_the_task_and_calls_no_fallback(project, clock):
    clock.step = 100
    with_fallback("codex/spare")
    project.implementer.will(*[OVERLOADED] * 20)

    assert run(project).code == "PROVIDER_UNAVAILABLE"
    assert 3 < len(project.implementer.requests) < 10 and not project.provider.actor("spare").requests


def test_the_pauses_of_an_overload_end_after_two_minutes():
    pauses = []
    while pause := pause_after_overload(sum(pauses), None):
        pauses.append(pause)

    assert pauses == [2, 2, 4, 8, 16, 32, 56]
    assert (pause_after_overload(0, 30), pause_after_overload(100, 30)) == (30, None)


def test_a_rate_limit_that_outlasts_the_pauses_is_a_usage_limit(project, clock):
    clock.step = 100
    with_fallback("codex/spare")
    project.implementer.will(*[Failed("RATE_LIMITED", "Slow down.", may_be_brief=True)] * 20)
    project.provider.actor("spare").will(write("a.py", "a = 2\n"), done())
    project.reviewer.will(approve())

    assert "FALLBACK" in run(project).advisories
    assert len(project.implementer.requests) > 3


def test_a_fallback_is_briefed_from_the_record_and_named_beside_the_first_model(project):
    with_fallback("codex/spare")
    spare = project.provider.actor("spare")
    project.implementer.will(write("a.py", "a = 2\n"), done(), limited())
    spare.will(write("a.py", "a = 3\n"), done())
    project.reviewer.will(reject("Make it three."), approve("F1"))

    gate = run(project)

    handover = "claude/implementer reached a usage limit, so codex/spare took over as implementer."
    assert (gate.status, gate.advisories["FALLBACK"]) == ("approval_required", handover), gate
    assert all(text in spare.last_request.prompt for text in ("Change a.py", "Make it three.", "Work so far"))
    assert handover in project.rolemux("approval", "show", "job").report
    assert implementers_in_the_note(project, gate) == ["claude/implementer", "codex/spare"]


def implementers_in_the_note(project, gate):
    project.decide(gate)
    assert project.rolemux("commit", gate.id).exit_code == 0
    return json.loads(project.git("notes", "--ref", "rolemux", "show"))["models"]["implementer"]


def test_a_model_that_never_answered_gets_no_credit(project):
    with_fallback("opencode/second", "codex/third")
    project.implementer.will(limited())
    project.provider.actor("second").will(fail("RATE_LIMITED"))
    project.provider.actor("third").will(write("a.py", "a = 2\n"), done())
    project.reviewer.will(approve())

    assert implementers_in_the_note(project, run(project)) == ["codex/third"]
    assert [each["model"] for each in project.rolemux("stats").profiles] == ["third", "reviewer"]


def test_a_limit_of_one_model_does_not_bind_another_of_its_provider(project):
    with_fallback("claude/spare")
    project.implementer.will(limited())
    project.provider.actor("spare").will(write("a.py", "a = 2\n"), done())
    project.provider.actor("other").will(limited())

    stopped = run(project, "--reviewer", "claude/other")

    assert len(project.provider.actor("other").requests) == 1
    assert stopped.code == "RATE_LIMITED" and "claude/other" in stopped.error["message"]


def test_a_reviewer_may_fall_back_to_another_model_of_its_provider(project):
    with_fallback("codex/small", role="reviewer")
    project.implementer.will(write("a.py", "a = 2\n"), done())
    project.reviewer.will(limited())
    project.provider.actor("small").will(approve())

    assert run(project).status == "approval_required"
    assert [each["model"] for each in project.rolemux("status", "job", "--full").verdicts] == ["small"]


@pytest.mark.parametrize("code", ["AUTH_REQUIRED", "PROVIDER_UNAVAILABLE", "MODEL_MISMATCH", "TOO_LARGE"])
def test_nothing_else_calls_a_fallback(project, code):
    with_fallback("codex/spare")
    project.implementer.will(fail(code))

    assert run(project).code == code and not project.provider.actor("spare").requests


def test_the_next_task_does_not_run_into_the_same_limit(project):
    with_fallback("codex/spare")
    project.implementer.will(limited())
    project.provider.actor("spare").will(write("a.py", "a = 2\n"), done(), write("c.py", "c = 1\n"), done())
    project.reviewer.will(approve(), approve())

    run(project)

    assert "FALLBACK" in run(project, name="next", scope="c.py").advisories
    assert len(project.implementer.requests) == 1


def test_a_task_sleeps_by_the_wall_clock_and_against_no_timeout(project, clock):
    project.configure("wait_on_limit_seconds = 36000\nprovider_turn_timeout_seconds = 60")
    project.implementer.will(write("a.py", "a = 2\n"), limit := limited(), done())
    project.reviewer.will(approve())
    task = project.started(scope="a.py,notes.txt")

    with asleep(project, task) as running:
        seen = project.rolemux("status", task)
        assert (seen.status, seen.retry_at) == ("in_flight", timestamp(limit.retry_at))
        assert (
            "asleep" in project.printed("status", task)[1]
            and "wakes at" in project.printed("status", task)[1]
        )
        assert "rolemux cancel " in project.printed("abandon", task)[1]
        project.write("notes.txt", "the person's own\n")
        clock.ahead = 3 * HOUR

    gate = running.result()
    assert gate.result.status == "approval_required"
    assert [each.message[-11:] for each in gate.advisories if each.code == "EDITED_BETWEEN_TURNS"] == [
        ": notes.txt"
    ]


def test_a_sleep_can_be_cancelled_and_taken_up_again_without_a_request(project, clock):
    project.configure("wait_on_limit_seconds = 36000")
    project.implementer.will(limited(), write("a.py", "a = 2\n"), done())
    project.reviewer.will(approve())
    task = project.started()

    with asleep(project, task) as running:
        cancel(Workspace(project.root), task)
    assert running.result().error.code == "INTERRUPTED"
    with asleep(project, task) as running:
        assert len(project.implementer.requests) == 1
        clock.ahead = 3 * HOUR

    assert running.result().result.status == "approval_required"


def test_a_limit_beyond_the_allowance_stops_at_once_and_resume_asks_again(project):
    project.configure("wait_on_limit_seconds = 60")
    project.implementer.will(limit := limited(), write("a.py", "a = 2\n"), done())
    project.reviewer.will(approve())

    stopped = run(project)

    assert (stopped.code, stopped.retry_at) == ("RATE_LIMITED", timestamp(limit.retry_at))
    assert project.rolemux("resume", "job").status == "approval_required"


def test_a_limit_with_no_end_is_asked_about_until_the_allowance_is_spent(project, clock):
    clock.step = 100
    project.configure(f"wait_on_limit_seconds = {HOUR}")
    project.implementer.will(*[fail("RATE_LIMITED")] * 20)

    assert run(project).code == "RATE_LIMITED"
    assert 3 <= len(project.implementer.requests) <= 5


@pytest.mark.parametrize(("label", "said"), [("codex", "provider/model"), ("codx/spare", "not a provider")])
def test_a_mistyped_fallback_is_refused_before_the_night(project, label, said):
    with_fallback(label)

    refused = run(project)

    assert refused.code == "BAD_CONFIG" and said in refused.error["message"]
    assert not project.stored_state()


def test_a_fallback_that_somebody_else_added_needs_trust(project):
    task = project.started()
    project.rewrite_record(
        task, lambda record: record["settings"]["profiles"]["implementer"].update(fallback=["openai/other"])
    )

    assert project.rolemux("resume", task).code == "UNTRUSTED"
    assert "then openai/other" in project.rolemux("trust", task, "--human-confirmed").shown


def test_choosing_another_model_keeps_the_fallback(project):
    with_fallback("codex/spare")
    project.rolemux("configure", "--global", "--role", "implementer", "--runner", "claude", "--model", "new")
    task = project.started("Change a", "--implementer", "claude/newer")

    profile = project.rolemux("status", task, "--full").settings["profiles"]["implementer"]
    assert profile == {"provider": "claude", "model": "newer", "fallback": ["codex/spare"]}
