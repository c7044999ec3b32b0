"""What a project's own files say about how it is set up and tested. Nothing here runs a command."""

import json
import re
from pathlib import Path
from typing import NamedTuple

from rolemux.text import decode_leniently

_PYTHON_FILES = (
    "pyproject.toml",
    "setup.cfg",
    "setup.py",
    "tox.ini",
    "requirements.txt",
    "requirements-dev.txt",
)
# For each lock file, the command that installs and the one that runs.
_PYTHON_LOCKS = {
    "uv.lock": ("uv sync", "uv run python"),
    "poetry.lock": ("poetry install", "poetry run python"),
}
_NODE_LOCKS = {
    "pnpm-lock.yaml": ("pnpm install --frozen-lockfile", "pnpm test"),
    "yarn.lock": ("yarn install --frozen-lockfile", "yarn test"),
    "bun.lock": ("bun install --frozen-lockfile", "bun run test"),
    "package-lock.json": ("npm ci", "npm test"),
}


class Commands(NamedTuple):
    setup: list[str]
    checks: list[str]


def project_commands(root: Path) -> Commands:
    """The set-up and the checks that the files in `root` suggest."""
    commands = Commands([], [])
    for setup, check in (_python(root), _node(root)):
        if setup:
            commands.setup.append(setup)
        if check:
            commands.checks.append(check)
    if (root / "Cargo.toml").is_file():
        commands.checks.append("cargo test")
    if (root / "go.mod").is_file():
        commands.checks.append("go test ./...")
    # A Makefile mostly runs the same tests, so it counts only where nothing else names them.
    if not commands.checks and (check := _make_check(root)):
        commands.checks.append(check)
    return commands


def _text(file: Path) -> str:
    if not file.is_file():
        return ""
    return decode_leniently(file.read_bytes())


def _by_lock_file(root: Path, locks: dict[str, tuple[str, str]]) -> tuple[str, str] | None:
    for name, commands in locks.items():
        if (root / name).is_file():
            return commands
    return None


def _python(root: Path) -> tuple[str, str]:
    """The set-up and the check. Either may be empty."""
    setup, python = _by_lock_file(root, _PYTHON_LOCKS) or ("", "python3")
    tests: list[Path] = []
    for name in ("tests", "test", "."):
        tests += sorted((root / name).glob("test*.py"))
    if _uses_pytest(root, tests):
        return setup, f"{python} -m pytest -q"
    if not tests:
        return setup, ""
    folder = tests[0].parent
    if folder == root or (folder / "__init__.py").is_file():
        return setup, f"{python} -m unittest"
    return setup, f"{python} -m unittest discover -s {folder.name}"


def _uses_pytest(root: Path, tests: list[Path]) -> bool:
    if any("pytest" in _text(root / name) for name in _PYTHON_FILES):
        return True
    if any((root / name).is_file() for name in ("pytest.ini", "conftest.py", "tests/conftest.py")):
        return True
    return bool(tests) and not any("TestCase" in _text(file) for file in tests)


def _node(root: Path) -> tuple[str, str]:
    """The set-up and the check. Either may be empty."""
    try:
        package = dict(json.loads(_text(root / "package.json")))
        script = str(dict(package.get("scripts") or {}).get("test") or "")
    except (ValueError, TypeError):
        return "", ""
    if locked := _by_lock_file(root, _NODE_LOCKS):
        setup, check = locked
    elif package.get("dependencies") or package.get("devDependencies"):
        setup, check = "npm install --no-package-lock", "npm test"
    else:
        setup, check = "", "npm test"
    # `npm init` writes a test script that only fails.
    if not script or "no test specified" in script:
        return setup, ""
    return setup, check


def _make_check(root: Path) -> str:
    targets = []
    for name in ("GNUmakefile", "makefile", "Makefile"):
        for line in re.findall(r"^([\w. -]+):(?!:?=)", _text(root / name), re.MULTILINE):
            targets += line.split()
    for target in ("test", "check"):
        if target in targets:
            return f"make {target}"
    return ""
