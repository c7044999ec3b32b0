"""What `init` proposes for a project's files."""

import json

import pytest

from rolemux.proposals.left_out import left_out
from rolemux.proposals.project import Project
from rolemux.proposals.suites import find_suites, first_checks, whole_setup
from rolemux.proposals.verdicts import verdict_on

TEST = "def test_a(): ..."


def suites(files, installed=()):
    return find_suites(Project(frozenset(files), lambda path: files.get(path, ""), installed.__contains__))


def checks(files):
    return [check.command for check in first_checks(suites(files))]


def package(more=None, **scripts):
    return json.dumps({"scripts": scripts, **(more or {})})


def ci(*commands, on="push", **job):
    steps = [{"run": command} for command in commands]
    return {".github/workflows/ci.yml": json.dumps({"on": on, "jobs": {"a": {"steps": steps, **job}}})}


PYTHON = {"pyproject.toml": "[project]", "tests/test_a.py": TEST, "tests/unit/test_b.py": TEST}
GO = {"go.mod": "", "a_test.go": ""}
MAVEN = {"pom.xml": "", "src/test/java/ATest.java": ""}
CASES = {
    "a Cargo workspace with a root package": (
        {"Cargo.toml": "[package]\n[workspace]", "core/Cargo.toml": "[package]"},
        ["cargo test --workspace"],
    ),
    "even where CI forgets its members": (
        {"Cargo.toml": "[package]\n[workspace]"} | ci("cargo test --locked"),
        ["cargo test --locked --workspace"],
    ),
    "the CI step with the most features": (
        {"Cargo.toml": ""}
        | ci("cargo test", "cargo +1.80 test --all-features --all-targets ${{ matrix.x }}"),
        ["cargo test --all-features"],
    ),
    "features in quotes": (
        {"Cargo.toml": ""} | ci("cargo test --features a", "cargo test --features 'a b' -- --nocapture"),
        ["cargo test --features a,b"],
    ),
    "uv with every extra": (
        PYTHON | {"uv.lock": ""} | ci("uv sync --all-extras", "uv run pytest"),
        ["uv run --all-extras pytest"],
    ),
    "a member that CI tests apart": (
        {"Cargo.toml": "[workspace]"} | ci("cargo test --workspace --exclude bare"),
        ["cargo test --workspace --exclude bare"],
    ),
    "a CI step for one crate": ({"Cargo.toml": "[workspace]"} | ci("cargo test -p core"), ["cargo test"]),
    "a variable of the workflow": (
        {"Cargo.toml": ""} | ci("${{ env.TOOL }} test --all-features", env={"TOOL": "cargo"}),
        ["cargo test --all-features"],
    ),
    "a variable that only CI knows": (GO | ci("go test -tags ${{ matrix.tag }} ./..."), ["go test ./..."]),
    "a workflow that no change starts": (GO | ci("go test -race ./...", on="schedule"), ["go test ./..."]),
    "reports and pipes": (
        GO | ci("go test -race -coverprofile=c.out ./... | tee log"),
        ["go test -race ./..."],
    ),
    "benchmarks beside the tests": (
        GO | ci("go test -bench . -benchmem ./...", "go test -tags other ./..."),
        ["go test ./..."],
    ),
    "Go modules": (
        GO | {"a b/go.mod": "", "a b/b_test.go": "", "examples/go.mod": "", "examples/c_test.go": ""},
        ["go test ./...", "cd 'a b' && go test ./..."],
    ),
    "a task runner": (GO | {"Makefile": "test: unit\nunit:\n\tgo test ./...\n"}, ["make test"]),
    "the target that CI runs": (
        GO | {"Makefile": "test:\n\tgo test ./...\ncover:\n\tgo test -cover ./...\n"} | ci("make cover"),
        ["make cover"],
    ),
    "unless it sends its report somewhere": (
        GO | {"Makefile": "test:\n\tgo test ./...\nci: test\n\tgoveralls && codecov\n"} | ci("make ci"),
        ["make test"],
    ),
    "a target with more tests": (
        {"Makefile": "all: test more\ntest:\n\t./t\n"} | ci("make all"),
        ["make all"],
    ),
    "one that only builds": ({"Makefile": "all:\n\tcc a.c\ntest:\n\t./t\n"} | ci("make all"), ["make test"]),
    "the script that CI runs": (
        {"package.json": package(**{"test": "ava", "test:coverage": "c8 ava"})} | ci("npm run test:coverage"),
        ["npm run test:coverage"],
    ),
    "unless it runs other tests": (
        {"package.json": package(test="ava && tsd", coverage="c8 ava")} | ci("npm run coverage"),
        ["npm test"],
    ),
    "one that needs Docker": (GO | {"Makefile": "test: up\nup:\n\tdocker compose up\n"}, ["go test ./..."]),
    "one that leaves a language out": (
        GO | {"justfile": "test *args:\n  go test ./...\n", "package.json": package(test="jest")},
        ["npm test", "just test"],
    ),
    "Task": (GO | {"Taskfile.yml": "tasks:\n  test:\n    cmds: [go test ./...]"}, ["task test"]),
    "a check that only lints": ({"Makefile": "test := 1\n.PHONY: test\ncheck:\n\tlint\n"}, []),
    "Make alone": ({"Makefile": "all check: build\n\t./selftest\n"}, ["make check"]),
    "pytest in CI": (PYTHON | ci("pytest -v --cov=a --cov-report xml tests"), ["pytest tests"]),
    "what tox runs": (
        PYTHON
        | {"tox.ini": "[testenv]\ncommands =\n {env:R:coverage run -p -m pytest} -nauto {posargs:tests}"}
        | ci("tox -e ${{ matrix.name }}"),
        ["python3 -m pytest -nauto tests"],
    ),
    "tox in TOML": (
        PYTHON
        | {"tox.toml": "env_run_base.commands = [['pytest', {replace = 'posargs'}, 'tests']]"}
        | ci("uvx tox run"),
        ["python3 -m pytest tests"],
    ),
    "a tox that nobody runs": (
        PYTHON | {"tox.ini": "[testenv]\ncommands = python runtests.py"},
        ["python3 -m pytest"],
    ),
    "nox": (
        PYTHON
        | {"noxfile.py": "def tests(session): session.run('pytest', 'tests', *session.posargs)"}
        | ci("nox"),
        ["python3 -m pytest tests"],
    ),
    "Poe": (
        PYTHON | {"pyproject.toml": "tool.poe.tasks.test = 'pytest tests'"} | ci("uv run poe check"),
        ["python3 -m pytest tests"],
    ),
    "a part of it": (PYTHON | ci("pytest tests/unit", "pytest -k fast"), ["python3 -m pytest"]),
    "a guide": (PYTHON | {"CONTRIBUTING.md": "Then run `python runtests.py`."}, ["python3 runtests.py"]),
    "unittest": (
        {"tests/test_a.py": "class A(unittest.TestCase): ..."},
        ["python3 -m unittest discover -s tests"],
    ),
    "a server and a client": (
        {
            "api/pyproject.toml": "",
            "api/poetry.lock": "",
            "api/tests/test_a.py": TEST,
            "web/package.json": package(test="vitest run"),
            "web/yarn.lock": "",
        },
        ["cd api && poetry run python -m pytest", "cd web && yarn test"],
    ),
    "a step's folder": (
        {"api/go.mod": "", "api/a_test.go": ""}
        | ci("go test -race ./...", defaults={"run": {"working-directory": "./api"}}),
        ["cd api && go test -race ./..."],
    ),
    "react-scripts": ({"package.json": package(test="react-scripts test")}, ["CI=true npm test"]),
    "Node's own watcher": ({"package.json": package(test="node --watch --test")}, ["node --test"]),
    "a watcher": ({"package.json": package(test="jest --watchAll")}, ["npm test -- --watchAll=false"]),
    "a pnpm workspace whose tests need a build": (
        {
            "package.json": "{}",
            "pnpm-workspace.yaml": "packages: [libs/*]",
            "libs/a/package.json": package({"name": "a", "main": "dist/a.js"}, build="tsc"),
            "libs/b/package.json": package({"dependencies": {"a": "workspace:*"}}, test="node --test"),
        },
        ["pnpm -r run build && CI=true pnpm -r run test"],
    ),
    "a build in CI": (
        {"package.json": package(test="ava", build="tsc")} | ci("npm run build", "npm test"),
        ["npm run build && npm test"],
    ),
    "npm's placeholder": ({"package.json": package(test='echo "Error: no test specified" && exit 1')}, []),
    "Maven": (
        MAVEN | {"mvnw": ""} | ci("./mvnw package -DskipTests", "./mvnw install"),
        ["./mvnw -B verify"],
    ),
    "Maven's default goal": (
        MAVEN | {"pom.xml": "<defaultGoal>verify pmd:check</defaultGoal>"} | ci("mvn --errors"),
        ["mvn -B"],
    ),
    "Gradle": ({"build.gradle": "", "gradlew": "", "src/test/ATest.kt": ""}, ["./gradlew test"]),
    "Ruby": ({"Gemfile": "", "spec/a_spec.rb": "", ".travis.yml": "script: rake"}, ["bundle exec rake"]),
    "CMake": (
        {"CMakeLists.txt": 'option(A_TESTS "" OFF)\nenable_testing()'},
        [
            "cmake -B build -DA_TESTS=ON && cmake --build build"
            " && ctest --test-dir build --output-on-failure --no-tests=error"
        ],
    ),
}


