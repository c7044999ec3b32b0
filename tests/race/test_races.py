"""Several implementers on one task."""

import json
import re
from pathlib import Path

import pytest

from rolemux.commands.cancel import cancel
from rolemux.commands.resume import resume
from rolemux.commands.status import status
from rolemux.process.shell import run_shell
from rolemux.sandbox.shell import Shell
from tests.engine.test_usage_limits import asleep, limited
from tests.sandbox.world import working_sandbox
from tests.sharing.conftest import author, clone, remote, teammate  # noqa: F401
from tests.support.scripted import approve, ask, done, fail, hang, reject, reply, write
from tests.support.waiting import wait_until

MODELS = ("claude/ant", "codex/bee", "openai/cicada")
JUDGING = "# Candidate"


def writes(project, model, path=None, text=None):
    project.provider.actor(model).will(write(path or f"{model}.py", text or "good\n"), done(title="Add it"))


def race(project, *options, models=MODELS):
    flags = [part for model in models for part in ("--implementer", model)]
    return project.rolemux("run", "Add a module", "--quick", "--id", "job", *flags, *options)


def by_model(project):
    return {each["implementer"].split("/")[1]: each for each in project.rolemux("compare", "job").candidates}


def judge_prefers(project, model):
    project.reviewer.will(
        reply({"winner": by_model(project)[model]["label"], "summary": "Plain."}), when=JUDGING
    )


def judged_race(project, *reviews):
    """The judge prefers bee, who writes two.py."""
    for model, path in (("ant", "one.py"), ("bee", "two.py"), ("cicada", "three.py")):
        writes(project, model, path)
    race(project, "--later")
    judge_prefers(project, "bee")
    project.reviewer.will(*(reviews or [approve()]))
    return project.rolemux("resume")


def test_checks_decide_first_then_a_blind_judge_and_only_the_winner_is_committed(project):
    writes(project, "ant", "one.py")
    writes(project, "bee", "two.py")
    project.provider.actor("cicada").will(write("three.py", "bad\n"), done(), done("I cannot."))
    race(project, "--later", "--check", "! grep -q bad *.py")
    judge_prefers(project, "bee")
    project.reviewer.will(approve())
    before = project.users_state()

    gate = project.rolemux("resume")

    assert (gate.id, gate.status, gate.changed_files) == ("job", "approval_required", ["two.py"]), gate
    assert project.users_state() == before and not project.git("status", "--porcelain")
    judging, review = project.reviewer.requests
    told = judging.prompt + judging.turn.instructions
    assert "one.py" in told and "two.py" in told and "three.py" not in told
    assert not any(model in told for model in MODELS)
    assert judging.session != review.session and "one.py" not in review.history
    rows = by_model(project)
    assert [rows[model]["result"] for model in ("ant", "bee", "cicada")] == [
        "passed",
        "passed",
        "failed_checks",
    ]
    assert (rows["bee"]["added"], rows["bee"]["total_tokens"]) == (1, 100)
    assert "(codex/bee) won a race of 3. The judge says: Plain." in project.rolemux("approval", "show").report
    assert project.rolemux("usage").totals["requests"] == project.provider.request_count

    project.decide(gate)
    assert project.rolemux("commit").exit_code == 0
    assert project.git("show", "--format=%s", "--name-only").split() == ["Add", "it", "two.py"]
    assert models_in_the_note(project) == ["codex/bee"]
    assert project.rolemux("verify", "HEAD").exit_code == 0
    assert Path(rows["ant"]["worktree"], "one.py").exists()
    project.rolemux("prune")
    assert not Path(rows["ant"]["worktree"]).exists() and not project.rolemux("list").tasks


def models_in_the_note(project):
    return json.loads(project.git("notes", "--ref", "rolemux", "show"))["models"]["implementer"]


def test_a_sole_survivor_needs_no_judge_and_makes_its_own_fixes(project):
    project.provider.actor("ant").will(fail("AUTH_REQUIRED"))
    project.provider.actor("cicada").will(ask("Which?"))
    writes(project, "bee", "two.py")
    writes(project, "bee", "two.py", "better\n")
    project.reviewer.will(reject("Do better."), approve("F1"))

    gate = race(project)

    assert (gate.status, gate.review_round) == ("approval_required", 2), gate
    assert sorted(task["stage"] for task in project.rolemux("list").tasks[1:]) == ["lost", "lost", "won"]
    assert project.rolemux("compare").chosen_by == "checks" and not project.reviewer.requests_about(JUDGING)
    assert Path(gate.worktree, "two.py").read_text() == "better\n"
    records = {each["model"]: (each["wins"], each["losses"]) for each in project.rolemux("stats").profiles}
    assert (records["bee"], records["ant"]) == ((1, 0), (0, 0))


