"""Which parts of a checkout a command may write.

Tools make caches beside the code, and replace a file by renaming another over it. So a folder that leads to
the scope is opened, and what it holds outside the scope is closed again, entry by entry.
"""

import os
from collections import deque
from fnmatch import fnmatchcase
from pathlib import Path

from rolemux.gitstore import survey
from rolemux.process.worktree_mark import borrowed, borrowed_dependencies, included
from rolemux.sandbox.folder import Folder
from rolemux.sandbox.policy import (
    EMPTY,
    READ,
    WRITE,
    Policy,
    Rule,
    Rules,
    entries_of,
    rule_for,
    short_name,
)
from rolemux.sandbox.view import MOST_RULES
from rolemux.tasks.scope import Scope, overlap

_MOST_RULES_FOR_PROJECTS = 100
# Any other ignored path, such as .env or data/, may be the only copy of somebody's work.
_BUILD_OUTPUT = """
    target build dist out lib bin obj coverage htmlcov _build tmp __pycache__ .pytest_cache .mypy_cache
    .ruff_cache .hypothesis .coverage .cache .eslintcache .next .nuxt .svelte-kit .turbo .parcel-cache
    .nyc_output .gradle .build .zig-cache zig-out test-results .tox .nox *.egg-info *.tsbuildinfo
    cmake-build-*
""".split()  # noqa: SIM905
_DEPENDENCIES = ("node_modules", "vendor", "bower_components", "Pods", ".venv", ".pixi")
_CACHES_IN_NODE_MODULES = (".cache", ".vite", ".vite-temp", ".tmp")
_MANIFESTS = (
    "package.json",
    "pyproject.toml",
    "setup.py",
    "Cargo.toml",
    "go.mod",
    "pom.xml",
    "build.gradle*",
)


