"""The repository's own rules, as they were at the task's base. No session is sent a text twice."""

import os
import posixpath
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path, PurePosixPath

from rolemux.config.disk import shortened
from rolemux.gitstore.changes import read_change
from rolemux.gitstore.git import git, nul_split
from rolemux.prompts.personal_rules import personal_files, read_outside
from rolemux.prompts.rule_files import COLLECTIONS, FOR_EVERY_ROLE, FOR_REVIEWERS, RuleFile, parse_rule_file
from rolemux.prompts.texts import fragment
from rolemux.tasks.limits import CONVENTIONS_BYTES
from rolemux.tasks.scope import WHOLE_REPOSITORY, Scope, is_glob, overlap, root_of
from rolemux.tasks.task import Session, Task
from rolemux.text import fenced, one_line
from rolemux.tree.base_files import BaseFiles
from rolemux.workspace.workspace import Workspace

_MOST_IMPORTS_IN_A_ROW = 5
_ROOM_BYTES = 4 * CONVENTIONS_BYTES
_MOST_NAMED = 40


def general_rules(workspace: Workspace, task: Task, role: str) -> list[str]:
    """Those that hold for every file, for a role's standing instructions."""
    return _Conventions(workspace, task, role).about(())


def personal_rules(workspace: Workspace, task: Task, role: str) -> list[str]:
    """Those outside the repository that the role's own CLI would load. A panel's member is a `role` too."""
    checkout, seen = workspace.checkout.repo.root, set[Path]()
    files = personal_files(task.profile(role).provider, checkout)
    return [text for file in files for text in _from_outside(file, checkout, seen)]


def _from_outside(file: Path, checkout: Path, seen: set[Path], depth: int = 0) -> Iterator[str]:
    """A rule and its imports. Only Markdown is imported, so that no key can come along."""
    data = read_outside(file, checkout, CONVENTIONS_BYTES + 1)
    if not data or file.resolve() in seen or depth > _MOST_IMPORTS_IN_A_ROW:
        return
    seen.add(file.resolve())
    rule = parse_rule_file(data[:CONVENTIONS_BYTES])
    if not rule.only_imports:
        yield _shown(one_line(shortened(file), 300), rule, len(data) > CONVENTIONS_BYTES)
    for imported in rule.imports:
        if imported.endswith(".md"):
            yield from _from_outside(file.parent / os.path.expanduser(imported), checkout, seen, depth + 1)


def garbled_rules(workspace: Workspace, task: Task, role: str) -> list[str]:
    """The paths of the role's rules that are not UTF-8 text."""
    conventions = _Conventions(workspace, task, role)
    conventions.about([*task.scope, *task.work.changed_files])
    return conventions.garbled


def local_rules(workspace: Workspace, task: Task, role: str) -> list[str]:
    """Those about the files that a role is to work on or to judge, unless its session has them."""
    session = task.agents.sessions.get(role)
    is_briefed = session is not None and session.briefed
    if role == "implementer" and session and is_briefed:
        return _rules_of_a_wider_scope(workspace, task, session)
    if role in ("planner", "implementer") or task.is_plan:
        return [] if is_briefed else _first_rules(workspace, task, role)
    known = list(read_change(workspace.repo, task.review.snapshot)) if is_briefed else []
    if set(task.work.changed_files) <= set(known):
        return []
    conventions = _Conventions(workspace, task, role)
    conventions.about(known)
    return conventions.about(task.work.changed_files)


def _first_rules(workspace: Workspace, task: Task, role: str) -> list[str]:
    conventions = _Conventions(workspace, task, role)
    conventions.about(_earlier_scopes(workspace, task, role))
    if role == "planner":
        return conventions.further(WHOLE_REPOSITORY)
    if role == "implementer":
        return [*conventions.about(task.scope), *conventions.further(task.scope)]
    return conventions.about(
        [entry for unit in (task.plan.units if task.plan else ()) for entry in unit.scope]
    )


def _rules_of_a_wider_scope(workspace: Workspace, task: Task, session: Session) -> list[str]:
    added = [entry for each in task.guidance[session.guidance_sent :] for entry in each.scope]
    if not added:
        return []
    conventions = _Conventions(workspace, task, "implementer")
    known = [entry for entry in task.scope if entry not in added]
    conventions.about([*_earlier_scopes(workspace, task, "implementer"), *known])
    return [*conventions.about(added), *conventions.further(added)]


def _earlier_scopes(workspace: Workspace, task: Task, role: str) -> list[str]:
    """Those of the units that this very session has built."""
    session = task.agents.sessions.get(role)
    if session is None or session.compacted or not session.established:
        return []
    others = (unit for unit in workspace.family(task.id).started_units if unit.id != task.id)
    same = (
        unit
        for unit in others
        if role in unit.agents.sessions and unit.agents.sessions[role].id == session.id
    )
    return [entry for unit in same for entry in unit.scope]