def test_pick_replaces_the_winner_and_its_review(project):
    project.provider.actor("bee").will(write("fix.py", "fix\n"), done(), when="Do better")
    first = judged_race(project, reject("Do better."), approve("F1"), approve())
    label = by_model(project)["ant"]["label"]
    assert first.changed_files == ["fix.py", "two.py"]
    assert project.rolemux("pick", label).code == "CONFIRMATION_REQUIRED"
    assert project.rolemux("pick", "z", "--human-confirmed").code == "USAGE"

    gate = project.rolemux("pick", label, "--human-confirmed")

    assert (gate.status, gate.changed_files, gate.review_round) == ("approval_required", ["one.py"], 1), gate
    assert not Path(gate.worktree, "two.py").exists() and "one.py" in project.reviewer.last_request.prompt
    assert project.decide(first).code == "STALE_GATE"
    _, table, _ = project.printed("compare")
    assert f"{label} won" in table and "Plain." in table and "A person picked" in table
    records = {each["model"]: (each["wins"], each["losses"]) for each in project.rolemux("stats").profiles}
    assert (records["ant"], records["bee"]) == ((1, 0), (0, 1))
    assert "1 of 1" in project.printed("stats")[1]
    project.decide(gate)
    project.rolemux("commit", "job")
    assert models_in_the_note(project) == ["claude/ant"]
    assert project.rolemux("pick", "job", "a", "--human-confirmed").code == "WRONG_PHASE"


def test_pick_loses_no_edit_of_the_persons(project):
    gate = judged_race(project)
    Path(gate.worktree, "two.py").write_text("mine\n")

    assert (
        project.rolemux("pick", by_model(project)["ant"]["label"], "--human-confirmed").code == "LOCAL_EDITS"
    )
    assert Path(gate.worktree, "two.py").read_text() == "mine\n"


def test_a_judge_that_fails_costs_no_candidate_a_second_turn(project):
    writes(project, "ant")
    writes(project, "bee")
    unknown = reply({"winner": "z", "summary": "?"})
    project.reviewer.will(unknown, unknown, reply({"winner": "B", "summary": "Plain."}), approve())

    assert race(project, models=MODELS[:2]).code == "BAD_REPLY"
    assert project.rolemux("resume").status == "approval_required"
    assert project.rolemux("compare").winner == "b" and project.provider.request_count == 6


def test_with_no_survivor_a_question_is_the_tasks_and_all_hear_the_answer(project):
    project.provider.actor("ant").will(ask("Which name?"), fail("AUTH_REQUIRED"), fail("AUTH_REQUIRED"))
    project.provider.actor("bee").will(fail("AUTH_REQUIRED"), fail("AUTH_REQUIRED"))

    assert race(project, models=MODELS[:2]).question == "Which name?"
    stopped = project.rolemux("implement", "answer", "job", "--answer", "Call it two.")
    assert stopped.code == "NO_WINNER" and "a: implementer" in stopped.error["message"], stopped
    writes(project, "bee")
    project.reviewer.will(approve())

    assert project.rolemux("resume").status == "approval_required"
    assert all("Call it two." in project.provider.actor(each).last_request.history for each in ("ant", "bee"))


def test_a_race_shows_its_candidates_at_work_and_goes_on_after_cancel(project):
    writes(project, "ant")
    project.provider.actor("bee").will(hang())
    race(project, "--later", models=MODELS[:2])
    ant = by_model(project)["ant"]["id"]

    def cancel_bee(workspace):
        wait_until(
            lambda: workspace.tasks.load(ant).phase == "raced" and project.provider.actor("bee").requests
        )
        wait_until(lambda: status(workspace, "job").result.model == "codex/bee")
        cancel(workspace, "job")

    stopped, _ = project.at_once(lambda workspace: resume(workspace, "job"), cancel_bee)
    assert stopped.error.code == "INTERRUPTED" and not project.rolemux("compare").winner
    writes(project, "bee")
    judge_prefers(project, "bee")
    project.reviewer.will(approve())

    assert project.rolemux("resume").changed_files == ["bee.py"]
    assert len(project.provider.actor("ant").requests) == 1


def test_the_token_cap_covers_the_whole_race(project):
    project.configure("task_max_tokens = 150\nmax_parallel = 1")

    assert judged_race(project).status == "budget_exhausted"
    assert project.provider.request_count == 2


