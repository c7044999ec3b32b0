from tests.support.scripted import approve, done, reject, write


def test_review_examines_uncommitted_and_untracked_work_and_changes_nothing(project):
    project.write("a.py", "a = 'staged'\n")
    project.git("add", "a.py")
    project.write("new.py", "untracked = 1\n")
    before = project.users_state()
    project.reviewer.will(reject("off by one"))

    exit_code, printed, _ = project.printed("review", "--id", "mine")

    assert exit_code == 5 and "\na.py:1: major: off by one [F1]" in printed
    assert all(line in project.reviewer.last_request.prompt for line in ("+a = 'staged'", "+untracked = 1"))
    assert (project.implementer.requests, project.users_state()) == ([], before)


def test_a_second_review_is_a_delta_in_the_same_session_and_leads_to_the_gate(project):
    project.write("a.py", "a = 2\n")
    project.write("new.py", "unchanged = 1\n")
    project.reviewer.will(reject("off by one"), approve("F1"))
    task = project.rolemux("review").id

    unchanged = project.rolemux("review", "--id", task)
    assert (unchanged.exit_code, unchanged.code, unchanged.findings[0]["id"]) == (
        5,
        "CHANGES_REQUESTED",
        "F1",
    )
    project.write("a.py", "a = 3\n")
    gate = project.rolemux("review", "--id", task)

    first, second = project.reviewer.requests
    assert second.session == first.session and "unchanged = 1" not in second.prompt
    assert (gate.exit_code, gate.status) == (0, "approval_required")
    assert project.rolemux("review", "--id", task).exit_code == project.rolemux("wait", task).exit_code == 0
    assert project.decide(gate).phase == "completed"


def test_base_reviews_everything_since_the_branch_parted(project):
    project.git("switch", "-qc", "feature")
    project.commit({"a.py": "a = 'committed'\n"})
    project.git("switch", "-q", "main")
    project.commit({"notes.txt": "main moved on\n"})
    project.git("switch", "-q", "feature")
    project.write("new.py", "untracked = 1\n")
    project.reviewer.will(approve())

    assert project.rolemux("review", "--base", "main").changed_files == ["a.py", "new.py"]


def test_fix_makes_one_fix_and_still_reports_the_rejection(project):
    project.write("a.py", "a = 2\n")
    project.reviewer.will(reject("off by one"), approve("F1"))
    project.implementer.will(write("a.py", "a = 3\n"), done())

    fixed = project.rolemux("review", "--fix")

    assert (fixed.exit_code, fixed.code, fixed.status) == (5, "CHANGES_REQUESTED", "fixed")
    assert project.follow(fixed).status == "approval_required"


def test_fix_can_be_asked_for_after_a_plain_review(project):
    project.write("a.py", "a = 2\n")
    project.reviewer.will(reject("off by one"))
    project.implementer.will(write("a.py", "a = 3\n"), done())
    task = project.rolemux("review").id

    assert project.rolemux("code", "review", task).exit_code == 2
    assert project.read("a.py") == "a = 2\n"
    assert project.rolemux("review", "--id", task, "--fix").status == "fixed"


def test_nothing_to_review_and_an_unknown_base_are_no_pass(project):
    assert project.rolemux("review").code == "NOTHING_TO_REVIEW"
    assert project.rolemux("review", "--base", "--output=x").exit_code == 2
    assert not project.stored_state()


def test_only_a_reviewer_has_to_be_configured(project, home):
    (home / ".rolemux/config.toml").write_text(
        '[profiles.reviewer]\nprovider = "codex"\nmodel = "reviewer"\n'
    )
    project.write("a.py", "a = 2\n")
    project.reviewer.will(approve())

    gate = project.rolemux("review")

    assert "rolemux amend" in project.decide(gate, "request_changes", "Three").error["message"]
    assert project.decide(gate).phase == "completed"


def test_neither_a_failed_check_nor_more_rounds_start_a_fix_that_nobody_asked_for(project):
    project.configure("review_max_rounds = 1")
    project.write("a.py", "a = 2\n")
    project.reviewer.will(reject("off by one"))
    task = project.rolemux("review").id

    assert (
        project.rolemux("budget", "extend", task, "--review-rounds", "1", "--human-confirmed").next_command
        is None
    )
    project.rolemux("amend", task, "--check", "false", "--human-confirmed")
    project.write("a.py", "a = 3\n")

    assert project.rolemux("review", "--id", task).code == "CHANGES_REQUESTED"
    assert project.rolemux("scope", "extend", task, "--scope", "src", "--human-confirmed").exit_code == 2
    assert project.implementer.requests == []


def test_staged_content_that_the_review_cannot_see_is_named_and_stops_a_commit_hook(project, monkeypatch):
    project.write("a.py", "a = 'bad'\n")
    project.git("add", "a.py")
    project.write("a.py", "a = 'good'\n")
    project.reviewer.will(approve())

    assert "a.py" in project.rolemux("review").advisories["PARTLY_STAGED"]
    monkeypatch.setenv("GIT_INDEX_FILE", ".git/index")
    assert project.rolemux("review").code == "PARTLY_STAGED"