class _Conventions:
    """What one role is told. Each method gives only the rules that no earlier call has given."""

    def __init__(self, workspace: Workspace, task: Task, role: str) -> None:
        self._workspace, self._files = workspace, BaseFiles(workspace, task)
        self._reviews = role not in ("planner", "implementer")
        self._names = (*FOR_EVERY_ROLE, FOR_REVIEWERS) if self._reviews else FOR_EVERY_ROLE
        self._paths_given: set[str] = set()
        self._texts_given: set[str] = set()
        self.garbled: list[str] = []

    def about(self, entries: Sequence[str]) -> list[str]:
        """The general ones, those on the way to these paths or globs, and those whose patterns meet them."""
        roots = (PurePosixPath(root_of(entry)) for entry in entries)
        folders = {str(each) for root in roots for each in (root, *root.parents)} - {"."}
        found = (path for folder in ["", *sorted(folders)] for path in self._in(folder, entries))
        parts, too_many, room = [], [], _ROOM_BYTES
        for path, text in chain.from_iterable(map(self._with_imports, found)):
            room -= len(text)
            if room < 0:
                too_many.append(path)
            else:
                parts.append(text)
        return [*parts, *_named(too_many)]

    def further(self, scope: Sequence[str]) -> list[str]:
        """Names the other files of rules within a scope, for a role that has yet to choose where it works."""
        names = [*self._names, *(f"{folder}/**/*{ending}" for folder, ending in COLLECTIONS.items())]
        root = self._workspace.repo.root
        if not any(is_glob(entry) or (root / entry).is_dir() for entry in scope):
            return []
        listed = nul_split(git(root, "ls-files", "-z", "--", *(f":(glob)**/{name}" for name in names)))
        listed += [path for path in self._files.uncommitted_names() if posixpath.basename(path) in names]
        unread = (path for path in listed if self._files.real_path(path) not in {None, *self._paths_given})
        return _named(path for path in unread if Scope(tuple(scope)).covers(path))

    def _in(self, folder: str, entries: Sequence[str]) -> Iterator[str]:
        yield from (posixpath.join(folder, name) for name in self._names)
        for collection, ending in COLLECTIONS.items():
            for path in self._files.names_under(posixpath.join(folder, collection)):
                if path.endswith(ending) and self._holds(self._read(path)[0], folder, entries):
                    yield path

    def _holds(self, rule: RuleFile, folder: str, entries: Sequence[str]) -> bool:
        if not (rule.for_reviewers if self._reviews else rule.for_authors):
            return False
        patterns = tuple(posixpath.join(folder, pattern) for pattern in rule.patterns)
        if not patterns or any(map(Scope(patterns).covers, entries)):
            return True
        root = self._workspace.repo.root
        wide = [entry for entry in entries if is_glob(entry) or (root / entry).is_dir()]
        return overlap(wide, patterns) is not None

    def _read(self, path: str) -> tuple[RuleFile, bool]:
        """The rule, and whether it was cut."""
        real = self._files.real_path(path)
        data = self._files.read(real, CONVENTIONS_BYTES + 1) if real else b""
        return parse_rule_file(data[:CONVENTIONS_BYTES]), len(data) > CONVENTIONS_BYTES

    def _with_imports(self, path: str, depth: int = 0) -> Iterator[tuple[str, str]]:
        real = self._files.real_path(path)
        if real is None or real in self._paths_given or depth > _MOST_IMPORTS_IN_A_ROW:
            return
        self._paths_given.add(real)
        rule, is_cut = self._read(real)
        if rule.is_garbled:
            self.garbled.append(real)
        if not rule.only_imports and rule.text not in self._texts_given:
            self._texts_given.add(rule.text)
            yield path, _shown(one_line(posixpath.normpath(path), 300), rule, is_cut)
        for imported in rule.imports:
            yield from self._with_imports(posixpath.join(posixpath.dirname(real), imported), depth + 1)


def _shown(path: str, rule: RuleFile, is_cut: bool) -> str:
    source = f"{path}, for {', '.join(rule.patterns)}" if rule.patterns else path
    cut = f"\n{fragment('conventions-cut', path=path)}" if is_cut else ""
    return fragment("conventions", path=source, text=fenced(rule.text, "markdown")) + cut


def _named(paths: Iterable[str]) -> list[str]:
    lines = [f"- {one_line(path, 300)}" for path in paths][:_MOST_NAMED]
    return [fragment("further-conventions", files="\n".join(lines))] if lines else []
