"""How a Python project is set up and tested."""

import posixpath
import re
import shlex
from typing import Any

from rolemux.proposals.mentions import Mention, mentioned
from rolemux.proposals.project import Check, Folder, Suite, folders_with, table
from rolemux.proposals.python_runners import behind_runners

MANIFESTS = ("pyproject.toml", "setup.py", "setup.cfg", "tox.ini", "requirements.txt", "manage.py")
_TESTS = r"(^|/)(test[^/]*|[^/]*_tests?)\.py$"
LOCKS = {"uv.lock": "uv", "poetry.lock": "poetry", "pdm.lock": "pdm", "Pipfile.lock": "pipenv"}
_INSTALLS = {"poetry": "poetry install", "pdm": "pdm install", "pipenv": "pipenv sync --dev"}
_LAUNCHER = r"(?:(?:uv|poetry|pdm|pipenv) run (?:--(?:extra|group|python) \S+ |--[\w=-]+ )*)?"
_COVERAGE = r"coverage run (?:(?:--source \S+|--[\w-]+(?:=\S+)?|-[pa]) )*"
_PYTHON = rf"(?:python3? (?:-[WX] \w+ |-\w+ )*?(?:-m {_COVERAGE})?|{_COVERAGE})"
_PYTEST = rf"{_LAUNCHER}(?:{_PYTHON}-m )?py\.?test((?: .*)?)"
_OWN_RUNNER = (
    rf"{_LAUNCHER}(?:{_PYTHON}|\./)"
    r"((?:\w+/)?run_?tests\.py|manage\.py test|-m unittest(?: discover[\w ./-]*)?)"
)
_REPORTING = re.compile(
    r" (?:--(?:cov|cov-report|cov-config|cov-context|cov-fail-under|junit-?xml|durations|color|tb|basetemp)"
    r"(?:=\S*| [^-\s]\S*)?|--(?:no-)?cov[\w-]+|--showlocals|--verbose|-[vqsx]+|-r\w+)(?= |$)"
)
_FOR_ALL_TESTS = re.compile(
    r""" (?:-m ["']not [\w ]+["']|-n ?auto|-W ?error|--doctest-modules|--strict\S*)"""
)


def python_suite(folder: Folder, mentions: list[Mention]) -> Suite | None:
    tests = folder.files(_TESTS)
    checks = _mentioned_checks(folder, mentions, tests)
    if not checks:
        checks = _mentioned_checks(folder, list(behind_runners(folder, mentions)), tests)
    if tests and not _leaves_them_to_its_members(folder, tests):
        checks.append(_usual_check(folder, tests))
    if not checks:
        return None
    manager = next((name for lock, name in LOCKS.items() if folder.has(lock)), "")
    if not manager and "uv.lock" in folder.project.paths:  # A member of a workspace.
        manager = "uv"
    launcher, setup = _environment(folder, manager, checks[0].command, mentions)
    launched = []
    for check in checks:
        command = re.sub("^python ", "python3 ", check.command) if not launcher else check.command
        launched.append(Check(f"{launcher}{command}", check.source))
    is_installed = folder.has_installed(".venv") or folder.project.is_installed(".venv")
    # The other managers keep their environments outside the checkout.
    return Suite(launched, [setup], needs_setup=manager == "uv" and not is_installed)


def _leaves_them_to_its_members(folder: Folder, tests: list[str]) -> bool:
    """Whether every test belongs to a project further down, and this folder does not configure pytest."""
    if folder.has("pytest.ini") or table(folder.data("pyproject.toml"), "tool", "pytest"):
        return False
    members = [each.path for each in folders_with(folder.project, "pyproject.toml", "setup.py")]
    below = tuple(f"{member}/" for member in members if len(member) > len(folder.path))
    return all(posixpath.join(folder.path, test).startswith(below) for test in tests)


def _mentioned_checks(folder: Folder, mentions: list[Mention], tests: list[str]) -> list[Check]:
    """Without their launchers, and without the options that only write reports."""
    checks = []
    for check in mentioned(mentions, folder, _PYTEST):
        before, _, arguments = re.split(r"(py\.?test)", check.command, maxsplit=1)
        arguments = _REPORTING.sub("", arguments)
        if _runs_most(_FOR_ALL_TESTS.sub("", arguments).split(), tests):
            program = "python -m pytest" if before.endswith("-m ") else "pytest"
            checks.append(Check(f"{program}{arguments}", check.source))
    for check in mentioned(mentions, folder, _OWN_RUNNER):
        checks.append(Check(re.sub(_OWN_RUNNER, r"python \1", check.command), check.source))
    return checks