@pytest.mark.parametrize("folder", ["~/.rolemux/worktrees", "~/trees"])
def test_the_judge_can_run_a_candidate_and_a_rival_cannot_read_it(project, folder):
    working_sandbox()
    project.configure(f"max_parallel = 1\n[worktree]\nroot = '{folder}'")
    printed = {}

    def looks(name):
        def step(turn):
            shell = Shell.of(turn.sandbox, turn.root, turn.write_scope, turn.scratch)
            command = f"cd {turn.root.parent}/job--a && sh hello.sh; touch {turn.root.parent}/job--a/mark"
            with shell.opened():
                line = shell.line_for(command)
                printed[name] = run_shell(
                    line, cwd=turn.root, timeout=60, stop=turn.stop, scratch=turn.scratch
                )
            return []

        return step

    hello = write("hello.sh", "echo it ran\n")
    project.provider.actor("ant").will(hello, done(), looks("rival"), hello, done())
    project.reviewer.will(looks("judge"), reply({"winner": "a", "summary": "It runs."}), approve())

    gate = race(project, models=["claude/ant"] * 2)

    assert "it ran" in printed["judge"].output and "it ran" not in printed["rival"].output
    assert not Path(gate.worktree).with_name("job--a").joinpath("mark").exists()


def test_a_candidate_can_be_neither_approved_nor_committed(project):
    judged_race(project)
    loser = by_model(project)["ant"]["id"]

    assert "one.py" in project.printed("diff", loser)[1]
    for command in (("code", "review"), ("commit",), ("approve",)):
        assert project.rolemux(*command, loser).exit_code == 2
    assert [task["kind"] for task in project.rolemux("list", "--open").tasks] == ["quick", *["candidate"] * 3]


def test_pick_after_a_rebase_keeps_what_the_branch_has_gained(project):
    judged_race(project)
    project.commit({"notes.txt": "moved on\n"})
    assert project.rolemux("rebase", "job").status == "approval_required"
    project.reviewer.will(approve())

    gate = project.rolemux("pick", by_model(project)["ant"]["label"], "--human-confirmed")

    assert gate.changed_files == ["one.py"] and Path(gate.worktree, "notes.txt").read_text() == "moved on\n"


def test_an_abandoned_race_is_pruned_with_its_unfinished_candidates(project):
    race(project, "--later")

    assert project.rolemux("abandon").status == "abandoned"
    assert project.rolemux("resume", "--all").exit_code == 0 and project.provider.request_count == 0
    project.rolemux("prune")
    assert not project.rolemux("list").tasks


def test_a_race_travels_with_its_candidates(author, teammate):  # noqa: F811
    judged_race(author)
    label = by_model(author)["ant"]["label"]
    author.rolemux("push", "job")
    teammate.rolemux("pull")
    teammate.rolemux("trust", "job", "--human-confirmed")
    teammate.rolemux("apply", "job", "--worktree")
    teammate.reviewer.will(approve())

    assert teammate.rolemux("pick", "job", label, "--human-confirmed").changed_files == ["one.py"]


@pytest.mark.parametrize(
    "options",
    [
        ("--implementer", "codex/bee"),
        ("--implementer", "codex/bee", "--quick", "--no-worktree"),
        ("--implementer", "codx/bee", "--quick"),
    ],
)
def test_a_race_that_cannot_run_records_nothing(project, options):
    assert project.rolemux("run", "Job", "--implementer", "claude/ant", *options).exit_code == 2
    assert not project.stored_state()


def test_a_race_that_has_not_begun_runs_in_another_clone(author, teammate):  # noqa: F811
    writes(author, "ant")
    writes(author, "bee")
    race(author, "--later", models=MODELS[:2])
    judge_prefers(author, "bee")
    author.reviewer.will(approve())
    author.rolemux("push", "job")
    teammate.rolemux("pull")
    teammate.rolemux("trust", "job", "--human-confirmed")
    teammate.rolemux("apply", "job", "--worktree")

    assert teammate.rolemux("resume", "job").changed_files == ["bee.py"]


def test_candidates_that_all_fail_a_check_try_it_at_the_base_side_by_side(project, tmp_path):
    for model in ("ant", "bee"):
        project.provider.actor(model).will(write("x.py", "bad\n"), done(), done("I cannot."))
    check = f"if test -e x.py; then false; else pwd >> {tmp_path}/tried; fi"

    assert race(project, "--check", check, models=MODELS[:2]).question
    assert len(set((tmp_path / "tried").read_text().splitlines())) == 2


def test_words_for_a_candidate_that_has_finished_are_sent_to_its_race(project):
    judged_race(project)

    refused = project.rolemux("tell", "job--a", "One more thing")

    assert refused.code == "WRONG_PHASE" and "rolemux tell job TEXT" in refused.error["message"]


def test_compare_says_how_to_go_on_without_a_sleeping_candidate(project):
    project.provider.actor("ant").will(limited())
    writes(project, "bee")
    project.reviewer.will(approve())
    race(project, "--later", "--wait-on-limit", models=MODELS[:2])

    with asleep(project, "job") as running:
        wait_until(lambda: "It sleeps until" in project.printed("compare")[1])
        (advice,) = re.findall(r"`rolemux (cancel job--.)`", project.printed("compare")[1])
        project.rolemux(*advice.split())

    assert running.result().result.status == "approval_required"
