"""A project's files as a proposal reads them, and the test suites that are found in them."""

import json
import posixpath
import re
import shlex
import tomllib
from collections.abc import Callable, Iterable
from typing import Any

from msgspec import Struct

# A manifest in such a folder belongs to a sample or to somebody else, and not to the project.
_ASIDE = re.compile(
    r"(^|/)(\.[^/]+|_[^/]*|node_modules|vendor(ed)?|third[_-]?party|3rdparty|deps|extern(al)?|contrib|docs?"
    r"|website|(\w+[_-])?(examples?|samples?|fixtures?|templates?|tests?)|demos?|playgrounds?|tutorials?|testdata|e2e"
    r"|bench(es|marks?)?|fuzz(ing)?)(/|$)",
    re.IGNORECASE,
)


class Project(Struct, frozen=True):
    paths: frozenset[str]
    """The files that git does not ignore."""
    text: Callable[[str], str]
    """Reads one of them. It gives "" for any other path."""
    is_installed: Callable[[str], bool]
    """Whether the checkout has an ignored folder, such as `.venv`."""


class Folder(Struct, frozen=True):
    """One folder of a project, whose methods take and give paths relative to it."""

    project: Project
    path: str
    """Empty for the root."""

    def has(self, name: str) -> bool:
        return posixpath.join(self.path, name) in self.project.paths

    def has_installed(self, name: str) -> bool:
        return self.project.is_installed(posixpath.join(self.path, name))

    def text(self, name: str) -> str:
        return self.project.text(posixpath.join(self.path, name))

    def files(self, pattern: str) -> list[str]:
        """Those at any depth in whose path the regular expression is found."""
        prefix = posixpath.join(self.path, "")
        below = [path.removeprefix(prefix) for path in self.project.paths if path.startswith(prefix)]
        return sorted(filter(re.compile(pattern).search, below))

    def data(self, name: str) -> dict[str, Any]:
        """A TOML or JSON file's table. A broken file says nothing."""
        parse = json.loads if name.endswith(".json") else tomllib.loads
        try:
            return table(parse(self.text(name)))
        except (ValueError, RecursionError):
            return {}

    def holds(self, other: "Folder") -> bool:
        return posixpath.join(other.path, "").startswith(posixpath.join(self.path, ""))

    def running(self, command: str) -> str:
        """The command that runs `command` here when it is started in the root."""
        if not self.path:
            return command
        path = f"./{self.path}" if self.path.startswith("-") else self.path
        return f"cd {shlex.quote(path)} && {command}"


class Check(Struct, frozen=True):
    command: str
    source: str
    """The file that it was taken from."""


class Suite(Struct, frozen=True):
    """The tests of one language in one folder."""

    checks: list[Check]
    """Ways to run them, the likeliest first."""
    setup: list[str] = []
    """What installs their dependencies in a clean tree."""
    needs_setup: bool = False
    """Whether the checkout plainly has no dependencies that a tree could borrow."""


def folders_with(project: Project, *names: str) -> list[Folder]:
    """The project's own folders that hold a file of one of these names, the shallowest first."""
    found = set()
    for path in project.paths:
        folder, _, name = path.rpartition("/")
        if name in names and folder.isprintable() and not _ASIDE.search(folder):
            found.add(folder)
    return [Folder(project, path) for path in sorted(found, key=lambda path: (path.count("/"), path))]


def table(value: object, *keys: str) -> dict[str, Any]:
    """The table that `keys` lead to, or an empty one if a file holds anything else there."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}


def without_repeats(checks: Iterable[Check]) -> list[Check]:
    first: dict[str, Check] = {}
    for check in checks:
        first.setdefault(check.command, check)
    return list(first.values())
