"""Finds a project's test suites, wherever in its tree they are, and ranks the ways to run each."""

import posixpath
import re
from collections.abc import Callable, Iterator

from msgspec import Struct
from msgspec.structs import replace

from rolemux.proposals import languages, node, python
from rolemux.proposals.mentions import Mention, mentioned, mentions_in
from rolemux.proposals.project import Check, Folder, Project, Suite, folders_with, without_repeats
from rolemux.proposals.runners import Target, targets_in

_MOST_WAYS = 3


class _Language(Struct, frozen=True):
    manifests: tuple[str, ...]
    suite_in: Callable[[Folder, list[Mention]], Suite | None]
    tools: str
    """Matches a recipe that runs its tests."""
    own_files: tuple[str, ...] = ()
    """Each marks a folder as a project of its own, whose tests a suite above it does not run."""


_PYTHON = _Language(
    python.MANIFESTS, python.python_suite, r"py\.?test|unittest|\b(tox|nox|python3?)\b", tuple(python.LOCKS)
)
_GRADLE = ("settings.gradle", "settings.gradle.kts", "build.gradle", "build.gradle.kts")
_LANGUAGES = (
    _PYTHON,
    _Language(
        node.MANIFESTS, node.node_suite, r"\b(p?npm|yarn|bun|npx|node|jest|vitest|mocha)\b", node.LOCKS
    ),
    _Language(("Cargo.toml",), languages.cargo_suite, r"\bcargo\b", ("Cargo.lock",)),
    _Language(("go.mod",), languages.go_suite, r"\bgo\W* test|gotest|ginkgo", ("go.mod",)),
    _Language(("pom.xml", *_GRADLE), languages.java_suite, r"mvn|gradle"),
    _Language(("Gemfile", "Rakefile"), languages.ruby_suite, r"\b(rake|rspec|rails|ruby)\b", ("Gemfile",)),
    _Language(("CMakeLists.txt", "meson.build", "configure.ac"), languages.c_suite, r"ctest|meson"),
)


def find_suites(project: Project) -> list[Suite]:
    """Their commands are to be run in the root."""
    mentions, root = mentions_in(project), Folder(project, "")
    found = [each for language in _LANGUAGES for each in _suites_of(language, project, mentions)]
    suites = []
    for language, folder, suite in found:
        is_alone = sum(other.path == folder.path for _, other, _ in found) == 1
        targets = [each for each in targets_in(folder, mentions) if _runs(each, language, is_alone=is_alone)]
        suites.append(_ranked(folder, suite, targets, mentions))
    if not any(folder.path == "" for _, folder, _ in found):
        suites = _with_the_roots_runner(root, suites, [language for language, _, _ in found], mentions)
    return suites


def _suites_of(
    language: _Language, project: Project, mentions: list[Mention]
) -> Iterator[tuple[_Language, Folder, Suite]]:
    folders = folders_with(project, *language.manifests)
    root = Folder(project, "")
    if language is _PYTHON and not folders and root.files(r"^(tests?/)?test[^/]*\.py$"):
        folders = [root]  # Python needs no manifest.
    covered: list[Folder] = []
    for folder in folders:
        if any(above.holds(folder) for above in covered) and not any(map(folder.has, language.own_files)):
            continue
        if suite := language.suite_in(folder, mentions):
            covered.append(folder)
            yield language, folder, suite


def _runs(target: Target, language: _Language, *, is_alone: bool) -> bool:
    """Whether a target runs this language's tests. One that names no tool is its folder's only suite's."""
    named = [each for each in _LANGUAGES if re.search(each.tools, target.recipe, re.IGNORECASE)]
    return language in named or (is_alone and not named)


def _ranked(folder: Folder, suite: Suite, targets: list[Target], mentions: list[Mention]) -> Suite:
    """What CI or the guide runs comes first, then the task runner, and then what the layout suggests."""
    sources = {mention.source for mention in mentions}
    usual = [_as_mentioned(folder, target.check, mentions) for target in targets if target.is_usual]
    of_ci = [_as_mentioned(folder, target.check, mentions) for target in targets if not target.is_usual]
    checks = sorted([*usual, *suite.checks, *of_ci[:1]], key=lambda check: check.source not in sources)
    placed = []
    for check in without_repeats(checks):
        source = check.source if check.source in sources else posixpath.join(folder.path, check.source)
        placed.append(Check(folder.running(check.command), source))
    return replace(suite, checks=placed[:_MOST_WAYS], setup=list(map(folder.running, suite.setup)))


def _as_mentioned(folder: Folder, check: Check, mentions: list[Mention]) -> Check:
    program, _, target = map(re.escape, check.command.removeprefix("./").partition(" "))
    pattern = rf"(\./|bash |sh )?{program}" + (rf"( \S+)* {target}( .*)?" if target else "")
    for mention in mentioned(mentions, folder, pattern):
        return Check(check.command, mention.source)
    return check


def _with_the_roots_runner(
    root: Folder, suites: list[Suite], spoken: list[_Language], mentions: list[Mention]
) -> list[Suite]:
    """A root with no manifest may have a target that runs the suites below it, or tests of its own."""
    targets = targets_in(root, mentions)
    if not targets:
        return suites
    own = _ranked(root, Suite([]), targets, mentions)
    recipe = next(each.recipe for each in targets if each.check.command == own.checks[0].command)
    merged, is_used = [], False
    for suite, language in zip(suites, spoken, strict=True):
        if spoken.count(language) == 1 and re.search(language.tools, recipe, re.IGNORECASE):
            suite, is_used = replace(suite, checks=[own.checks[0], *suite.checks][:_MOST_WAYS]), True
        merged.append(suite)
    return merged if is_used else [own, *merged]


def first_checks(suites: list[Suite]) -> list[Check]:
    """The likeliest way to run each suite."""
    return without_repeats(suite.checks[0] for suite in suites)


def whole_setup(suites: list[Suite]) -> list[str]:
    """A tree with any set-up borrows nothing, so every suite needs its own then."""
    return list(dict.fromkeys(command for suite in suites for command in suite.setup))