@pytest.mark.parametrize(("files", "expected"), CASES.values(), ids=CASES)
def test_the_checks_are_those_that_the_project_runs(files, expected):
    assert checks(files) == expected


@pytest.mark.parametrize(
    ("command", "check", "is_named"),
    [
        ("cargo hack test --each-feature", "cargo test", True),
        ("cargo test --all-features", "cargo test", True),
        ("RUSTFLAGS='--cfg a' cargo test", "cargo test", True),
        ("go test -tags slow ./...", "go test ./...", True),
        ("npm run test:browser", "npm test", True),
        ("pnpm vitest --coverage", "pnpm test", True),
        ("mvn --errors", "mvn -B test", True),
        ("uv run --python 3.12 poe all", "pytest", True),
        ("ci/test-all.sh", "make test", True),
        ("pytest", "pytest tests/unit", True),
        ("cd web && npm test", "npm test", True),
        ("npm test", "cd web && npm test", True),
        ("cargo test --verbose", "cargo test --workspace", False),
        ("cd web && npm run test", "cd web && npm run build && CI=true npm test", False),
        ("pytest -q --cov=a tests/", "python3 -m pytest tests", False),
        ("pip install pytest", "make test", False),
        ("uv run --group test coverage report", "make test", False),
    ],
)
def test_what_ci_tests_beyond_the_checks_is_named(command, check, is_named):
    files = ci(command)

    found = left_out(Project(frozenset(files), files.get, lambda _: False), [check])

    assert [each.command for each in found] == [command] * is_named


