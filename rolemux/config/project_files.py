"""What a project's own files say about how it is set up and tested. Nothing here runs a command."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

_PYTHON_FILES = (
    "pyproject.toml",
    "setup.cfg",
    "setup.py",
    "tox.ini",
    "requirements.txt",
    "requirements-dev.txt",
)
_PYTHON_LOCKS = {"uv.lock": ("uv sync", "uv run "), "poetry.lock": ("poetry install", "poetry run ")}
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
    """A Makefile counts only where no language's own files name the tests, since it mostly runs the same."""
    found = [*_python(root), *_node(root)]
    found += [("", "cargo test")] if (root / "Cargo.toml").is_file() else []
    found += [("", "go test ./...")] if (root / "go.mod").is_file() else []
    checks = [check for _, check in found if check]
    return Commands([setup for setup, _ in found if setup], checks or _make(root))


def _text(file: Path) -> str:
    return file.read_text(encoding="utf-8-sig", errors="replace") if file.is_file() else ""


def _python(root: Path) -> Iterator[tuple[str, str]]:
    setup, runner = next((each for lock, each in _PYTHON_LOCKS.items() if (root / lock).is_file()), ("", ""))
    python = f"{runner}python" if runner else "python3"
    tests = [file for folder in ("tests", "test", ".") for file in sorted((root / folder).glob("test*.py"))]
    names_pytest = any("pytest" in _text(root / name) for name in _PYTHON_FILES)
    has_its_file = any((root / name).is_file() for name in ("pytest.ini", "conftest.py", "tests/conftest.py"))
    if names_pytest or has_its_file or (tests and not any("TestCase" in _text(file) for file in tests)):
        yield setup, f"{python} -m pytest -q"
    elif tests:
        folder = tests[0].parent
        is_found = folder == root or (folder / "__init__.py").is_file()
        yield setup, f"{python} -m unittest" + ("" if is_found else f" discover -s {folder.name}")
    else:
        yield setup, ""


def _node(root: Path) -> Iterator[tuple[str, str]]:
    try:
        package = dict(json.loads(_text(root / "package.json")))
        script = str(dict(package.get("scripts") or {}).get("test") or "")
    except (ValueError, TypeError):
        return
    needs_packages = package.get("dependencies") or package.get("devDependencies")
    unlocked = ("npm install --no-package-lock" if needs_packages else "", "npm test")
    setup, check = next((each for lock, each in _NODE_LOCKS.items() if (root / lock).is_file()), unlocked)
    # `npm init` writes a test script that only fails.
    yield setup, check if script and "no test specified" not in script else ""


def _make(root: Path) -> list[str]:
    rules = "\n".join(_text(root / name) for name in ("GNUmakefile", "makefile", "Makefile"))
    targets = {
        name for line in re.findall(r"^([\w. -]+):(?!:?=)", rules, re.MULTILINE) for name in line.split()
    }
    return [f"make {target}" for target in ("test", "check") if target in targets][:1]
