"""Whether an edit to a file that is no test changes how the tests are run."""

import json
import re
import tomllib
from collections.abc import Callable
from configparser import ConfigParser
from configparser import Error as BadIni
from pathlib import PurePosixPath
from typing import Any

from rolemux.evidence.paths import is_a_runners_settings

RECIPES = {
    "Makefile": "make",
    "makefile": "make",
    "GNUmakefile": "make",
    "justfile": "just",
    "Justfile": "just",
    "Taskfile.yml": "task",
    "Rakefile": "rake",
    "package.json": "npm|pnpm|yarn|bun",
}
"""The files in which a check may find further commands, each with the programs that read it."""


def is_named_in(commands: str, words: str) -> bool:
    return re.search(rf"(?<![\w.-])({words})(?![\w./-])", commands) is not None


def changes_how_tests_run(path: str, old: bytes, new: bytes, commands: str) -> bool:
    """`commands` is the text of the checks and of the recipes that they use."""
    file = PurePosixPath(path)
    if is_a_runners_settings(path):
        return True
    if read := _PARTS_ABOUT_TESTS.get(file.name):
        try:
            return bool(read(old.decode()) != read(new.decode()))
        except (ValueError, BadIni, AttributeError, RecursionError):
            return False  # The checks will say what is wrong with it.
    if file.name in RECIPES:
        is_used = file.parent.name == "" or is_named_in(commands, re.escape(str(file.parent)))
        return is_used and is_named_in(commands, RECIPES[file.name])
    if file.name.startswith("vite.config."):
        return b"test:" in old + new
    is_a_script = (old or new).startswith(b"#!") or file.suffix == ".sh"
    is_for_checking = re.search(r"test|check|\bci\b", path) is not None
    return is_a_script and is_for_checking and is_named_in(commands, re.escape(path))


def _of_package(text: str) -> Any:
    package = json.loads(text or "{}")
    scripts = {name: line for name, line in package.get("scripts", {}).items() if "test" in f"{name} {line}"}
    return scripts, [package.get(runner) for runner in ("jest", "mocha", "ava")]


def _of_pyproject(text: str) -> Any:
    tools = tomllib.loads(text).get("tool", {})
    return [tools.get(name) for name in ("pytest", "tox", "poe")]


def _of_cargo(text: str) -> Any:
    manifest = tomllib.loads(text)
    switches = manifest.get("package", {}).get("autotests"), manifest.get("lib", {}).get("test")
    return manifest.get("test"), switches, manifest.get("workspace", {}).get("default-members")


def _of_setup_cfg(text: str) -> Any:
    parser = ConfigParser(interpolation=None)
    parser.read_string(text)
    return dict(parser["tool:pytest"]) if parser.has_section("tool:pytest") else {}


_PARTS_ABOUT_TESTS: dict[str, Callable[[str], Any]] = {
    "package.json": _of_package,
    "pyproject.toml": _of_pyproject,
    "Cargo.toml": _of_cargo,
    "setup.cfg": _of_setup_cfg,
}
