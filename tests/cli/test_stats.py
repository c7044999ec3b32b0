from tests.support.scripted import approve, done, fail, reject, unit, write


def stats(project):
    return {(each["role"], each["model"]): each for each in project.rolemux("stats").profiles}


def shares(profile):
    """First-pass approvals, rounds and requests for changes, each as (count, sample)."""
    return [
        (profile[name]["count"], profile[name]["sample"]) for name in ("first_pass", "rounds", "gate_changes")
    ]


def hand_over(project, task, role, model):
    change = ["--role", role, "--runner", "claude", "--model", model, "--human-confirmed"]
    assert project.rolemux("amend", task, *change).exit_code == 0
    return project.provider.actor(model)


def test_an_empty_record_says_so(project):
    project.started()

    assert project.rolemux("stats").exit_code == 0
    assert "No model has worked" in project.printed("stats")[1]


def test_rates_come_with_their_sample(project):
    project.decide(project.at_gate())
    project.implementer.will(
        write("a.py", "3"), done(), write("a.py", "4"), done(), write("a.py", "5"), done()
    )
    project.reviewer.will(reject("no"), approve("F1"), approve("F2"))
    gate = project.rolemux("run", "Again", "--scope", "a.py")
    assert project.follow(project.decide(gate, "request_changes", "Use 5")).status == "approval_required"

    found = stats(project)

    writer = found["implementer", "implementer"]
    assert shares(writer) == shares(found["code_reviewer", "reviewer"]) == [(1, 2), (4, 2), (1, 2)]
    assert (writer["provider"], writer["tasks"], writer["total_tokens"]) == ("claude", 2, 400)
    assert (writer["first_pass"]["rate"], writer["rounds"]["mean"], "cost_usd" in writer) == (0.5, 2, False)
    printed = project.printed("stats")[1].splitlines()
    outcomes, costs = (line.split()[1:] for line in printed if "claude/implementer" in line)
    assert (" ".join(outcomes), costs[-2:]) == ("2 50% of 2 2.0 of 2 50% of 2", ["200", "-"])


def test_a_draft_counts_for_the_model_that_wrote_it_even_if_another_fixes_it(project):
    project.implementer.will(write("a.py", "2"), done())
    project.reviewer.will(reject("no"), approve("F1"))
    task = project.implemented()
    hand_over(project, task, "implementer", "successor").will(write("a.py", "3"), done())
    project.decide(project.rolemux("resume", task))

    found = stats(project)

    assert shares(found["implementer", "implementer"]) == [(0, 1), (1, 1), (0, 0)]
    assert shares(found["implementer", "successor"]) == [(0, 0), (1, 1), (0, 1)]
    assert "rate" not in found["implementer", "successor"]["first_pass"]


def test_a_model_that_failed_gets_no_credit_for_its_successor(project):
    project.implementer.will(fail("RATE_LIMITED"))
    project.reviewer.will(approve())
    task = project.rolemux("run", "Change a", "--scope", "a.py").id
    hand_over(project, task, "implementer", "successor").will(write("a.py", "3"), done())
    project.rolemux("resume", task)

    found = stats(project)

    assert shares(found["implementer", "implementer"]) == [(0, 0), (0, 0), (0, 0)]
    assert shares(found["implementer", "successor"]) == [(1, 1), (1, 1), (0, 0)]
    assert "leave out 1 request" in project.printed("stats")[1]


def test_work_by_hand_is_no_models_draft(project):
    project.reviewer.will(approve())
    project.write("a.py", "mine")
    project.decide(project.rolemux("review"))

    assert list(stats(project)) == [("code_reviewer", "reviewer")]


def test_each_panel_member_answers_for_its_own_verdict(project):
    project.configure('[[panel]]\nprovider = "claude"\nmodel = "strict"')
    project.implementer.will(write("a.py", "2"), done(), write("a.py", "3"), done())
    project.reviewer.will(approve(), approve())
    project.provider.actor("strict").will(reject("no"), approve("F1"))
    project.decide(project.rolemux("run", "Change a", "--scope", "a.py"))

    found = stats(project)

    assert shares(found["implementer", "implementer"]) == [(0, 1), (2, 1), (0, 1)]
    assert shares(found["code_reviewer", "reviewer"]) == [(1, 1), (2, 1), (0, 1)]
    assert shares(found["code_reviewer", "strict"]) == [(0, 1), (2, 1), (0, 1)]


def test_a_plans_last_gate_counts_once_for_those_who_wrote_its_units(project):
    job = project.approved_plan(unit("one"), unit("two"))
    project.approved_unit(job, "one")
    project.approved_unit(job, "two")
    project.reviewer.will(reject("they clash"), approve("F1"))
    project.implementer.will(write("one.py", "mended"), done())
    project.decide(project.rolemux("resume", job))

    found = stats(project)

    assert shares(found["planner", "planner"]) == [(1, 1), (1, 1), (0, 1)]
    assert shares(found["plan_reviewer", "reviewer"]) == [(1, 1), (1, 1), (0, 1)]
    assert shares(found["implementer", "implementer"]) == [(2, 2), (3, 3), (0, 1)]
    assert shares(found["code_reviewer", "reviewer"]) == [(2, 3), (4, 3), (0, 1)]


def test_a_one_unit_plans_gate_rests_on_the_units_review(project):
    job = project.approved_plan(unit("one"), complexity="small")
    project.approved_unit(job, "one")
    project.implementer.will(write("one.py", "better"), done())
    project.decide(project.rolemux("work", "integrate", job), "request_changes", "Do better")
    hand_over(project, f"{job}--integration", "code-reviewer", "second").will(approve("F1"))
    project.decide(project.rolemux("work", "integrate", job))

    found = stats(project)

    assert shares(found["implementer", "implementer"]) == [(1, 1), (2, 2), (1, 2)]
    assert shares(found["code_reviewer", "reviewer"])[2] == (1, 1)
    assert shares(found["code_reviewer", "second"])[2] == (0, 1)


def test_files_that_a_person_finished_do_not_count_for_the_implementer(project):
    project.implementer.will(write("a.py", "2"), done(), fail("PROVIDER_UNAVAILABLE"))
    project.reviewer.will(reject("no"), approve("F1"))
    task = project.rolemux("run", "Change a", "--scope", "a.py").id
    project.write("a.py", "mine")
    project.rolemux("work", "adopt", task, "--note", "Finished it")
    project.decide(project.rolemux("code", "review", task))

    assert shares(stats(project)["implementer", "implementer"]) == [(0, 1), (1, 1), (0, 0)]
