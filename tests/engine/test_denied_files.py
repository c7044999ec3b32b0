"""What the person's settings keep from every role is not in a prompt either, and hides no other code."""

import json

import pytest

from tests.support.scripted import approve, done, write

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


def test_a_branch_that_is_checked_out_neither_adds_a_rule_nor_lifts_one(project):
    project.commit({SETTINGS: denying("db.yml"), "db.yml": "password:\n"})
    project.git("switch", "-qc", "theirs")
    project.commit({SETTINGS: denying("a.py"), "db.yml": f"password: {PASSWORD}\n", "a.py": "a = 2\n"})
    project.reviewer.will(approve())

    project.rolemux("review", "theirs")

    prompt = project.reviewer.last_request.prompt
    assert "+a = 2" in prompt and PASSWORD not in prompt