def test_uv_installs_the_extra_that_holds_pytest():
    files = PYTHON | {"pyproject.toml": "[project.optional-dependencies]\ntest = ['pytest']", "uv.lock": ""}

    assert checks(files) == ["uv run --extra test python -m pytest"]
    assert whole_setup(suites(files)) == ["uv sync --extra test"]
    assert suites(files)[0].needs_setup and not suites(files, [".venv"])[0].needs_setup


@pytest.mark.parametrize(
    "text",
    ["", "null", "[1, 2", "\0", '{"scripts": 1, "on": "push", "jobs": {"a": {"steps": [1, {"run": []}]}}}'],
)
def test_broken_files_say_nothing(text):
    names = ("package.json", "pyproject.toml", "Taskfile.yml", ".github/workflows/a.yml", ".gitlab-ci.yml")

    assert checks(dict.fromkeys(names, text)) == []


@pytest.mark.parametrize(
    ("exit_code", "output", "verdict"),
    [
        (0, "3 passed in 0.1s", "passes"),
        (1, "sh: 1: convert: not found\n1 failed, 2 passed", "fails"),
        (127, "sh: 1: jest: not found", "cannot_start"),
        (1, "/usr/bin/python3: No module named pytest", "cannot_start"),
        (2, "ModuleNotFoundError: No module named 'yaml'\n1 error in 0.1s", "lacks"),
        (5, "no tests ran in 0.01s", "no_tests"),
        (0, "running 0 tests\n\nrunning 0 tests", "no_tests"),
        (0, "running 4 tests\n\nrunning 0 tests", "passes"),
        (0, "?   \ta\t[no test files]", "no_tests"),
        (0, "?   \ta\t[no test files]\nok  \ta/b\t0.1s", "passes"),
        (1, "?   \ta\t[no test files]\nFAIL\ta/b [build failed]", "fails"),
    ],
)
def test_a_trial_is_read_from_what_the_check_says(exit_code, output, verdict):
    assert verdict_on(exit_code, output) == verdict
