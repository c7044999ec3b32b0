"""What the person's settings keep from every role is not in a prompt either, and hides no other code."""

import json

import pytest

from tests.support.scripted import approve, done, reject, write

PASSWORD = "blue-horse-7"
SETTINGS = ".claude/settings.json"


def denying(*paths):
    return json.dumps({"permissions": {"deny": [f"Read(./{path})" for path in paths]}})


@pytest.mark.parametrize("how", ["new", "edited", "moved", "hidden"])
def test_a_review_gives_only_its_name(project, how):
    if how == "hidden":
        project.configure('[sandbox]\nhidden = ["private"]')
    else:
        project.write(SETTINGS, denying("private/**"))
    text = f"password: {PASSWORD}\n"
    project.commit({"notes.txt" if how == "new" else "private/db.yml": "line\n" * 50})
    if how == "moved":
        project.git("mv", "private/db.yml", "db.yml")
    project.write(name := "db.yml" if how == "moved" else "private/db.yml", "line\n" * 50 + text)
    project.write("a.py", "a = 2\n")
    project.reviewer.will(approve())

    gate = project.rolemux("review")

    prompt = project.reviewer.last_request.prompt
    assert "+a = 2" in prompt and name in prompt and PASSWORD not in prompt
    assert name in gate.advisories["NOT_IN_PROMPT"]


def test_in_a_task_the_persons_file_is_kept_back_and_a_models_is_shown(project):
    project.commit({SETTINGS: denying("src/*.yml")})
    project.implementer.will(write("src/made.yml", "by: a model\n"), done())
    project.reviewer.will(approve())
    task = project.implemented(scope="src")
    project.write("src/db.yml", f"password: {PASSWORD}\n")

    assert project.rolemux("code", "review", task).changed_files == ["src/db.yml", "src/made.yml"]

    prompt = project.reviewer.last_request.prompt
    assert "+by: a model" in prompt and PASSWORD not in prompt


def test_a_models_file_is_shown_although_a_formatter_has_touched_it(project):
    project.commit({SETTINGS: denying("src/*.yml")})

    project.at_gate(
        "Add it", "--check", "echo tidy > src/made.yml", scope="src", files={"src/made.yml": "x\n"}
    )

    assert "+tidy" in project.reviewer.last_request.prompt


def test_a_moved_file_stays_back_in_the_next_round(project):
    project.commit({SETTINGS: denying("private/**"), "private/db.yml": "line\n" * 50 + PASSWORD})
    project.git("mv", "private/db.yml", "db.yml")
    project.reviewer.will(reject("Why?"), approve("F1"))
    task = project.rolemux("review").id
    project.write("db.yml", "more\n" + project.read("db.yml"))

    assert project.rolemux("review", "--id", task).exit_code == 0
    assert PASSWORD not in project.reviewer.last_request.history


@pytest.mark.parametrize("file", [SETTINGS, ".rolemux.toml"])
@pytest.mark.parametrize("target", [["theirs"], ["--base", "main"]])
def test_a_branch_that_is_checked_out_neither_adds_a_rule_nor_lifts_one(project, file, target):
    rule = denying if file == SETTINGS else '[sandbox]\nhidden = ["{}"]\n'.format
    project.commit({file: rule("db.yml"), "db.yml": "password:\n"})
    project.git("switch", "-qc", "theirs")
    project.commit({file: rule("a.py"), "db.yml": f"password: {PASSWORD}\n", "a.py": "a = 2\n"})
    project.reviewer.will(approve())

    project.rolemux("review", *target)

    prompt = project.reviewer.last_request.prompt
    assert "+a = 2" in prompt and PASSWORD not in prompt


def test_a_newer_rule_holds_for_an_older_branch(project):
    project.git("switch", "-qc", "theirs")
    project.commit({SETTINGS: "{}", "db.yml": PASSWORD})
    project.git("switch", "-q", "main")
    project.commit({SETTINGS: denying("db.yml")})
    project.reviewer.will(approve())

    assert project.rolemux("review", "theirs").exit_code == 0
    assert PASSWORD not in project.reviewer.last_request.prompt


def test_a_rule_holds_for_what_is_staged_with_it(project):
    project.write(SETTINGS, denying("db.yml"))
    project.write("db.yml", PASSWORD)
    project.git("add", "-A")
    project.reviewer.will(approve())

    assert project.rolemux("review", "--staged").exit_code == 0
    assert PASSWORD not in project.reviewer.last_request.prompt