class Layout:
    def __init__(self, policy: Policy, ignored: list[Path]) -> None:
        self._policy, self._root = policy, Path(policy.root)
        self._scope = policy.scope or Scope(())
        self._starts = [self._root / start for start in self._scope.roots]
        ignored = [path for path in ignored if not path.is_symlink()]
        environments = [path.parent for path in self._root.glob("*/pyvenv.cfg")]
        self.dependencies = set(filter(_holds_dependencies, [*ignored, *environments]))
        self.dependencies |= {self._root / name for name in borrowed_dependencies(self._root)}
        built = [self._root / name for name in set(borrowed(self._root)) - set(included(self._root))]
        self.outputs = {*filter(_is_build_output, ignored), *built} - self.dependencies
        self._is_repository = os.path.exists(self._root / ".git")
        self._rules: Rules = {self._root: READ}

    def rules(self) -> Rules:
        if not self._policy.sandbox.confines:  # A file tool goes by the scope itself.
            return self._rules
        if self._policy.scope is None and self._policy.sandbox.overlays:
            return {self._root: WRITE}
        pending = deque([self._root])
        while pending:
            folder = pending.popleft()
            if len(self._rules) < MOST_RULES or any(start.is_relative_to(folder) for start in self._starts):
                pending += filter(self._leads_into_scope, self._open(folder, MOST_RULES))
        self._open_output()
        if self._is_repository and not self._covers_all_of(self._root):
            self._open_projects()
        if self._policy.may_install:
            self._rules |= {path: WRITE for path in self.dependencies if not self._is_open(path)}
        else:
            self._close_dependencies()
        return self._rules

    def _open(self, folder: Path, most: int) -> list[Path]:
        """Lets new files be made in `folder`, if that takes few enough rules. Returns its closed folders."""
        if self._covers_all_of(folder):
            self._rules[folder] = WRITE
            return []
        entries = sorted(entries_of(folder), key=lambda entry: (not entry.is_dir(), entry.name))
        mine = {entry.path: entry for entry in entries if self._is_writable(entry)}
        closed = [entry for entry in entries if entry.path not in mine and not entry.is_symlink()]
        room = max(most - len(self._rules), 0)
        if len(closed) <= room and (opened := self._opened(folder)):
            self._rules |= {Path(entry.path): READ for entry in closed if Path(entry.path) not in self._rules}
            self._rules[folder] = opened
            self._rules |= dict.fromkeys(map(Path, mine), WRITE) if opened.source else {}
        else:
            # The folder stays closed, so its files can be changed only in place.
            self._rules |= dict.fromkeys(map(Path, list(mine)[: max(room, len(self._starts))]), WRITE)
        return [Path(entry.path) for entry in closed if entry.is_dir()]

    def _opened(self, folder: Path) -> Rule | None:
        """For a role that may change nothing, a private folder takes the new files."""
        if self._policy.scope:
            return WRITE
        if self._policy.sandbox.kind != "bubblewrap":
            return None
        stand_in = Path(self._policy.folder, "folders", short_name(folder))
        stand_in.mkdir(parents=True, exist_ok=True)
        with Folder.at(stand_in) as opened:
            for link in filter(os.DirEntry.is_symlink, entries_of(folder)):
                opened.link(link.name, os.readlink(link))
        return Rule("write", str(stand_in))

    def _open_output(self) -> None:
        # Python does without its byte code, and every package has some.
        outputs = [path for path in self.outputs if path.name != "__pycache__" and not self._is_open(path)]
        self._rules |= dict.fromkeys(sorted(outputs, key=lambda path: len(path.parts))[:MOST_RULES], WRITE)
        # Seatbelt can also allow a path that is not there yet.
        if self._policy.sandbox.kind == "seatbelt" and self._is_repository:
            names = [f"{name}{end}" for name in _BUILD_OUTPUT if "*" not in name for end in ("", "/")]
            coming = [path for path in survey.would_ignore(self._root, names) if not os.path.lexists(path)]
            self._rules |= dict.fromkeys(coming, WRITE)

    def _open_projects(self) -> None:
        """A package of a monorepo makes its build output beside its own manifest."""
        for folder in survey.folders_holding(self._root, _MANIFESTS)[:_MOST_RULES_FOR_PROJECTS]:
            if folder.resolve() == folder and not self._is_open(folder):
                self._open(folder, _MOST_RULES_FOR_PROJECTS)

    def _close_dependencies(self) -> None:
        for folder in sorted(self.dependencies, key=lambda path: len(path.parts)):
            if any(start.is_relative_to(folder) for start in self._starts):
                continue
            if self._is_open(folder):
                self._rules[folder] = READ
            if folder.name == "node_modules" and len(self._rules) < MOST_RULES + 20:
                self._open_caches(folder)

    def _open_caches(self, node_modules: Path) -> None:
        for cache in (node_modules / name for name in _CACHES_IN_NODE_MODULES):
            if os.access(node_modules, os.W_OK) and not os.path.lexists(cache):
                cache.mkdir(exist_ok=True)
            if cache.is_dir() and not cache.is_symlink():
                self._rules[cache] = EMPTY if self._policy.sandbox.kind == "bubblewrap" else WRITE

    def _is_open(self, path: Path) -> bool:
        return rule_for(path, self._rules).access == "write"

    def _is_writable(self, entry: os.DirEntry[str]) -> bool:
        path = Path(entry.path)
        if entry.is_symlink() or path in self.outputs:
            return path in self.outputs
        if entry.is_dir():
            return self._covers_all_of(path)
        return bool(self._starts) and self._scope.covers(self._relative(path))

    def _covers_all_of(self, folder: Path) -> bool:
        unnameable = (folder / "\0", folder / "\0/\0")
        return bool(self._starts) and all(self._scope.covers(self._relative(each)) for each in unnameable)

    def _leads_into_scope(self, folder: Path) -> bool:
        if any(start.is_relative_to(folder) for start in self._starts):
            return True
        if folder in self.dependencies or folder.name == ".git":
            return False
        return overlap([f"{self._relative(folder)}/**"], self._scope.entries) is not None

    def _relative(self, path: Path) -> str:
        return str(path)[len(str(self._root)) + 1 :]


def _holds_dependencies(path: Path) -> bool:
    if path.is_symlink() or not path.is_dir():
        return False
    return path.name in _DEPENDENCIES or any(
        os.path.exists(path / each) for each in ("pyvenv.cfg", "conda-meta")
    )


def _is_build_output(path: Path) -> bool:
    is_tagged = os.path.exists(path / "CACHEDIR.TAG")
    return is_tagged or any(fnmatchcase(path.name, name) for name in _BUILD_OUTPUT)