def _runs_most(arguments: list[str], tests: list[str]) -> bool:
    """Whether these arguments of pytest are no more than the folders with nearly all of the tests."""
    if any(argument.startswith("-") or "$" in argument for argument in arguments):
        return False
    folders = tuple(posixpath.normpath(argument) + "/" for argument in arguments)
    if not folders or "./" in folders:
        return True
    return sum(f"{test}/".startswith(folders) for test in tests) > len(tests) * 0.8


def _usual_check(folder: Folder, tests: list[str]) -> Check:
    for file in (*MANIFESTS, "pytest.ini", *_requirements(folder)):
        if "pytest" in folder.text(file):
            return Check("python -m pytest", file)
    if folder.has("manage.py"):
        return Check("python manage.py test", "manage.py")
    for file in folder.files(r"^(tests/)?run_?tests\.py$"):
        return Check(f"python {file}", file)
    first = min(tests, key=lambda test: test.count("/"))
    texts = [folder.text(test) for test in tests[:50]]
    # unittest would pass over plain test functions in silence.
    has_functions = any(re.search(r"(?m)^(async )?def test|^import pytest", text) for text in texts)
    if has_functions or not any("TestCase" in text for text in texts):
        return Check("python -m pytest", first)
    parent = posixpath.dirname(first)
    if not parent or folder.has(f"{parent}/__init__.py"):
        return Check("python -m unittest", first)
    return Check(f"python -m unittest discover -s {shlex.quote(parent)}", first)


def _environment(folder: Folder, manager: str, check: str, mentions: list[Mention]) -> tuple[str, str]:
    """The words that go before a command to run it in the project's environment, and what makes that."""
    pyproject = folder.data("pyproject.toml")
    extra = _with_pytest(table(pyproject, "project", "optional-dependencies"))
    group = _with_pytest(table(pyproject, "dependency-groups"))
    if manager == "uv":
        options = ""
        if group and group != "dev":
            options = f" --group {group}"
        elif extra and not group:
            options = f" --extra {extra}"
        # A test whose optional package is missing is mostly skipped in silence.
        if mentioned(mentions, folder, r"uv (sync|run) .*--all-extras\b.*"):
            options = f"{options if group else ''} --all-extras"
        if table(pyproject, "tool", "uv", "workspace"):
            options += " --all-packages"
        return f"uv run{options} ", f"uv sync{options}"
    if manager:
        return f"{manager} run ", _INSTALLS[manager]
    wanted = [f"-r {shlex.quote(file)}" for file in _requirements(folder)]
    if "project" in pyproject or "build-system" in pyproject or folder.has("setup.py"):
        wanted.append(f"-e '.[{extra}]'" if extra else "-e .")
    if group:
        wanted += [
            shlex.quote(each) for each in pyproject["dependency-groups"][group] if isinstance(each, str)
        ]
    elif "pytest" in check and not extra:
        wanted.append("pytest")
    # Only the root's environment is active by itself.
    is_its_own = bool(folder.path) and folder.has_installed(".venv")
    place = ".venv" if is_its_own else "../" * len(list(filter(None, folder.path.split("/")))) + ".venv"
    setup = f"python3 -m venv {place}"
    if wanted:
        setup += f" && {place}/bin/pip install {' '.join(wanted)}"
    return ". .venv/bin/activate && " if is_its_own else "", setup


def _with_pytest(groups: dict[str, Any]) -> str:
    """The name of the extra or the dependency group that installs pytest."""
    for name in sorted(groups, key=lambda name: not name.startswith("test")):
        if (
            re.fullmatch(r"\w[\w.-]*", name)
            and isinstance(groups[name], list)
            and "pytest" in str(groups[name])
        ):
            return name
    return ""


def _requirements(folder: Folder) -> list[str]:
    return folder.files(r"^((dev|tests?)[_/-])?requirements([_/-](dev|tests?|testing))?\.txt$")
