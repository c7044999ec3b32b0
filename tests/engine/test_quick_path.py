import json
import subprocess

from tests.support.scripted import approve, ask, done, reject, write

BUGGY, FIXED = "for i in range(n + 1): pass\n", "for i in range(n): pass\n"


def test_a_quick_task_goes_from_a_sentence_to_completed(project):
    project.implementer.will(write("a.py", FIXED), done())
    project.reviewer.will(approve())

    started = project.rolemux("quick", "start", "--task", "Fix the loop", "--scope", "a.py", "--id", "loop")
    assert (started.status, started.next_action, project.provider.request_count) == ("ready", "implement", 0)
    implemented = project.follow(started)
    assert (implemented.status, implemented.changed_files) == ("implemented", ["a.py"])
    gate = project.follow(implemented)
    assert (gate.exit_code, gate.status, gate.next_action) == (3, "approval_required", "approval_respond")
    assert (gate.approval_kind, gate.approval_task_id, gate.next_command) == ("code", "loop", None)
    assert gate.choices == ["approve", "request_changes", "discuss"]
    finished = project.decide(gate)

    assert (finished.status, finished.next_action, finished.phase) == ("approved", "stop", "completed")
    assert project.provider.request_count == 2


def test_a_rejection_gets_one_fix_in_the_same_session_and_then_returns(project):
    project.implementer.will(write("a.py", BUGGY), done(), write("a.py", FIXED), done())
    project.reviewer.will(reject("off by one"))
    task = project.implemented("Fix the loop", "--id", "fix-parser")

    result = project.rolemux("code", "review", task)

    assert result.json["command"] == "code-review"
    assert result.json["task"] == {"id": "fix-parser", "phase": "code_review"}
    assert (result.status, result.review_kind, result.review_round) == ("fixed", "code", 1)
    assert (result.max_rounds, result.can_review) == (5, True)
    assert result.next_command == "rolemux code review fix-parser --json"
    first, fix = project.implementer.requests
    assert fix.session == first.session
    assert "off by one" in fix.prompt and "Fix the loop" not in fix.prompt
    assert len(project.reviewer.requests) == 1


def test_a_second_review_gets_the_delta_and_the_open_findings(project):
    many = "".join(f"line_{number} = {number}\n" for number in range(100))
    project.implementer.will(write("a.py", many + BUGGY), done(), write("a.py", many + FIXED), done())
    project.reviewer.will(reject("off by one"), approve("F1"))
    fixed = project.rolemux("code", "review", project.implemented("Fix the loop"))

    assert project.follow(fixed).status == "approval_required"
    first, second = project.reviewer.requests
    assert second.session == first.session
    assert "+line_5 = 5" in first.prompt and "line_5 =" not in second.prompt
    assert f"-{BUGGY}+{FIXED}" in second.prompt
    assert "F1" in second.prompt and "Fix the loop" not in second.prompt


def test_only_the_implementer_may_write(project):
    project.at_gate("Change a", "--check", "true", scope="a.py,src")

    writing, reading = project.implementer.last_request.turn, project.reviewer.last_request.turn
    assert writing.write_scope.entries == ("a.py", "src")
    assert reading.write_scope is None


def test_a_question_waits_for_its_answer_which_the_reviewer_hears_too(project):
    project.implementer.will(ask("Tabs or spaces?"), write("a.py", FIXED), done())
    project.reviewer.will(approve())
    task = project.started("Fix the loop")

    asked = project.rolemux("implement", task)
    assert (asked.exit_code, asked.status, asked.next_action) == (3, "needs_input", "implement_answer")
    assert (asked.question, asked.role) == ("Tabs or spaces?", "implementer")
    answered = project.rolemux("implement", "answer", task, "--answer", "Spaces, always")

    assert (answered.json["command"], answered.status) == ("implement-answer", "implemented")
    assert "Spaces, always" in project.implementer.last_request.prompt
    assert "Fix the loop" not in project.implementer.last_request.prompt
    assert project.reviewer.requests == []
    project.follow(answered)
    assert "Spaces, always" in project.reviewer.last_request.prompt


def test_the_users_edits_index_and_branches_stay_out_of_it(project):
    project.write("notes.txt", "STAGED\n")
    project.write("src/b.py", "b = 'STAGED'\n")
    project.git("add", ".")
    project.write("notes.txt", "UNSTAGED\n")
    project.write("src/draft.py", "UNTRACKED\n")
    before = project.users_state()

    gate = project.at_gate(scope="src", files={"src/new.py": "new = 1\n"})
    project.decide(gate)

    assert gate.changed_files == ["src/new.py"] and gate.out_of_scope is None
    assert project.users_state() == before
    assert project.read("notes.txt") == "UNSTAGED\n"
    assert not any(word in project.reviewer.last_request.prompt for word in ("STAGED", "UNTRACKED"))


def test_commands_work_from_any_folder_with_paths_from_the_root(project):
    project.implementer.will(write("src/b.py", "b = 2\n"), done())
    task = project.rolemux("quick", "start", "--task", "Change b", "--scope", "src/b.py", folder="src").id

    assert project.rolemux("implement", task, folder="src").changed_files == ["src/b.py"]


def test_a_conventions_link_to_a_private_file_is_not_followed(project, home):
    (home / "keys.md").write_text("PRIVATE")
    (project.root / "AGENTS.md").symlink_to(home / "keys.md")

    project.at_gate()

    assert "PRIVATE" not in project.implementer.last_request.turn.instructions


def test_state_is_json_under_a_ref_that_survives_gc(project):
    gate = project.at_gate(files={"a.py": FIXED})
    ref = f"refs/rolemux/tasks/{gate.id}"
    project.git("gc", "-q", "--prune=now")
    subprocess.run(["rm", "-r", project.root / ".git/rolemux"], check=True)

    project.git("fsck", "--strict")
    assert json.loads(project.git("show", f"{ref}:sessions.json"))["implementer"]["id"] == "implementer-1"
    assert json.loads(project.git("show", f"{ref}:verdicts.json"))[0]["verdict"] == "approved"
    assert project.git("rev-list", "--max-parents=0", ref) != project.git("rev-parse", "HEAD")
    assert f"+{FIXED}" in project.rolemux("diff", gate.id).diff
    assert project.decide(gate).phase == "completed"


def test_state_holds_no_path_of_this_machine_and_no_credential(project, monkeypatch, home):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-very-secret-value")
    summary = f"Edited {project.root}/a.py and read {home}/.profile with sk-very-secret-value"
    project.implementer.will(write("a.py", FIXED), done(summary), write("a.py", BUGGY), done())
    task = project.implemented("Use sk-very-secret-value", "--check", "pwd; env; false")
    project.rolemux("code", "review", task)

    record = project.git("log", "-p", f"refs/rolemux/tasks/{task}")
    assert "Edited a.py and read ~/.profile with $OPENAI_API_KEY" in record
    assert not any(private in record for private in (str(project.root), str(home), "very-secret"))
