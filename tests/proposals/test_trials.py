"""`init` tries its proposal in the sandbox before it saves it."""

import json
import tomllib

import pytest

UNIT_TEST = (
    "import unittest\n\nclass A(unittest.TestCase):\n    def test_a(self):\n        self.assertTrue({})\n"
)


def init(project, files):
    project.commit(files)
    result = project.rolemux("init", "--human-confirmed")
    assert tomllib.loads(project.read(".rolemux.toml")).get("checks") == result.checks
    assert len(project.git("worktree", "list").splitlines()) == 1
    assert project.git("status", "--short") == "?? .rolemux.toml\n"
    return result


def test_a_check_whose_tests_fail_is_kept(project):
    result = init(project, {"test_a.py": UNIT_TEST.format(False)})

    assert (result.checks, result.setup) == (["python3 -m unittest"], None)


@pytest.mark.needs("make")
def test_one_that_cannot_start_gives_way_to_the_next(project):
    files = {"test_a.py": UNIT_TEST.format(True), "Makefile": "test:\n\tno-such-runner\n"}

    assert init(project, files).checks == ["python3 -m unittest"]


@pytest.mark.parametrize(
    ("recipe", "why"),
    [("no-such-runner", "cannot start"), ("@echo no tests ran", "no tests"), ("sleep 1000", "hangs")],
)
@pytest.mark.needs("make")
def test_one_that_is_of_no_use_is_dropped_and_the_person_is_told(project, monkeypatch, recipe, why):
    if why == "hangs":
        monkeypatch.setattr("rolemux.engine.trying_checks.HANG_SECONDS", 3)

    result = init(project, {"Makefile": f"test:\n\t{recipe}\n"})

    assert not result.checks and why in result.advisories["CHECK_DROPPED"]


@pytest.mark.needs("make")
def test_the_person_is_told_what_else_their_ci_tests(project):
    files = {"Makefile": "test:\n\ttrue\n", ".travis.yml": "script: [make test, make test-slow]"}

    result = init(project, files)

    assert (
        result.checks == ["make test"] and "runs:\n  make test-slow\nAdd" in result.advisories["MORE_IN_CI"]
    )


def test_files_that_cannot_be_parsed_are_named(project):
    files = {
        "web/package.json": '{"scripts": {"test": "jest"},}',
        ".travis.yml": "script:\n\t- make test",
        ".gitlab-ci.yml": "# Not in use.\n",
        "package.json": "{}".encode("utf-16"),
    }

    assert "of web/package.json, .travis.yml is" in init(project, files).advisories["BAD_SYNTAX"]


@pytest.mark.needs("make")
def test_a_check_that_reads_input_gets_none_and_ends(project):
    project.commit({"Makefile": "test:\n\tcat\n\ttouch made\n"})

    _, screen = project.typing("y\n", "init")

    assert "$ make test" in screen and "It passes." in screen and not (project.root / "made").exists()


@pytest.mark.needs("npm")
def test_tests_that_need_a_build_get_one(project):
    scripts = {"build": "echo 0 > built.js", "test": "node built.js"}

    result = init(project, {"package.json": json.dumps({"scripts": scripts})})

    assert result.checks == ["npm run build && npm test"]


def test_before_the_first_commit_it_says_that_nothing_was_tried(project):
    project.git("checkout", "-q", "--orphan", "new")
    project.write("Makefile", "test:\n\ttrue\n")

    result = project.rolemux("init", "--human-confirmed")

    assert result.checks == ["make test"] and "no commit" in result.advisories["NOT_TRIED"]


def test_tests_that_head_lacks_are_not_dropped_for_that(project):
    project.write("Makefile", "test:\n\ttrue\n")

    result = project.rolemux("init", "--human-confirmed")

    assert result.checks == ["make test"] and "Makefile is not committed" in result.advisories["NOT_TRIED"]


@pytest.mark.needs("npm")
def test_a_checkout_with_nothing_installed_gets_a_set_up_that_was_tried(project):
    manifest = {"scripts": {"test": "node -e 'require(\"money\")'"}, "dependencies": {"money": "file:money"}}
    files = {
        ".gitignore": "node_modules\n",
        "package.json": json.dumps(manifest),
        "money/package.json": '{"name": "money", "version": "1.0.0"}',
        "money/index.js": "",
    }
    project.commit(files)

    _, _, progress = project.printed("init", "--human-confirmed")

    assert progress == "$ npm install --no-package-lock\n$ npm test\n  It passes.\n"
    assert "npm install --no-package-lock" in project.read(".rolemux.toml")
    assert not (project.root / "node_modules").exists()
